#include "inspect/runtime.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>

#include "box/uses.h"
#include "inspect/box_rpath.h"
#include "inspect/loads.h"
#include "inspect/mentions.h"
#include "inspect/needs.h"
#include "inspect/runtime_scripts.h"
#include "inspect/soname.h"
#include "util/pathset.h"

/* An output or a library whose needs are being followed. */
struct user {
	const char *name;
	const char *path; /* On this host. */
	const json_t *facts;
	const char *origin; /* Its folder, if it is a library of the box. */
	const char *way;    /* To that folder, as in runtime_files.h, if its named folders count. */
};

/* A copy of a user, kept until its plug-ins are looked for. */
struct opener {
	char *name, *path, *origin, *way;
	json_t *facts;
};

struct search {
	struct runtime *runtime;
	const struct box *box;
	const struct strvec *left_out;
	struct strvec *missing;
	json_t *shipped;
	struct lookup lookup;
	struct box_uses uses;
	struct {
		struct opener *items;
		size_t count;
	} openers;
	struct pathset followed; /* The paths of the binaries among the runtime's files. */
	bool is_optional;	 /* All that is not has been listed. */
	bool *would_look;	 /* If not NULL, this is set in place of each look into the box. */
};

static void search_clear(struct search *search)
{
	array_each (opener, &search->openers) {
		cleanup_free(&opener->name);
		cleanup_free(&opener->path);
		cleanup_free(&opener->origin);
		cleanup_free(&opener->way);
		json_decref(opener->facts);
	}
	cleanup_free(&search->openers.items);
	pathset_clear(&search->followed);
	json_decref(search->shipped);
	lookup_clear(&search->lookup);
	box_uses_clear(&search->uses);
}

/* How a user comes by a library. */
enum way {
	WAY_NEEDS,
	WAY_OPENS,    /* The profile says so. */
	WAY_MENTIONS, /* It has the name among its strings. */
};

/* Opens the file, and returns a descriptor that must outlive `elf`. */
static int open_elf(struct elf_file *elf, const char *path, struct error *err)
{
	struct span span;
	auto_close int fd = span_open_at(&span, AT_FDCWD, path, err);
	if (fd < 0 || elf_file_open(elf, span, err) < 0)
		return -1;
	return take_fd(&fd);
}

/*
 * What a library asks of the loader; its device code is not read. *facts stays NULL for a file that
 * the loader would refuse, such as a linker script.
 */
static int read_library(const struct box *box, const char *path, json_t **facts, struct error *err)
{
	struct error problem = ERROR_INIT;
	auto_clear(elf_file) struct elf_file elf = {0};
	auto_json json_t *found = json_object();
	auto_close int fd = open_elf(&elf, path, &problem);
	if (fd >= 0 && needs_read(&elf, found, &problem) == 0) {
		if (elf.header.e_machine == box->cell->platform->elf_machine)
			*facts = json_incref(found);
		return 0;
	}
	if (problem.status == EXIT_FAILED)
		return 0;
	*err = problem;
	return -1;
}

static enum layer layer_of(const struct box *box, const char *path)
{
	array_each (row, &all_layers) {
		if (!box_has(box, row->layer))
			continue;
		auto_free char *dir = box_layer_dir(box, row->layer);
		auto_free char *real = path_absolute(dir);
		if (path_below(path, real))
			return row->layer;
	}
	return LAYERS_ALL;
}

/* Whether it is one of gcc's libraries that systems have too, in releases of their own. */
static bool has_family(const char *name)
{
	for (const struct family *family = families; family < families + FAMILY_COUNT; family++)
		if (same(family->library, name))
			return true;
	return false;
}

static bool is_always_the_machines(const struct box *box, const char *name)
{
	bool is_glibcs = soname_is_versioned(box->cell->platform, name) && !has_family(name);
	return is_glibcs || soname_is_drivers(name);
}

/* Whether every system with the cell's glibc has a copy of one of gcc's libraries that will do. */
static bool every_system_serves(const struct box *box, const json_t *facts, const char *name)
{
	const struct ini_section *baseline = profile("glibc", box->cell->glibc);
	for (const struct family *family = families; family < families + FAMILY_COUNT; family++) {
		if (!same(family->library, name))
			continue;
		if (family->is_optional ||
		    version_compare(facts_version(facts, family->name),
				    profile_value(baseline, family->name)) > 0)
			return false;
	}
	return has_family(name);
}

