#include "bundle/loading.h"

#include "box/cross.h"
#include "bundle/bare_root.h"
#include "bundle/patching.h"
#include "inspect/loads.h"
#include "outputs/box_paths.h"

/* With a space, since users' folders have them. */
#define UNPACKED "unpacked here"
/* The script prints this after what the loader has said of a file. */
#define END_OF_TRACE "\n\x1e"

struct checking {
	struct staging *staging;
	const struct dynamic_files *files;
	char *top; /* The unpacked bundle, as the loader sees it. */
	char *glibc, *cxx_runtime;
	struct pathset loaded; /* The paths of the files that a checked file has led to. */
	struct pathset hosted; /* The names of the libraries that a program has loaded. */
	struct strvec unloadable, lacked; /* Optional files, and the libraries that those lack. */
};

static void checking_clear(struct checking *checking)
{
	cleanup_free(&checking->top);
	cleanup_free(&checking->glibc);
	cleanup_free(&checking->cxx_runtime);
	pathset_clear(&checking->loaded);
	pathset_clear(&checking->hosted);
	strvec_clear(&checking->unloadable);
	strvec_clear(&checking->lacked);
}

static bool is_checked(const struct checking *checking, const struct dynamic_file *binary)
{
	return binary->linkage.needs.count && !patching_has_own_glibc(checking->files, binary);
}

/*
 * The system's folders are given as LD_LIBRARY_PATH would be, which works in paths mode too, and
 * shows that the bundle's newer libstdc++ wins over that. A file that is not patched gets before
 * them what would go before a real system's: its RUNPATH, or the RPATH of what opens it.
 */
static char *library_path_for(const struct checking *checking, const struct dynamic_file *binary)
{
	const struct staging *staging = checking->staging;
	auto_clear(strvec) struct strvec dirs = STRVEC_INIT;
	if (pathset_has(&staging->nvidias, binary->path)) {
		strvec_push(&dirs, "$ORIGIN");
		strvec_push_owned(&dirs, path_join(checking->top, staging->lib_dir));
	} else if (binary->linkage.is_runpath &&
		   patching_obstacle(staging, checking->files, binary)) {
		strvec_extend(&dirs, &binary->linkage.rpath);
	}
	strvec_pushl(&dirs, checking->glibc, checking->cxx_runtime, NULL);
	return strvec_join(&dirs, ":");
}

static void write_script(const struct checking *checking, const char *archive,
			 struct strbuf *script)
{
	auto_free char *folder = bare_root_folder(checking->staging);
	auto_free char *packed = path_join(folder, archive);
	auto_free char *loader =
		path_join(checking->glibc, checking->staging->box->cell->platform->loader);
	strbuf_adds(script, "mkdir '" UNPACKED "'\nzstd -dcq <");
	bare_root_add_word(script, packed);
	strbuf_adds(script, " | tar -x --no-same-owner -C '" UNPACKED "'\n"
			    "trace() {\n"
			    "	");
	const struct cell *cell = checking->staging->box->cell;
	if (cell_is_cross(cell)) {
		/* With -E only the target's loader gets the variable, and not that of qemu. */
		auto_free char *emulator = cross_emulator_command(cell);
		strbuf_addf(script, "%s -E ", emulator);
	}
	strbuf_adds(script, "LD_TRACE_LOADED_OBJECTS=1");
	bare_root_add_word(script, loader);
	strbuf_adds(script,
		    " --inhibit-cache --library-path \"$@\" ||\n"
		    "		echo \"error while loading: the loader ended with status $?\"\n"
		    "	printf '" END_OF_TRACE "'\n"
		    "}\n");
	array_each (binary, &checking->files->binaries) {
		if (!is_checked(checking, binary))
			continue;
		auto_free char *dirs = library_path_for(checking, binary);
		auto_free char *path = path_join(checking->top, binary->path);
		strbuf_adds(script, "trace");
		bare_root_add_word(script, dirs);
		bare_root_add_word(script, path);
		strbuf_addc(script, '\n');
	}
}

/* The staged file that the loader means by a path, or NULL. */
static const struct dynamic_file *staged_at(const struct checking *checking, const char *path)
{
	const char *inside = path_below(path, checking->top);
	return inside ? dynamic_files_at(checking->files, inside) : NULL;
}

