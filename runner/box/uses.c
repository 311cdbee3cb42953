#include "box/uses.h"

#include <stdlib.h>

#include "recipe/python_view.h"
#include "util/file.h"

/* As [use libraries] in profiles/variables.ini has them. */
const char *const box_use_library_dirs[] = {"lib", "lib64", ".", NULL};

static bool is_shown(const struct box *box, const struct use *use)
{
	if (use->kind == USE_FOLDER)
		return box->uses_shown != SHOWS_NO_USES;
	return box->uses_shown == SHOWS_ALL_USES && *use->outputs.hex;
}

static struct box_use describe(const struct box *box, size_t index)
{
	const struct use *use = &box->cell->uses.items[index];
	struct box_use shown = {.name = use->name, .kind = use->kind};
	if (use->kind == USE_FOLDER) {
		shown.dir = path_absolute(use->location);
		shown.mount_point = xstrdup(use->location);
		shown.prefix = xstrdup(use->location);
		shown.pins = box->pins.of[SLOT_USE + index];
		return shown;
	}
	auto_free char *tree = store_locate(box->settings, STORE_TREES, use->outputs.hex);
	shown.dir = path_absolute(tree);
	shown.mount_point = path_join(BOX_USES, use->name);
	shown.prefix = xstrdup(box->isolation->seen_at(tree, shown.mount_point));
	shown.audit = json_object_get(json_object_get(use->record, "manifest"), "audit");
	return shown;
}

void box_list_uses(const struct box *box, struct box_uses *uses)
{
	for (size_t i = 0; i < box->cell->uses.count; i++)
		if (is_shown(box, &box->cell->uses.items[i]))
			*array_push(uses) = describe(box, i);
}

void box_uses_clear(struct box_uses *uses)
{
	array_each (use, uses) {
		cleanup_free(&use->dir);
		cleanup_free(&use->mount_point);
		cleanup_free(&use->prefix);
	}
	cleanup_free(&uses->items);
	uses->count = 0;
}

const struct box_use *box_uses_holding(const struct box_uses *uses, const char *host_path)
{
	array_each (use, uses)
		if (path_below(host_path, use->dir))
			return use;
	return NULL;
}

const struct box_use *box_uses_at(const struct box_uses *uses, const char *box_path,
				  const char **below)
{
	array_each (use, uses) {
		const char *rest = path_below(box_path, use->prefix);
		/* A folder that is named through a link is at its real path too. */
		if (!rest && use->kind == USE_FOLDER)
			rest = path_below(box_path, use->dir);
		if (rest && below)
			*below = rest;
		if (rest)
			return use;
	}
	return NULL;
}

char *box_uses_find_library(const struct box_uses *uses, const char *name)
{
	array_each (use, uses) {
		for (size_t i = 0; box_use_library_dirs[i]; i++) {
			struct stat st;
			auto_free char *path =
				xasprintf("%s/%s/%s", use->dir, box_use_library_dirs[i], name);
			/* A link may lead from one use into another. */
			auto_free char *real = path_absolute(path);
			if (box_uses_holding(uses, real) && lstat(real, &st) == 0 &&
			    S_ISREG(st.st_mode))
				return take_ptr(&real);
		}
	}
	return NULL;
}

/* The folder of the box's own that a mount at `dir` would cover or lie in, or NULL. */
static char *clash_with_box(const char *dir, const struct platform *platform)
{
	static const char *const closed[] = {"/etc",	      "/bin",	      "/sbin",
					     "/lib",	      "/lib64",	      "/proc",
					     "/sys",	      "/dev",	      "/run/lock",
					     "/build",	      "/out",	      "/deps",
					     "/home/builder", BOX_LAYERS,     "/usr/bin",
					     "/usr/sbin",     "/usr/include", "/var/cache/cudabox"};
	/* A site's software may have a folder of its own in these, as /usr/lib64/openmpi is. */
	static const char *const open[] = {"/usr/lib",	 "/usr/lib64", "/usr/libexec", "/usr/share",
					   "/usr/local", "/tmp",       "/var/tmp"};
	for (size_t i = 0; i < COUNT(open); i++)
		if (path_below(open[i], dir))
			return xstrdup(open[i]);
	for (size_t i = 0; i < COUNT(closed); i++)
		if (path_below(dir, closed[i]) || path_below(closed[i], dir))
			return xstrdup(closed[i]);
	if (text_after(dir, BOX_CUDA))
		return xstrdup(BOX_CUDA);
	auto_free char *debians = path_join("/usr/lib", platform->multiarch);
	return same(dir, debians) ? take_ptr(&debians) : NULL;
}