static char *in_compiler(const struct box *box, const char *name)
{
	auto_free char *prefix = box_layer_prefix(box, LAYER_COMPILER);
	auto_free char *libraries = box_compiler_libraries(box);
	auto_free char *dir = path_join(prefix, libraries);
	char *path = lookup_in_rpath(box, dir, NULL, name);
	if (path || !cell_is_cross(box->cell))
		return path;
	/* A cross compiler has some of the target's libraries here, such as libgfortran. */
	auto_free char *targets = xasprintf("%s/%s/lib", prefix, box->cell->platform->triple);
	return lookup_in_rpath(box, targets, NULL, name);
}

/* A library of the box that has been found and read. */
struct found {
	char *path;
	json_t *facts; /* NULL if there is none. */
};

static void found_clear(struct found *found)
{
	cleanup_free(&found->path);
	json_decref(take_ptr(&found->facts));
}

/* The compiler and the packages may each bring gcc's libraries. Only the newer can serve both. */
static int prefer_newer(const struct box *box, const char *name, struct found *found,
			struct error *err)
{
	auto_clear(found) struct found other = {.path = in_compiler(box, name)};
	if (other.path && read_library(box, other.path, &other.facts, err) < 0)
		return -1;
	/* A package may have put LLVM's OpenMP in the place of gcc's. */
	bool is_replaced = found->facts && !same(facts_text(found->facts, FACT_SONAME), name);
	if (is_replaced || facts_count(other.facts, FACT_DEFINED_VERSIONS) <=
				   facts_count(found->facts, FACT_DEFINED_VERSIONS))
		return 0;
	found_clear(found);
	*found = (struct found){take_ptr(&other.path), take_ptr(&other.facts)};
	return 0;
}

static char *locate(struct search *search, const struct user *user, const char *library,
		    enum way way)
{
	const char *from_origin = text_after(library, "$ORIGIN/");
	if (!from_origin && way != WAY_NEEDS)
		from_origin = library;
	char *path = from_origin
			     ? lookup_in_rpath(search->box, "$ORIGIN", user->origin, from_origin)
			     : NULL;
	return path ? path : loads_locate(&search->lookup, user->facts, user->origin, library);
}

/* Whether a file that has been found under some other name is glibc's or the driver's. */
static bool is_forbidden(const struct box *box, const struct found *found)
{
	auto_free char *dir = path_dir(found->path);
	return is_always_the_machines(box, facts_text(found->facts, FACT_SONAME)) ||
	       strstr(found->path, box->cell->platform->sysroot) || same(path_name(dir), "stubs");
}

static int find(struct search *search, const struct user *user, const char *library, enum way way,
		struct found *found, struct error *err)
{
	const struct box *box = search->box;
	found->path = locate(search, user, library, way);
	if (found->path && read_library(box, found->path, &found->facts, err) < 0)
		return -1;
	if (has_family(library) && prefer_newer(box, library, found, err) < 0)
		return -1;
	if (found->path && is_forbidden(box, found))
		found_clear(found);
	return 0;
}

static bool is_used_folder(const struct box_use *use)
{
	return use && use->kind == USE_FOLDER;
}

/* Whether the user's own RPATH or need leads to the library in a folder of [use], on any host. */
static bool reaches_by_itself(const struct search *search, const struct user *user,
			      const char *library, enum way way)
{
	/* What a site has installed knows where its own plug-ins are. */
	if (way == WAY_MENTIONS && is_used_folder(box_uses_holding(&search->uses, user->path)))
		return true;
	if (*library == '/' || !search->uses.count)
		return is_used_folder(box_uses_at(&search->uses, library, NULL));
	auto_clear(strvec) struct strvec rpath = STRVEC_INIT;
	facts_list(user->facts, FACT_RPATH, &rpath);
	strvec_each (dir, &rpath) {
		auto_free char *path = lookup_in_rpath(search->box, dir, user->origin, library);
		if (path)
			return is_used_folder(box_uses_holding(&search->uses, path));
	}
	return false;
}

