#include "dev/stale.h"

#include <fcntl.h>
#include <unistd.h>

#include "dev/commands.h"
#include "dev/configured.h"
#include "dev/copy.h"
#include "dev/files.h"
#include "source/backdate.h"
#include "util/file.h"

/* The work folders in which a recipe may keep what it builds. */
static const char *const build_dirs[] = {"build", "tmp", "out"};

struct sweep {
	const struct dev *dev;
	const char *dir;	   /* Of build_dirs. */
	struct strvec objects;	   /* The names that the objects of the removed files would have. */
	struct strvec headers;	   /* The names of all removed files, since any may be included. */
	struct strvec modules;	   /* The names of those that are Python's. */
	struct pathset configured; /* From the tree. */
	bool only_linked, has_aged;
};

static void sweep_clear(struct sweep *sweep)
{
	strvec_clear(&sweep->objects);
	strvec_clear(&sweep->headers);
	strvec_clear(&sweep->modules);
	pathset_clear(&sweep->configured);
}

static int walk_built(struct sweep *sweep, tree_visitor *visit, struct error *err)
{
	for (size_t i = 0; i < COUNT(build_dirs); i++) {
		auto_free char *dir = path_join(sweep->dev->folder.tree, build_dirs[i]);
		sweep->dir = build_dirs[i];
		if (path_is_dir(dir) && files_walk(dir, visit, sweep, err) < 0)
			return -1;
	}
	return 0;
}

static const struct index_entry *find_entry(const struct sweep *sweep,
					    const struct tree_entry *file)
{
	const char *in_source = same(sweep->dir, "build") ? path_below(file->path, "src") : NULL;
	return in_source ? index_find(&sweep->dev->index, in_source) : NULL;
}

/* Whether a step has made the file. Those that were fetched have the source's time. */
static bool is_built(const struct sweep *sweep, const struct tree_entry *file)
{
	if (!S_ISREG(file->st.st_mode) || file->st.st_mtime <= TREE_EPOCH)
		return false;
	const struct index_entry *entry = find_entry(sweep, file);
	return !entry || (entry->facts.is_product && entry->facts.altered_by);
}

/* Whether the file holds one of the names, with one of the characters of `ends` after it. */
static bool mentions(const struct tree_entry *file, const struct strvec *names, const char *ends)
{
	struct error unreadable = ERROR_INIT;
	auto_clear(mapping) struct bytes bytes = {0};
	if (file_map_at(file->dir_fd, file->name, &bytes, &unreadable) < 0)
		return false;
	const char *end = bytes.data + bytes.length;
	strvec_each (name, names) {
		size_t length = strlen(name);
		for (const char *at = bytes.data; (at = memmem(at, end - at, name, length));
		     at += length)
			if (at + length == end || (at[length] && strchr(ends, at[length])))
				return true;
	}
	return false;
}

/* setuptools gathers a wheel's modules in build/lib, and never removes one. */
static bool is_staged_module(const struct sweep *sweep, const struct tree_entry *file)
{
	return S_ISREG(file->st.st_mode) && strstr(file->path, "/build/lib") &&
	       strvec_has(&sweep->modules, file->name);
}

static int remove_file(const struct tree_entry *file, const char *name, struct error *err)
{
	if (unlinkat(file->dir_fd, name, 0) < 0 && errno != ENOENT)
		return fail_errno(err, "cannot remove %s", file->path);
	return 0;
}

static int remove_orphan(const struct tree_entry *file, void *context, struct error *err)
{
	const struct sweep *sweep = context;
	if (files_is_build_tree(file) && !same(file->path, "src"))
		return TREE_SKIP;
	if (is_staged_module(sweep, file) && !find_entry(sweep, file))
		return remove_file(file, file->name, err);
	if (!is_built(sweep, file))
		return 0;
	/* make stops at a prerequisite that is gone, even if nothing includes it any more. */
	if (text_ends_with(file->name, ".d") && mentions(file, &sweep->headers, " \n:")) {
		auto_free char *object = xstrdup(file->name);
		object[strlen(object) - 1] = 'o';
		return remove_file(file, object, err) < 0 ? -1 : remove_file(file, file->name, err);
	}
	if (strvec_has(&sweep->objects, file->name))
		return remove_file(file, file->name, err);
	if (text_ends_with(file->name, ".a") && mentions(file, &sweep->objects, "/"))
		return remove_file(file, file->name, err);
	if (sweep->objects.count && backdate_is_linked(file))
		return files_set_time(file, LONG_AGO, err);
	return 0;
}