static int check_path(const char *dir, const struct platform *platform,
		      const struct settings *settings, struct error *err)
{
	static const char cure[] = "Name the folder of the one library, which has its lib and "
				   "include.";
	auto_free char *clash = clash_with_box(dir, platform);
	if (clash) {
		fail_usage(err, "%s would clash with the box's own %s", dir, clash);
		return fail_advise(err, cure);
	}
	const struct {
		const char *path, *what;
		bool may_be_inside;
	} guarded[] = {{getenv("HOME"), "your home folder", true},
		       {settings->store, "cudabox's store", false},
		       {settings->shared, "cudabox's store", false},
		       {settings->work, "cudabox's work folder", true}};
	for (size_t i = 0; i < COUNT(guarded); i++) {
		auto_free char *real = guarded[i].path ? path_absolute(guarded[i].path) : NULL;
		if (!real)
			continue;
		if (path_below(real, dir) || (!guarded[i].may_be_inside && path_below(dir, real))) {
			fail_usage(err, "%s would show the box %s", dir, guarded[i].what);
			return fail_advise(err, cure);
		}
	}
	return 0;
}

static int check_folder(const struct use *use, const struct platform *platform,
			const struct settings *settings, struct error *err)
{
	auto_free char *real = path_absolute(use->location);
	if (check_path(use->location, platform, settings, err) < 0 ||
	    check_path(real, platform, settings, err) < 0)
		return -1;
	if (!path_is_dir(real))
		return fail_usage(err, "there is no folder %s on this machine", use->location);
	/* The root layer would need a mount point that nothing in the recipe or the lock names. */
	if (!same(real, use->location) && use_folder_is_in_root(real))
		return fail_usage(err, "%s is a link into the system's folders; name %s itself",
				  use->location, real);
	return use_check_spelling(real, err);
}

int box_use_check_folder(const struct use *use, const struct platform *platform,
			 const struct settings *settings, struct error *err)
{
	if (check_folder(use, platform, settings, err) < 0)
		return fail_wrap(err, "[use %s]", use->name);
	return 0;
}

static void add_mount(struct sandbox_plan *plan, const char *dir, const char *path)
{
	/* The box's /var/tmp is a link to /tmp, which leads to the host's until the box is entered.
	 */
	const char *target = path_below(path, "/var/tmp") ? text_after(path, "/var") : path;
	sandbox_add(plan, MOUNT_READ_ONLY, dir, target);
}

/* Whether a folder of the host is to be seen through the mount of one that holds it. */
static bool is_in_another(const struct box_uses *uses, const char *path)
{
	array_each (use, uses) {
		if (use->kind != USE_FOLDER)
			continue;
		const char *in_real = path_below(path, use->dir);
		const char *in_named = path_below(path, use->mount_point);
		if ((in_real && *in_real) || (in_named && *in_named))
			return true;
	}
	return false;
}

int box_use_check(const struct box *box, const struct use *use, struct error *err)
{
	if (use->kind == USE_FOLDER)
		return box_use_check_folder(use, box->cell->platform, box->settings, err);
	auto_free char *tree = store_locate(box->settings, STORE_TREES, use->outputs.hex);
	if (path_is_dir(tree))
		return 0;
	return fail(err,
		    "the store lacks the build of [use %s]; run 'cudabox run' to make it again",
		    use->name);
}

int box_uses_check(const struct box *box, struct error *err)
{
	array_each (use, &box->cell->uses)
		if (is_shown(box, use) && box_use_check(box, use, err) < 0)
			return -1;
	return 0;
}

/* The folders of the host that the links of a view lead into. */
static int plan_python_view(const struct box *box, struct sandbox_plan *plan, struct error *err)
{
	auto_clear(python_view) struct python_view view = python_view_of(box->cell);
	strvec_each (dir, &view.mounts) {
		auto_free char *clash = clash_with_box(dir, box->cell->platform);
		if (clash)
			return fail_usage(err,
					  "the environment's %s would clash with the box's own %s\n"
					  "Make the environment in another place.",
					  dir, clash);
		add_mount(plan, dir, dir);
	}
	return 0;
}

int box_uses_plan(const struct box *box, struct sandbox_plan *plan, struct error *err)
{
	if (box_uses_check(box, err) < 0)
		return -1;
	auto_clear(box_uses) struct box_uses uses = {0};
	box_list_uses(box, &uses);
	array_each (use, &uses) {
		if (!is_in_another(&uses, use->mount_point))
			add_mount(plan, use->dir, use->mount_point);
		/* What is installed in a folder names it by its real path. */
		bool has_two_paths = use->kind == USE_FOLDER && !same(use->dir, use->mount_point);
		if (has_two_paths && !is_in_another(&uses, use->dir))
			add_mount(plan, use->dir, use->dir);
	}
	return box->uses_shown == SHOWS_NO_USES ? 0 : plan_python_view(box, plan, err);
}

int box_uses_add_mount_points(struct assembly *root, struct error *err)
{
	if (!root->box->isolation->can_mount)
		return 0;
	auto_clear(strvec) struct strvec of_view = STRVEC_INIT;
	python_view_list_in_root(root->box->cell, &of_view);
	strvec_each (dir, &of_view)
		if (tree_put_dir(&root->tree, dir + 1, err) < 0)
			return fail_wrap(err, "%s would clash with the box's own files", dir);
	array_each (use, &root->box->cell->uses) {
		if (use->kind != USE_FOLDER || !use_folder_is_in_root(use->location))
			continue;
		if (tree_put_dir(&root->tree, use->location + 1, err) < 0)
			return fail_wrap(err, "[use %s]: %s would clash with the box's own files",
					 use->name, use->location);
	}
	return 0;
}
