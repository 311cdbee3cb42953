#include "source/listing.h"

#include <fcntl.h>

#include "config/inifile.h"
#include "lock/lock.h"
#include "recipe/copy.h"
#include "record/marks.h"
#include "record/report.h"
#include "source/clangd_files.h"
#include "source/cmakelists.h"
#include "source/git.h"
#include "util/file.h"
#include "util/tree.h"

struct lister {
	const struct listing_request *request;
	struct listing *listing;
	struct leftovers *leftovers;
	json_t *known_folders; /* Folder -> whether its files are left out. */
};

/* Whether a folder is git's, clangd's or cudabox's own. */
static bool is_own_folder(const struct lister *lister, const char *path)
{
	const struct settings *settings = lister->request->settings;
	auto_free char *full = path_join(lister->request->dir, path);
	if (!lister->request->format_1 && clangd_files_is_index(full))
		return true;
	return same(path_name(path), ".git") || text_after(path_name(path), ".cudabox-") ||
	       same(full, settings->store) || same(full, settings->work) || outdir_is_ours(full);
}

/* Whether --wheelhouse put this file there. */
static bool is_own_wheel(const struct lister *lister, const char *path)
{
	if (!wheelhouse_may_hold(path))
		return false;
	auto_free char *full = path_join(lister->request->dir, path);
	auto_free char *dir = path_dir(full);
	/* A name alone is too little reason to leave out a file that git tracks. */
	if (!lister->request->format_1 && pathset_has(&lister->listing->tracked, path))
		return wheelhouse_holds_unchanged(dir, path_name(path));
	return wheelhouse_holds(dir, path_name(path));
}

/* What marks a file of this name as written by cudabox; NULL if cudabox writes none such. */
static const char *signature_for(const char *name)
{
	for (size_t i = 0; i < REPORT_COUNT; i++)
		if (same(name, reports[i].file))
			return REPORT_SIGNATURE;
	return text_ends_with(name, ".lock") ? LOCK_SIGNATURE : NULL;
}

static bool is_own_file(const struct lister *lister, const char *path)
{
	const char *name = path_name(path);
	if (same(name, ".git") || is_own_wheel(lister, path) || text_after(name, ".cudabox-"))
		return true;
	const char *signature = signature_for(name);
	if (!signature && !same(name, CLANGD_LINK))
		return false;
	auto_free char *full = path_join(lister->request->dir, path);
	return signature ? file_starts_with_at(AT_FDCWD, full, signature)
			 : clangd_files_is_link(full);
}

static bool is_in_own_folder(struct lister *lister, const char *path)
{
	auto_free char *dir = path_dir(path);
	if (same(dir, "."))
		return false;
	const json_t *known = json_object_get(lister->known_folders, dir);
	if (known)
		return json_is_true(known);
	bool own = is_in_own_folder(lister, dir) || is_own_folder(lister, dir);
	json_object_set_new_nocheck(lister->known_folders, dir, json_boolean(own));
	return own;
}

bool listing_is_mount_point(const struct stat *st)
{
	/* A folder that others may write has the sticky bit for its usual purpose, as /tmp has. */
	return S_ISDIR(st->st_mode) && (st->st_mode & LISTING_MOUNT_POINT) &&
	       !(st->st_mode & (S_IWGRP | S_IWOTH));
}

static int list_entry(const struct tree_entry *entry, void *context, struct error *err)
{
	(void)err;
	struct lister *lister = context;
	bool is_own = S_ISDIR(entry->st.st_mode) ? is_own_folder(lister, entry->path)
						 : is_own_file(lister, entry->path);
	if (is_own)
		return TREE_SKIP;
	if (!listing_is_mount_point(&entry->st))
		strvec_push(&lister->listing->paths, entry->path);
	return 0;
}

