#include "bundle/staging.h"

#include <fcntl.h>

#include "recipe/sections.h"
#include "record/folder.h"
#include "util/file.h"

struct copying {
	struct tree *to;
	const struct strvec *omitted;
};

static int copy_output(const struct tree_entry *entry, void *context, struct error *err)
{
	const struct copying *copying = context;
	if (strvec_has(copying->omitted, entry->path))
		return 0;
	if (S_ISDIR(entry->st.st_mode))
		return tree_put_dir(copying->to, entry->path, err);
	if (S_ISREG(entry->st.st_mode))
		return tree_put_shared(copying->to, entry->path, entry, err);
	auto_free char *target = path_read_link_at(entry->dir_fd, entry->name);
	if (!target)
		return fail_errno(err, "cannot read /out/%s", entry->path);
	return tree_put_symlink(copying->to, entry->path, target, err);
}

int staging_open(struct staging *staging, struct step_runner *runner, const char *name,
		 const struct strvec *omitted, struct error *err)
{
	const struct attempt *attempt = runner->attempt;
	auto_free char *work = path_join(attempt->work, step_names[STEP_BUNDLE]);
	auto_free char *out = path_join(attempt->folder, OUTPUTS_DIR);
	staging->runner = runner;
	staging->box = attempt->box;
	box_list_uses(attempt->box, &staging->uses);
	staging->name = xstrdup(name);
	staging->work = path_absolute(work);
	staging->dir = xasprintf("%s/staged/%s", staging->work, name);
	if (tree_remove(staging->work, err) < 0 || path_make_dirs(staging->dir, err) < 0 ||
	    tree_open(&staging->tree, staging->dir, err) < 0)
		return -1;
	return tree_walk(out, copy_output, &(struct copying){&staging->tree, omitted}, err);
}

void staging_clear(struct staging *staging)
{
	struct error ignored = ERROR_INIT;
	tree_clear(&staging->tree);
	if (staging->work)
		tree_remove(staging->work, &ignored);
	array_each (copy, &staging->copies) {
		cleanup_free(&copy->path);
		cleanup_free(&copy->original);
	}
	cleanup_free(&staging->copies.items);
	pathset_clear(&staging->nvidias);
	pathset_clear(&staging->optional);
	pathset_clear(&staging->carried);
	strvec_clear(&staging->left);
	strvec_clear(&staging->left_uses);
	box_uses_clear(&staging->uses);
	strvec_clear(&staging->libraries);
	strvec_clear(&staging->for_scripts);
	cleanup_free(&staging->lib_dir);
	cleanup_free(&staging->dir);
	cleanup_free(&staging->work);
	cleanup_free(&staging->name);
}

void staging_note_copy(struct staging *staging, const char *path, const char *original,
		       enum layer layer)
{
	*array_push(&staging->copies) = (struct box_copy){xstrdup(path), xstrdup(original), layer};
}

static bool has_in(struct staging *staging, const char *dir, const char *name)
{
	auto_free char *path = path_join(dir, name);
	return tree_has(&staging->tree, path);
}

static bool can_take_libraries(struct staging *staging, const char *dir,
			       const struct runtime *runtime)
{
	struct error absent = ERROR_INIT;
	struct tree_entry entry;
	if (tree_find(&staging->tree, dir, &entry, &absent) < 0)
		return true;
	/* Every RPATH will lead here, and another glibc works only with its own loader. */
	if (!S_ISDIR(entry.st.st_mode) || has_in(staging, dir, "libc.so.6"))
		return false;
	array_each (library, runtime)
		if (has_in(staging, dir, library->name))
			return false;
	array_each (file, &runtime->files)
		if (!path_below(file->way, "..") && has_in(staging, dir, file->way))
			return false;
	return true;
}

void staging_choose_lib_dir(struct staging *staging, const struct runtime *runtime)
{
	staging->lib_dir = xstrdup("lib");
	for (int number = 2; !can_take_libraries(staging, staging->lib_dir, runtime); number++)
		replace_text(&staging->lib_dir, xasprintf("lib-%d", number));
}

static int examine(struct tree_entry *entry, const char *path, struct error *err)
{
	*entry = (struct tree_entry){.path = path, .dir_fd = AT_FDCWD, .name = path};
	return stat(path, &entry->st) < 0 ? fail_errno(err, "cannot read %s", path) : 0;
}