int stale_remove_orphans(struct dev *dev, const struct changes *changes, struct error *err)
{
	auto_clear(sweep) struct sweep sweep = {.dev = dev};
	array_each (change, changes) {
		if (change->kind != CHANGE_REMOVED || change->is_product ||
		    change_is_editors(change))
			continue;
		const char *name = path_name(change->path);
		strvec_push(&sweep.headers, name);
		if (text_ends_with(name, ".py"))
			strvec_push(&sweep.modules, name);
		if (!files_is_compiled_source(name))
			continue;
		int stem = (int)(strrchr(name, '.') - name);
		strvec_pushf(&sweep.objects, "%s.o", name);
		strvec_pushf(&sweep.objects, "%.*s.o", stem, name);
		strvec_pushf(&sweep.objects, "%.*s.lo", stem, name);
	}
	return sweep.headers.count ? walk_built(&sweep, remove_orphan, err) : 0;
}

void stale_add_passing_files(const struct dev *dev, struct changes *changes)
{
	auto_clear(compile_commands) struct compile_commands commands = {0};
	if (!dev->source.dir)
		return;
	commands_read(&commands, dev->folder.tree);
	array_each (command, &commands) {
		const char *path = path_below(command->source, BOX_SOURCE);
		struct stat note;
		if (!path || lstat(command->note, &note) < 0 ||
		    files_mtime(&note) <= dev->state.step_ended)
			continue;
		auto_free char *copy = path_join(dev->folder.copy, path);
		auto_free char *live = path_join(dev->source.dir, path);
		if (!path_exists(copy) && !path_exists(live))
			changes_add(changes, path, CHANGE_REMOVED);
	}
}

/* Whether a patch or the user may have written the file, which then is no product. */
static bool may_be_source(const struct dev *dev, const char *path)
{
	const char *in_build = path_below(path, "build");
	if (!in_build)
		return false;
	array_each (origin, &dev->box->cell->origins) {
		auto_free char *dir = origin_workspace_dir(origin);
		if (path_below(in_build, dir))
			return true;
	}
	const char *in_source = path_below(in_build, "src");
	return in_source && copy_is_patched(dev, in_source);
}

static int age(const struct tree_entry *file, void *context, struct error *err)
{
	struct sweep *sweep = context;
	if (files_is_build_tree(file) || same(file->name, ".git") ||
	    text_after(file->name, ".cudabox"))
		return TREE_SKIP;
	auto_free char *path = path_join(sweep->dir, file->path);
	/* The build step's outputs are removed anyway; see installed.h. */
	if (same(sweep->dir, "out") || !is_built(sweep, file) ||
	    pathset_has(&sweep->configured, path))
		return 0;
	bool is_archive = text_ends_with(file->name, ".a");
	if (sweep->only_linked && !is_archive && !backdate_is_linked(file))
		return 0;
	bool is_compiled = backdate_is_compiled(file), is_foreign = may_be_source(sweep->dev, path);
	if (!is_compiled && is_foreign)
		return 0;
	sweep->has_aged = sweep->has_aged || is_compiled || path_below(path, "build");
	/* `ar r` would keep the members that the rule no longer has. */
	if (is_archive && !is_foreign && !sweep->only_linked)
		return remove_file(file, file->name, err);
	/* Objects must also be older than the code that the step has unpacked or generated. */
	return files_set_time(file, is_compiled ? LONG_AGO - COARSEST_TICK : LONG_AGO, err);
}

static int age_built(struct sweep *sweep, struct error *err)
{
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	configured_list(sweep->dev, &paths);
	strvec_each (path, &paths)
		pathset_add(&sweep->configured, path);
	return walk_built(sweep, age, err);
}

int stale_age_linked(struct dev *dev, struct error *err)
{
	auto_clear(sweep) struct sweep sweep = {.dev = dev, .only_linked = true};
	return age_built(&sweep, err);
}

int stale_age_all(struct dev *dev, bool *has_any, struct error *err)
{
	auto_clear(sweep) struct sweep sweep = {.dev = dev};
	int result = age_built(&sweep, err);
	*has_any = sweep.has_aged;
	return result;
}

static int distrust(const struct tree_entry *file, void *context, struct error *err)
{
	const struct sweep *sweep = context;
	auto_free char *ninja = path_join(file->name, "build.ninja");
	if (S_ISDIR(file->st.st_mode) && faccessat(file->dir_fd, ninja, F_OK, 0) == 0)
		return TREE_SKIP;
	if (files_mtime(&file->st) < sweep->dev->state.step_began || !is_built(sweep, file))
		return 0;
	return files_set_time(file, LONG_AGO, err);
}

int stale_distrust_step(struct dev *dev, struct error *err)
{
	auto_clear(sweep) struct sweep sweep = {.dev = dev};
	return walk_built(&sweep, distrust, err);
}