static struct runtime_library *find_listed(const struct runtime *runtime, const char *name)
{
	array_each (library, runtime)
		if (same(library->name, name))
			return library;
	return NULL;
}

static int follow(struct search *search, const struct user *user, struct error *err);

static int add(struct search *search, const struct user *user, const char *library, enum way way,
	       struct error *err)
{
	const struct box *box = search->box;
	const char *name = path_name(library);
	if (is_always_the_machines(box, name) || every_system_serves(box, user->facts, name) ||
	    loads_is_shipped(search->shipped, user->facts, library) ||
	    (search->left_out && strvec_matches(search->left_out, name)))
		return 0;
	if (search->would_look) {
		*search->would_look = true;
		return 0;
	}
	bool is_in_reach = reaches_by_itself(search, user, library, way);
	struct runtime_library *listed = find_listed(search->runtime, name);
	if (listed) {
		if (way == WAY_NEEDS && listed->is_optional == search->is_optional)
			listed->is_opened = false;
		listed->is_in_reach = listed->is_in_reach && is_in_reach;
		return 0;
	}

	auto_clear(found) struct found found = {0};
	if (find(search, user, library, way, &found, err) < 0)
		return -1;
	if (!found.facts) {
		if (way == WAY_NEEDS && !loads_is_the_systems(box->cell->platform, name))
			strvec_push_new(search->missing, name);
		return 0;
	}
	enum layer layer = layer_of(box, found.path);
	/* These layers have their libraries for their own programs. */
	if (way == WAY_MENTIONS && (layer == LAYER_BASE || layer == LAYER_TOOLS))
		return 0;
	*array_push(search->runtime) = (struct runtime_library){
		.name = xstrdup(name),
		.path = xstrdup(found.path),
		.layer = layer,
		.needed_by = xstrdup(user->name),
		.is_opened = way != WAY_NEEDS,
		.is_optional = search->is_optional,
		.is_in_reach =
			is_in_reach && is_used_folder(box_uses_holding(&search->uses, found.path)),
		.is_compilers = has_family(name) ||
				profile_matches(profile("layers", "clean"), "compiler", name),
	};
	box_rpath_recall(box, found.path, found.facts);
	auto_free char *origin = path_dir(found.path);
	return follow(search, &(struct user){name, found.path, found.facts, origin, "."}, err);
}

static bool is_any_shipped(const struct search *search, const char *glob)
{
	const char *name;
	json_t *unused;
	json_each (search->shipped, name, unused)
		if (fnmatch(glob, name, 0) == 0)
			return true;
	return false;
}

/* Pushes the files that fit: those beside the user, which are of its release, or else the box's. */
static void list_fitting(const struct box *box, const struct user *user, const char *glob,
			 struct strvec *paths)
{
	struct error ignored = ERROR_INIT;
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	if (user->origin)
		path_list_at(AT_FDCWD, user->origin, &names, &ignored);
	strvec_each (name, &names)
		if (fnmatch(glob, name, 0) == 0)
			strvec_push_owned(paths, path_join(user->origin, name));
	auto_clear(strvec) struct strvec globs = STRVEC_INIT;
	strvec_push(&globs, glob);
	if (!paths->count)
		lookup_static(box, &globs, paths);
}

/* A part is opened by its SONAME, of all the names that its file has. */
static int add_parts(struct search *search, const struct user *user, const char *glob,
		     struct error *err)
{
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	if (is_any_shipped(search, glob))
		return 0;
	if (search->would_look) {
		*search->would_look = true;
		return 0;
	}
	list_fitting(search->box, user, glob, &paths);
	strvec_each (path, &paths) {
		auto_free char *real = path_absolute(path);
		auto_json json_t *facts = NULL;
		if (path_exists(real) && read_library(search->box, real, &facts, err) < 0)
			return -1;
		const char *soname = facts_text(facts, FACT_SONAME);
		if (add(search, user, *soname ? soname : path_name(path), WAY_OPENS, err) < 0)
			return -1;
	}
	return 0;
}