static bool is_systems(const struct checking *checking, const char *path)
{
	return path_below(path, checking->glibc) || path_below(path, checking->cxx_runtime);
}

/* A staged file that needs the library; `root` itself if it does. NULL if there is none. */
static const struct dynamic_file *find_user(const struct checking *checking,
					    const struct dynamic_file *root, const char *library)
{
	if (strvec_has(&root->linkage.needs, library))
		return root;
	array_each (binary, &checking->files->binaries)
		strvec_each (need, &binary->linkage.needs)
			if (same(need, library) || same(path_name(need), library))
				return binary;
	return NULL;
}

static int refuse_lack(const struct checking *checking, const struct dynamic_file *user,
		       const char *library, struct error *err)
{
	const struct staging *staging = checking->staging;
	auto_free char *dir = path_dir(user->path);
	const struct file_name *there =
		dynamic_files_nearest(checking->files, dir, path_name(library));
	if (!there) {
		fail_check(err, "%s needs %s, which is neither among the outputs nor in the box",
			   user->path, library);
		fail_advise(err, "Install it into /out, or name its package in 'packages'.");
		return staging_advise_exclude(staging, library, err);
	}
	auto_clear(relative_dir) struct relative_dir way = relative_dir_to(dir, there);
	const char *obstacle = patching_obstacle(staging, checking->files, user);
	fail_check(err, "%s would not find %s%s%s", user->path, there->path,
		   obstacle ? ", and cannot be patched, since " : "", obstacle ? obstacle : "");
	return fail_advise(err, "Link it with -Wl,--disable-new-dtags,-rpath,'%s'.", way.entry);
}

/* `path` is where the loader has found the library, or NULL. */
static int check_library(struct checking *checking, const struct dynamic_file *root,
			 const char *library, const char *path, struct error *err)
{
	struct staging *staging = checking->staging;
	const struct dynamic_file *found = path ? staged_at(checking, path) : NULL;
	if (found) {
		pathset_add(&checking->loaded, found->path);
		if (root->linkage.is_program)
			pathset_add(&checking->hosted, library);
		return 0;
	}
	if (path && is_systems(checking, path))
		return 0;
	/* In paths mode the loader can see the host's libraries, and then lists their needs too. */
	const struct dynamic_file *user = find_user(checking, root, library);
	/* A plug-in may count on what its program has loaded. */
	if (!user || (!root->linkage.is_program && pathset_has(&checking->hosted, library)))
		return 0;
	bool is_targets = staging_excludes(staging, library) ||
			  (loads_is_the_systems(staging->box->cell->platform, library) &&
			   !strvec_has(&staging->libraries, library));
	/* The bundle runs without what only a plug-in needs, be that the driver. */
	if (pathset_has(&staging->optional, root->path) && !staging_excludes(staging, library)) {
		if (!is_targets) {
			strvec_push_new(&checking->unloadable, root->path);
			strvec_push_new(&checking->lacked, library);
		}
		return 0;
	}
	if (!is_targets)
		return refuse_lack(checking, user, library, err);
	strvec_push_new(&staging->left, path_name(library));
	return 0;
}

/* The text between two marks, or NULL if the line lacks one. */
static char *between(const char *line, const char *start, const char *end)
{
	const char *from = strstr(line, start);
	const char *to = from ? strstr(from + strlen(start), end) : NULL;
	return to ? xstrndup(from + strlen(start), to - from - strlen(start)) : NULL;
}

/* For "ROOT: LIBRARY: version `VERSION' not found (required by USER)". */
static int check_version(struct checking *checking, const struct dynamic_file *root,
			 const char *line, struct error *err)
{
	auto_free char *start = xasprintf("%s/%s: ", checking->top, root->path);
	auto_free char *library = between(line, start, ": version `");
	auto_free char *version = between(line, ": version `", "' not found");
	const char *required = strstr(line, "(required by ");
	if (!library || !version || !required || !text_ends_with(line, ")"))
		return 0;
	required += strlen("(required by ");
	auto_free char *user_path = xstrndup(required, strlen(required) - 1);
	const struct dynamic_file *user = staged_at(checking, user_path);
	const struct dynamic_file *staged = staged_at(checking, library);
	if (!user || (!staged && !is_systems(checking, library)))
		return 0;
	if (staged)
		return fail_check(err, "%s needs the symbol version %s, which %s lacks", user->path,
				  version, staged->path);

	const char *name = path_name(library);
	if (staging_excludes(checking->staging, name)) {
		strvec_push_new(&checking->staging->left, name);
		return 0;
	}
	if (strvec_has(&checking->staging->libraries, name))
		return refuse_lack(checking, root, name, err);
	return fail_check(err, "%s needs %s of %s, which a glibc %s system lacks", user->path,
			  version, name, checking->staging->box->cell->glibc);
}

