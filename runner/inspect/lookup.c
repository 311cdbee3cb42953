#include "inspect/lookup.h"

#include <fcntl.h>

#include "box/cuda.h"
#include "box/uses.h"
#include "recipe/python_view.h"
#include "util/file.h"
#include "util/tree.h"

/* Where the box's loader looks, the folder that wins first. See box/root.c. */
static const struct library_dir {
	enum layer layer;
	const char *dir; /* Within the layer, for platform_expand(). */
} library_dirs[] = {
	{LAYER_CUDA, "${platform.cuda_target}/lib"},
	{LAYER_CUDA, "extras/CUPTI/lib64"},
	{LAYER_CUDA, "nvvm/lib64"},
	{LAYER_PACKAGES, "lib"},
	{LAYER_COMPILER, NULL}, /* See box_compiler_libraries(). */
	{LAYER_CUDA, CUDA_FOREIGN_LIBRARIES},
	{LAYER_BASE, "lib"},
};

/* An RPATH, or Python, may lead to a library anywhere in these layers. The first one wins. */
static const enum layer searched[] = {LAYER_PIP, LAYER_PACKAGES, LAYER_CUDA, LAYER_COMPILER,
				      LAYER_TOOLS};

void lookup_clear(struct lookup *lookup)
{
	json_decref(take_ptr(&lookup->elsewhere));
}

static char *real_layer_dir(const struct box *box, enum layer layer)
{
	auto_free char *dir = box_layer_dir(box, layer);
	return path_absolute(dir);
}

/* The real path on this host; NULL unless `path` leads to a regular file within the layer. */
static char *resolve(const char *layer_dir, const char *path)
{
	struct stat st;
	auto_free char *whole = xasprintf("%s/%s", layer_dir, path);
	auto_free char *real = path_absolute(whole);
	if (!path_below(real, layer_dir) || lstat(real, &st) < 0 || !S_ISREG(st.st_mode))
		return NULL;
	return take_ptr(&real);
}

static char *folder_of(const struct box *box, const struct library_dir *where)
{
	return where->dir ? platform_expand(box->cell->platform, where->dir)
			  : box_compiler_libraries(box);
}

static char *find_in_dir(const struct box *box, const struct library_dir *where, const char *name)
{
	/* The libraries of a cross cell's base are the builder's. */
	if (!box_has(box, where->layer) || (where->layer == LAYER_BASE && cell_is_cross(box->cell)))
		return NULL;
	auto_free char *layer_dir = real_layer_dir(box, where->layer);
	auto_free char *dir = folder_of(box, where);
	auto_free char *path = path_join(dir, name);
	return resolve(layer_dir, path);
}

/* As resolve(), but the path may lead from one use into another. */
static char *resolve_in_uses(const struct box_uses *uses, const char *dir, const char *path)
{
	auto_free char *whole = xasprintf("%s/%s", dir, path);
	auto_free char *real = path_absolute(whole);
	const struct box_use *use = box_uses_holding(uses, real);
	return use ? resolve(use->dir, path_below(real, use->dir)) : NULL;
}

/* The folder that a view of a Python environment has mounted, and that holds the path; or NULL. */
static const char *mount_holding(const struct python_view *view, const char *host_path)
{
	strvec_each (mount, &view->mounts)
		if (path_below(host_path, mount))
			return mount;
	return NULL;
}

struct listing {
	const char *layer_dir;
	const char *below; /* The folder in it that is being walked. */
	json_t *found;
};

static int list_entry(const struct tree_entry *entry, void *context, struct error *err)
{
	(void)err;
	struct listing *listing = context;
	if (S_ISDIR(entry->st.st_mode))
		return same(entry->name, "stubs") || same(entry->name, "include") ? TREE_SKIP : 0;
	if (!strstr(entry->name, ".so") || json_object_get(listing->found, entry->name))
		return 0;
	auto_free char *inside = path_join(listing->below, entry->path);
	auto_free char *path = resolve(listing->layer_dir, inside);
	/* Unchecked, since the store's path need not be UTF-8. It is never written out. */
	if (path)
		json_object_set_new(listing->found, entry->name, json_string_nocheck(path));
	return 0;
}

static json_t *list_all(const struct box *box, const struct box_uses *uses)
{
	json_t *found = json_object();
	for (size_t i = 0; i < COUNT(searched); i++) {
		bool is_builders = cell_is_cross(box->cell) &&
				   (searched[i] == LAYER_COMPILER || searched[i] == LAYER_TOOLS);
		if (!box_has(box, searched[i]) || is_builders)
			continue;
		struct error ignored = ERROR_INIT;
		auto_free char *layer_dir = real_layer_dir(box, searched[i]);
		tree_walk(layer_dir, list_entry, &(struct listing){layer_dir, ".", found},
			  &ignored);
	}
	if (cell_is_cross(box->cell) && box_has(box, LAYER_COMPILER)) {
		/* A cross compiler has some of the target's libraries here, such as libgfortran. */
		struct error ignored = ERROR_INIT;
		auto_free char *layer_dir = real_layer_dir(box, LAYER_COMPILER);
		auto_free char *dir =
			xasprintf("%s/%s/lib", layer_dir, box->cell->platform->triple);
		tree_walk(dir, list_entry, &(struct listing){dir, ".", found}, &ignored);
	}
	array_each (use, uses) {
		struct error ignored = ERROR_INIT;
		tree_walk(use->dir, list_entry, &(struct listing){use->dir, ".", found}, &ignored);
	}
	auto_clear(python_view) struct python_view view = python_view_of(box->cell);
	strvec_each (dir, &view.pinned) {
		struct error ignored = ERROR_INIT;
		const char *mount = mount_holding(&view, dir);
		if (mount)
			tree_walk(dir, list_entry,
				  &(struct listing){mount, path_below(dir, mount), found},
				  &ignored);
	}
	return found;
}