static int add_mentioned(struct search *search, const struct user *user, struct error *err)
{
	auto_clear(elf_file) struct elf_file elf = {0};
	auto_close int fd = open_elf(&elf, user->path, err);
	if (fd < 0)
		return fail_wrap(err, "%s", user->path);
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	mentions_list(&elf, &names);
	strvec_each (name, &names)
		if (add(search, user, name, WAY_MENTIONS, err) < 0)
			return -1;
	return 0;
}

/* The section of profiles/python.ini that knows what the user opens, or NULL. */
static const struct ini_section *group_of(const struct user *user)
{
	const char *name = path_name(user->name);
	/* A project may have a libcublas_helper.so of its own. */
	if (!user->origin && !profile_matches(profile("audit", "copies"), "closed", name))
		return NULL;
	const struct ini_section *torch = profile("python", "torch");
	return profile_matches(torch, "libraries", name) ? torch : groups_find_nvidias(name);
}

static int follow(struct search *search, const struct user *user, struct error *err)
{
	*array_push(&search->openers) = (struct opener){
		.name = xstrdup(user->name),
		.path = xstrdup(user->path),
		.origin = xstrdup(user->origin),
		.way = xstrdup(user->way),
		.facts = json_incref((json_t *)user->facts),
	};
	auto_clear(strvec) struct strvec needs = STRVEC_INIT;
	facts_list(user->facts, FACT_NEEDS, &needs);
	strvec_each (library, &needs)
		if (add(search, user, library, WAY_NEEDS, err) < 0)
			return -1;

	const struct ini_section *group = group_of(user);
	if (!group)
		return add_mentioned(search, user, err);
	auto_clear(strvec) struct strvec globs = STRVEC_INIT;
	profile_list(&globs, group, "opens");
	strvec_each (glob, &globs)
		if (add_parts(search, user, glob, err) < 0)
			return -1;
	return 0;
}

/* Their names may be put together at run time, so all that are there count. */
static int add_from_plugin_folders(struct search *search, const struct user *user,
				   struct error *err)
{
	auto_clear(strvec) struct strvec dirs = STRVEC_INIT;
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	box_rpath_list_plugin_folders(search->box, user->facts, &dirs);
	if (dirs.count && search->would_look) {
		*search->would_look = true;
		return 0;
	}
	strvec_each (dir, &dirs)
		lookup_list_folder(search->box, dir, &names);
	strvec_each (name, &names)
		if (add(search, user, name, WAY_MENTIONS, err) < 0)
			return -1;
	return 0;
}

static bool is_left_out(const struct search *search, const char *way)
{
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	strvec_split(&names, way, "/");
	strvec_each (name, &names)
		if (search->left_out && strvec_matches(search->left_out, name))
			return true;
	return is_always_the_machines(search->box, path_name(way));
}

static int follow_file(struct search *search, struct runtime_file *file, struct error *err)
{
	auto_json json_t *facts = NULL;
	if (!file->target && read_library(search->box, file->path, &facts, err) < 0)
		return -1;
	file->is_binary = facts != NULL;
	if (!facts || pathset_has(&search->followed, file->path))
		return 0;
	pathset_add(&search->followed, file->path);
	box_rpath_recall(search->box, file->path, facts);
	auto_free char *origin = path_dir(file->path);
	auto_free char *way = path_dir(file->way);
	const struct user user = {path_name(file->way), file->path, facts, origin, way};
	return follow(search, &user, err);
}

/*
 * Where they stay, plug-ins find what they need by their RPATHs, except a used recipe's, which have
 * lost those. Some libraries cannot be made to work elsewhere by their folders alone.
 */
static bool wants_named_files(const struct search *search, const struct user *user,
			      const struct box_use *use)
{
	const char *name = path_name(user->name);
	if (!user->way || has_family(name) || groups_find_nvidias(name))
		return false;
	if (!search->left_out)
		return use && use->kind == USE_RECIPE;
	array_each (section, profile_file("bundles"))
		if (text_after(section->name, "folder ") &&
		    profile_matches(section, "libraries", name))
			return false;
	return true;
}