int staging_put_from_box(struct staging *staging, const char *path, const char *original,
			 enum layer layer, struct error *err)
{
	struct tree_entry file;
	if (examine(&file, original, err) < 0)
		return -1;
	/* A hard link would change the time of a file that may be the site's own. */
	if (layer == LAYERS_ALL)
		return tree_put_copy(&staging->tree, path, &file, TREE_EPOCH, NULL, err);
	return tree_put_shared(&staging->tree, path, &file, err);
}

int staging_put_link(struct staging *staging, const char *path, const char *target,
		     struct error *err)
{
	auto_free char *whole = path_join("/", path);
	auto_free char *from = path_dir(whole);
	auto_free char *to = path_join("/", target);
	auto_free char *way = path_relative(to, from);
	return tree_put_symlink(&staging->tree, path, way, err);
}

const char *staging_find_copy(const struct staging *staging, const char *original)
{
	array_each (copy, &staging->copies) {
		auto_free char *dir = path_dir(copy->path);
		if (same(copy->original, original) &&
		    (same(dir, staging->lib_dir) || pathset_has(&staging->carried, copy->path)))
			return copy->path;
	}
	return NULL;
}

static int put_library(struct staging *staging, const struct runtime_library *library,
		       const char *path, struct error *err)
{
	staging_note_copy(staging, path, library->path, library->layer);
	if (library->is_optional)
		pathset_add(&staging->optional, path);
	return staging_put_from_box(staging, path, library->path, library->layer, err);
}

static bool is_staged_at(const struct staging *staging, const char *path, const char *original)
{
	array_each (copy, &staging->copies)
		if (same(copy->path, path) && same(copy->original, original))
			return true;
	return false;
}

/* Whether a file's own name is the one by which another file is asked for. */
static bool is_name_of_other(const struct runtime *runtime, const char *original)
{
	array_each (library, runtime)
		if (same(library->name, path_name(original)) && !same(library->path, original))
			return true;
	return false;
}

/* A library keeps its file's own name where it can, since that tells its release. */
static int add_library(struct staging *staging, const struct runtime *runtime,
		       const struct runtime_library *library, struct error *err)
{
	const char *own_name = path_name(library->path);
	auto_free char *asked = path_join(staging->lib_dir, library->name);
	auto_free char *own = path_join(staging->lib_dir, own_name);
	strvec_push(&staging->libraries, library->name);
	if (library->is_in_script)
		strvec_push(&staging->for_scripts, library->name);
	const char *staged = staging_find_copy(staging, library->path);
	if (staged && pathset_has(&staging->carried, staged))
		return staging_put_link(staging, asked, staged, err);
	if (!is_staged_at(staging, own, library->path)) {
		if (tree_has(&staging->tree, own) || is_name_of_other(runtime, library->path))
			return put_library(staging, library, asked, err);
		if (put_library(staging, library, own, err) < 0)
			return -1;
	}
	return same(asked, own) ? 0 : tree_put_symlink(&staging->tree, asked, own_name, err);
}

int staging_add_libraries(struct staging *staging, const struct runtime *runtime, struct error *err)
{
	array_each (library, runtime)
		if (add_library(staging, runtime, library, err) < 0)
			return fail_wrap(err, "cannot bundle %s", library->name);
	return 0;
}

static int make_room(struct staging *staging, const char *path, struct error *err)
{
	bool has_folder = tree_parent(&staging->tree, path, true, err) >= 0;
	if (!has_folder && err->errnum != ENOTDIR)
		return -1;
	if (has_folder && !tree_has(&staging->tree, path))
		return 0;
	fail_check(err, "an output is in the way of the bundle's %s", path);
	return fail_advise(err, "Install it under another name.");
}

int staging_put_text(struct staging *staging, const char *path, const char *text, struct error *err)
{
	return make_room(staging, path, err) < 0 ? -1
						 : tree_put_text(&staging->tree, path, text, err);
}

int staging_put_file(struct staging *staging, const char *path, const char *from, struct error *err)
{
	struct tree_entry file;
	if (make_room(staging, path, err) < 0 || examine(&file, from, err) < 0)
		return -1;
	return tree_put_copy(&staging->tree, path, &file, TREE_EPOCH, NULL, err);
}

bool staging_excludes(const struct staging *staging, const char *library)
{
	return strvec_matches(&staging->box->cell->bundle_exclude, path_name(library));
}

int staging_advise_exclude(const struct staging *staging, const char *library, struct error *err)
{
	auto_free char *heading = sections_heading(staging->box->cell, KEY_BUNDLE_EXCLUDE);
	return fail_advise(err, "To leave it to the target machine, add %s to 'exclude' in [%s].",
			   path_name(library), heading);
}