static int list_paths(struct lister *lister, struct error *err)
{
	const char *dir = lister->request->dir;
	struct listing *listing = lister->listing;
	auto_clear(git_listing) struct git_listing known = {0};
	if (git_is_checkout(dir) && git_list(&known, dir, err) < 0)
		return -1;
	listing->tracked.members = take_ptr(&known.tracked.members);
	strvec_extend(&listing->submodules, &known.submodules);
	strvec_extend(&listing->empty_submodules, &known.empty_submodules);
	strvec_each (path, &known.sparse) {
		auto_free char *full = path_join(dir, path);
		if (!path_exists(full))
			pathset_add(&lister->leftovers->left_out, path);
	}
	strvec_each (path, &known.paths) {
		if (is_own_file(lister, path) || is_in_own_folder(lister, path))
			pathset_add(&lister->leftovers->left_out, path);
		else
			strvec_push(&listing->paths, path);
	}
	/* A folder that an enclosing checkout ignores altogether is just a folder. */
	if (!known.paths.count && tree_walk(dir, list_entry, lister, err) < 0)
		return fail_wrap(err, "the source %s", dir);
	strvec_sort(&listing->paths);
	return 0;
}

/* Whether the box is to see another text than the file has. */
static bool is_recipe_to_change(const struct listing_request *request, const char *path)
{
	bool is_being_built = same(path, request->recipe);
	if (!is_being_built && !recipe_copy_is_likely_name(path_name(path)))
		return false;
	struct stat st;
	auto_free char *full = path_join(request->dir, path);
	if (lstat(full, &st) < 0 || !S_ISREG(st.st_mode))
		return false;
	if (is_being_built)
		return true;
	struct error ignored = ERROR_INIT;
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	if (file_read(full, INI_MAX_BYTES, &text, &ignored) < 0)
		return false;
	auto_free char *without = recipe_copy_without_credentials(text.data);
	return without != NULL;
}

/*
 * Leaves out the files that a run of CMake among the sources has generated. They would be found
 * before those that the build generates in another folder, as by #include "config.h".
 */
static int remove_cmake_outputs(struct lister *lister, struct error *err)
{
	struct listing *listing = lister->listing;
	auto_clear(tree) struct tree tree = TREE_INIT;
	auto_clear(pathset) struct pathset outputs = {0};
	if (!lister->leftovers->mixed_trees.count)
		return 0;
	if (tree_open(&tree, lister->request->dir, err) < 0)
		return -1;
	strvec_each (dir, &lister->leftovers->mixed_trees)
		cmakelists_find_outputs(&outputs, &tree, &listing->paths, dir);
	for (size_t i = listing->paths.count; i-- > 0;) {
		const char *path = listing->paths.items[i];
		if (pathset_has(&outputs, path) && !pathset_has(&listing->tracked, path))
			strvec_remove(&listing->paths, i);
	}
	return 0;
}

int listing_fill(struct listing *listing, struct leftovers *leftovers,
		 const struct listing_request *request, struct error *err)
{
	auto_json json_t *known_folders = json_object();
	struct lister lister = {.request = request,
				.listing = listing,
				.leftovers = leftovers,
				.known_folders = known_folders};
	if (list_paths(&lister, err) < 0)
		return -1;
	if (request->format_1)
		return 0;

	leftovers_remove(leftovers, request->dir, &listing->paths, &listing->tracked);
	strvec_each (path, &listing->paths)
		if (is_recipe_to_change(request, path))
			strvec_push(&listing->recipes, path);
	return remove_cmake_outputs(&lister, err);
}

void listing_clear(struct listing *listing)
{
	strvec_clear(&listing->paths);
	pathset_clear(&listing->tracked);
	strvec_clear(&listing->submodules);
	strvec_clear(&listing->empty_submodules);
	strvec_clear(&listing->recipes);
}

char *listing_recipe_copy(const char *text, bool is_being_built)
{
	if (is_being_built)
		return recipe_copy_for_build(text);
	char *without = recipe_copy_without_credentials(text);
	return without ? without : xstrdup(text);
}