static bool has_pinned_layer(const struct box *box, enum layer layer)
{
	return layer_is_pinned(layer) && box_has(box, layer);
}

/* The folder on this host of the layer that has a path of the box, or NULL. */
static char *layer_at(const struct box *box, const char *path, const char **below)
{
	array_each (row, &all_layers) {
		if (!has_pinned_layer(box, row->layer))
			continue;
		auto_free char *prefix = box_layer_prefix(box, row->layer);
		*below = path_below(path, prefix);
		if (*below)
			return real_layer_dir(box, row->layer);
	}
	return NULL;
}

/* The path on this host of the file that has that path in the box, or NULL. */
static char *find_by_path(const struct box *box, const struct box_uses *uses, const char *path)
{
	const char *below;
	const struct box_use *use = box_uses_at(uses, path, &below);
	if (use)
		return resolve_in_uses(uses, use->dir, below);
	auto_free char *layer_dir = layer_at(box, path, &below);
	return layer_dir ? resolve(layer_dir, below) : NULL;
}

void lookup_list_folder(const struct box *box, const char *dir, struct strvec *names)
{
	auto_clear(box_uses) struct box_uses uses = {0};
	box_list_uses(box, &uses);
	const char *below;
	const struct box_use *use = box_uses_at(&uses, dir, &below);
	auto_free char *top = use ? xstrdup(use->dir) : layer_at(box, dir, &below);
	if (!top)
		return;
	struct error ignored = ERROR_INIT;
	auto_free char *host = xasprintf("%s/%s", top, below);
	auto_clear(strvec) struct strvec all = STRVEC_INIT;
	path_list_at(AT_FDCWD, host, &all, &ignored);
	strvec_each (name, &all)
		if (text_ends_with(name, ".so") || strstr(name, ".so."))
			strvec_push_new(names, name);
}

char *lookup_in_rpath(const struct box *box, const char *dir, const char *origin, const char *name)
{
	auto_clear(box_uses) struct box_uses uses = {0};
	box_list_uses(box, &uses);
	auto_free char *path = xasprintf("%s/%s", dir, name);
	const char *relative = text_after(path, "$ORIGIN/");
	if (!relative)
		relative = text_after(path, "${ORIGIN}/");
	if (!relative)
		return find_by_path(box, &uses, path);
	if (!origin)
		return NULL;
	if (box_uses_holding(&uses, origin))
		return resolve_in_uses(&uses, origin, relative);
	auto_clear(python_view) struct python_view view = python_view_of(box->cell);
	const char *mount = mount_holding(&view, origin);
	if (mount) {
		auto_free char *inside = xasprintf("%s/%s", path_below(origin, mount), relative);
		return resolve(mount, inside);
	}
	array_each (row, &all_layers) {
		if (!has_pinned_layer(box, row->layer))
			continue;
		auto_free char *layer_dir = real_layer_dir(box, row->layer);
		if (path_below(origin, layer_dir)) {
			auto_free char *inside =
				xasprintf("%s/%s", path_below(origin, layer_dir), relative);
			return resolve(layer_dir, inside);
		}
	}
	return NULL;
}

char *lookup_shared(struct lookup *lookup, const char *name)
{
	auto_clear(box_uses) struct box_uses uses = {0};
	box_list_uses(lookup->box, &uses);
	if (box_uses_at(&uses, name, NULL))
		return find_by_path(lookup->box, &uses, name);
	/*
	 * A library without a SONAME is needed by its path. /usr/lib64 and Debian's folder
	 * hold links into library_dirs.
	 */
	auto_free char *debians = path_join("/usr/lib", lookup->box->cell->platform->multiarch);
	if (path_below(name, "/usr/lib64") || path_below(name, debians))
		name = path_name(name);
	if (strchr(name, '/'))
		return find_by_path(lookup->box, &uses, name);
	/* LD_LIBRARY_PATH has their folders, so they win over the layers. */
	char *used = box_uses_find_library(&uses, name);
	if (used)
		return used;
	for (size_t i = 0; i < COUNT(library_dirs); i++) {
		char *path = find_in_dir(lookup->box, &library_dirs[i], name);
		if (path)
			return path;
	}
	if (!lookup->elsewhere)
		lookup->elsewhere = list_all(lookup->box, &uses);
	return xstrdup(json_string_value(json_object_get(lookup->elsewhere, name)));
}

void lookup_static(const struct box *box, const struct strvec *globs, struct strvec *paths)
{
	for (const struct library_dir *where = library_dirs;
	     where < library_dirs + COUNT(library_dirs); where++) {
		if (!box_has(box, where->layer))
			continue;
		struct error ignored = ERROR_INIT;
		auto_free char *layer_dir = box_layer_dir(box, where->layer);
		auto_free char *inside = folder_of(box, where);
		auto_free char *dir = path_join(layer_dir, inside);
		auto_clear(strvec) struct strvec names = STRVEC_INIT;
		path_list_at(AT_FDCWD, dir, &names, &ignored);
		strvec_each (name, &names) {
			auto_free char *path =
				strvec_matches(globs, name) ? find_in_dir(box, where, name) : NULL;
			if (path)
				strvec_push_new(paths, path);
		}
	}
}
