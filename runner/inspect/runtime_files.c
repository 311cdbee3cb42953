#include "inspect/runtime_files.h"

#include "inspect/named_folders.h"
#include "util/file.h"
#include "util/tree.h"

struct listing {
	struct runtime_files *files;
	const struct runtime_owner *owner;
	const char *top;       /* The owner's prefix. */
	const char *dir, *way; /* Of the folder at hand. */
};

static void add_file(const struct listing *listing, const char *way, const char *real, bool is_link)
{
	*array_push(listing->files) = (struct runtime_file){.way = xstrdup(way),
							    .path = xstrdup(real),
							    .layer = listing->owner->layer,
							    .is_link = is_link};
}

/* A link may lead anywhere on this host. To a folder, it is kept only within the one at hand. */
static int list_entry(const struct tree_entry *entry, void *context, struct error *err)
{
	(void)err;
	const struct listing *listing = context;
	if (S_ISDIR(entry->st.st_mode))
		return named_folders_is_for_builds(entry->name) ? TREE_SKIP : 0;
	auto_free char *path = path_join(listing->dir, entry->path);
	auto_free char *real = path_absolute(path);
	auto_free char *way = path_join(listing->way, entry->path);
	struct stat st;
	if (!path_below(real, listing->top) || lstat(real, &st) < 0)
		return 0;
	if (S_ISREG(st.st_mode)) {
		add_file(listing, way, real, S_ISLNK(entry->st.st_mode));
	} else if (S_ISDIR(st.st_mode) && path_below(real, listing->dir)) {
		add_file(listing, way, real, true);
		auto_free char *dir = path_dir(path);
		listing->files->items[listing->files->count - 1].target = path_relative(real, dir);
	}
	return 0;
}

/* `way` is from the owner's folder. */
static int add_path(struct listing listing, const char *path, const char *way, struct error *err)
{
	auto_free char *real = path_absolute(path);
	auto_free char *joined = path_join(listing.owner->way, way);
	auto_free char *whole = path_normalize(joined);
	if (!path_below(real, listing.top) || path_below(listing.owner->path, real) ||
	    path_below(whole, "../.."))
		return 0;
	struct stat st;
	if (lstat(real, &st) == 0 && S_ISREG(st.st_mode))
		add_file(&listing, whole, real, false);
	listing.dir = real;
	listing.way = whole;
	return path_is_dir(real) ? tree_walk(real, list_entry, &listing, err) : 0;
}

static int add_folder(const struct listing *listing, const struct named_folder *folder,
		      struct error *err)
{
	const struct box_use *use = listing->owner->use;
	bool is_recipes = use && use->kind == USE_RECIPE;
	if (!is_recipes && !folder->is_relative)
		return 0;
	/* What lies beside a named plug-in may be opened by a name that is put together. */
	bool is_beside = !text_after(folder->way, "../");
	bool is_wanted_whole =
		is_recipes && !folder->parts.count && !same(path_name(folder->way), "lib64");
	if (is_beside || is_wanted_whole)
		return add_path(*listing, folder->path, folder->way, err);
	strvec_each (part, &folder->parts) {
		auto_free char *path = path_join(folder->path, part);
		auto_free char *way = path_join(folder->way, part);
		if (add_path(*listing, path, way, err) < 0)
			return -1;
	}
	return 0;
}

int runtime_files_add(struct runtime_files *files, const struct runtime_owner *owner,
		      const struct box *box, struct error *err)
{
	if (!owner->use && owner->layer != LAYER_PACKAGES)
		return 0;
	auto_free char *prefix =
		owner->use ? xstrdup(owner->use->dir) : box_layer_dir(box, owner->layer);
	auto_free char *top = path_absolute(prefix);
	auto_clear(named_folders) struct named_folders folders = {0};
	named_folders_list(&folders, owner->path, top);
	const struct listing listing = {.files = files, .owner = owner, .top = top};
	array_each (folder, &folders)
		if (add_folder(&listing, folder, err) < 0)
			return -1;
	return 0;
}

void runtime_files_clear(struct runtime_files *files)
{
	array_each (file, files) {
		cleanup_free(&file->way);
		cleanup_free(&file->path);
		cleanup_free(&file->target);
	}
	cleanup_free(&files->items);
	files->count = 0;
}