static int add_named_files(struct search *search, const struct user *user, struct error *err)
{
	const struct box_use *use = box_uses_holding(&search->uses, user->path);
	if (!wants_named_files(search, user, use))
		return 0;
	const struct runtime_owner owner = {user->path, user->way,
					    layer_of(search->box, user->path), use};
	auto_clear(runtime_files) struct runtime_files files = {0};
	if (runtime_files_add(&files, &owner, search->box, err) < 0)
		return -1;
	array_each (file, &files) {
		if (is_left_out(search, file->way))
			continue;
		if (follow_file(search, file, err) < 0)
			return -1;
		*array_push(&search->runtime->files) = *file;
		*file = (struct runtime_file){0};
	}
	return 0;
}

static int follow_script(const struct tree_entry *file, void *context, struct error *err)
{
	struct search *search = context;
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	runtime_scripts_list_names(file, &names);
	const struct user script = {.name = file->path, .path = file->path};
	strvec_each (name, &names) {
		if (add(search, &script, name, WAY_MENTIONS, err) < 0)
			return -1;
		struct runtime_library *listed =
			search->runtime ? find_listed(search->runtime, name) : NULL;
		if (listed)
			listed->is_in_script = true;
	}
	return 0;
}

static int add_optional(struct search *search, const char *out, struct error *err)
{
	search->is_optional = true;
	if (tree_walk(out, follow_script, search, err) < 0)
		return -1;
	/* The list grows meanwhile, since a plug-in may have plug-ins. */
	for (size_t i = 0; i < search->openers.count; i++) {
		const struct opener opener = search->openers.items[i];
		const struct user user = {opener.name, opener.path, opener.facts, opener.origin,
					  opener.way};
		if (add_from_plugin_folders(search, &user, err) < 0 ||
		    add_named_files(search, &user, err) < 0)
			return -1;
	}
	return 0;
}

static int follow_outputs(struct search *search, const json_t *audit, const char *out,
			  struct error *err)
{
	if (loads_list_shipped(search->shipped, audit, out, err) < 0)
		return -1;
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	json_get_keys(audit, &names);
	strvec_each (name, &names) {
		const json_t *facts = json_object_get(audit, name);
		enum binary_kind kind = facts_kind(facts);
		auto_free char *inside = json_name_to_bytes(name);
		auto_free char *path = path_join(out, inside);
		/* What lies in an archive cannot be run as it is. */
		bool can_run = (kind == BINARY_PROGRAM || kind == BINARY_LIBRARY) &&
			       !facts_has_text(facts, FACT_ARCHIVE);
		if (can_run &&
		    follow(search, &(struct user){name, path, facts, NULL, NULL}, err) < 0)
			return -1;
	}
	return add_optional(search, out, err);
}

static int compare_names(const void *a, const void *b)
{
	const struct runtime_library *first = a, *second = b;
	return strcmp(first->name, second->name);
}

int runtime_find(struct runtime *runtime, const json_t *audit, const char *out,
		 const struct box *box, const struct strvec *left_out, struct strvec *missing,
		 struct error *err)
{
	auto_clear(search) struct search search = {
		.runtime = runtime,
		.box = box,
		.left_out = left_out,
		.missing = missing,
		.shipped = json_object(),
		.lookup = {.box = box},
	};
	box_list_uses(box, &search.uses);
	if (follow_outputs(&search, audit, out, err) < 0)
		return -1;
	if (runtime->count)
		qsort(runtime->items, runtime->count, sizeof(*runtime->items), compare_names);
	return 0;
}

int runtime_may_need_box(const json_t *audit, const char *out, const struct box *box,
			 bool *may_need, struct error *err)
{
	*may_need = false;
	auto_clear(search) struct search search = {
		.box = box,
		.shipped = json_object(),
		.would_look = may_need,
	};
	return follow_outputs(&search, audit, out, err);
}

void runtime_clear(struct runtime *runtime)
{
	array_each (library, runtime) {
		cleanup_free(&library->name);
		cleanup_free(&library->path);
		cleanup_free(&library->needed_by);
	}
	cleanup_free(&runtime->items);
	runtime->count = 0;
	runtime_files_clear(&runtime->files);
}