static int check_line(struct checking *checking, const struct dynamic_file *root, const char *line,
		      struct error *err)
{
	const char *reason = strstr(line, "error while loading");
	if (reason)
		return fail_check(err, "%s cannot be loaded%s", root->path, strchrnul(reason, ':'));
	const char *arrow = strstr(line, " => ");
	if (!arrow)
		return check_version(checking, root, line, err);
	auto_free char *library = xstrndup(line, arrow - line);
	auto_free char *path = between(arrow, " => ", " (0x");
	/* The loader and the kernel's library are listed too, by some releases with an arrow. */
	if (same(path_name(library), checking->staging->box->cell->platform->loader))
		return 0;
	return check_library(checking, root, library, path, err);
}

enum role { ROLE_PROGRAM, ROLE_UNNEEDED_LIBRARY, ROLE_NEEDED_LIBRARY, ROLES };

static enum role role_of(const struct dynamic_files *files, const struct dynamic_file *binary)
{
	if (binary->linkage.is_program)
		return ROLE_PROGRAM;
	const char *name =
		binary->linkage.soname ? binary->linkage.soname : path_name(binary->path);
	return dynamic_files_is_needed(files, name) ? ROLE_NEEDED_LIBRARY : ROLE_UNNEEDED_LIBRARY;
}

/* Checks each file of a role that no other has led to. `output` has a trace for every file. */
static int check_role(struct checking *checking, const char *output, enum role role,
		      struct error *err)
{
	array_each (binary, &checking->files->binaries) {
		if (!is_checked(checking, binary))
			continue;
		const char *end = strstr(output, END_OF_TRACE);
		if (!end)
			return fail(err, "the loader has said nothing of %s", binary->path);
		auto_free char *trace = xstrndup(output, end - output);
		output = end + strlen(END_OF_TRACE);
		if (role_of(checking->files, binary) != role ||
		    pathset_has(&checking->loaded, binary->path))
			continue;
		auto_clear(strvec) struct strvec lines = STRVEC_INIT;
		strvec_split(&lines, trace, "\n");
		strvec_each (line, &lines)
			if (check_line(checking, binary, line, err) < 0)
				return -1;
	}
	return 0;
}

static void note_unloadable(const struct checking *checking)
{
	auto_free char *files = box_paths_name_files(&checking->unloadable);
	auto_free char *libraries = box_paths_name_files(&checking->lacked);
	if (checking->unloadable.count)
		step_runner_note(
			checking->staging->runner,
			"the bundle lacks %s;\n%s can be opened only where the target has that",
			libraries, files);
}

int loading_check(struct staging *staging, const struct dynamic_files *files, const char *archive,
		  struct error *err)
{
	auto_clear(checking) struct checking checking = {
		.staging = staging,
		.files = files,
		.top = xasprintf("%s/" UNPACKED "/%s", bare_root_work(staging), staging->name),
		.glibc = bare_root_glibc(staging),
		.cxx_runtime = bare_root_cxx_runtime(staging),
	};
	auto_clear(strbuf) struct strbuf script = STRBUF_INIT;
	auto_clear(strbuf) struct strbuf output = STRBUF_INIT;
	write_script(&checking, archive, &script);
	if (bare_root_run(staging, script.data, &output, err) < 0)
		return -1;
	/* A library may go by the RPATH of what loads it, so those files come first. */
	for (enum role role = 0; role < ROLES; role++)
		if (check_role(&checking, output.data, role, err) < 0)
			return -1;
	note_unloadable(&checking);
	strvec_sort(&staging->left);
	return 0;
}
