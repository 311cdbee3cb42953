#include "install/kept.h"

#include <fcntl.h>

#include "project/recipe_search.h"
#include "recipe/python_view.h"
#include "util/file.h"

/* Most environments are named .venv, so the name of the folder around one says more. */
char *kept_environment_dir(const struct target *target, struct error *err)
{
	auto_free char *home = python_view_home();
	if (!home) {
		fail_usage(err, "set HOME or XDG_DATA_HOME, for the recipes and wheels to be kept");
		return NULL;
	}
	auto_free char *around = path_dir(target->prefix);
	auto_free char *name =
		xstrdup(path_name(*path_name(target->prefix) == '.' ? around : target->prefix));
	for (char *c = name; *c; c++)
		if (!strchr(LETTERS DIGITS "._-", *c))
			*c = '-';
	return xasprintf("%s/%s-%.8s", home, name,
			 digest_of(target->prefix, strlen(target->prefix)).hex);
}

void kept_read(struct kept *kept, const char *dir)
{
	struct error absent = ERROR_INIT;
	auto_free char *path = path_join(dir, KEPT_NOTES);
	auto_json json_t *notes = json_read(path, &absent);
	kept->dir = xstrdup(dir);
	kept->recipe = path_join(dir, RECIPE_FILE);
	kept->notes = json_is_object(notes) ? take_ptr(&notes) : json_object();
}

int kept_open(struct kept *kept, const struct target *target, const char *name, struct error *err)
{
	auto_free char *parent = kept_environment_dir(target, err);
	auto_free char *dir = parent ? path_join(parent, name) : NULL;
	if (!dir || path_make_dirs(dir, err) < 0)
		return -1;
	kept_read(kept, dir);
	return 0;
}

int kept_save(const struct kept *kept, struct error *err)
{
	auto_free char *path = path_join(kept->dir, KEPT_NOTES);
	return json_write(kept->notes, path, err);
}

void kept_clear(struct kept *kept)
{
	cleanup_free(&kept->dir);
	cleanup_free(&kept->recipe);
	json_decref(take_ptr(&kept->notes));
}

static void list_folders(struct strvec *dirs, const char *parent)
{
	struct error absent = ERROR_INIT;
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	path_list_at(AT_FDCWD, parent, &names, &absent);
	strvec_each (name, &names)
		if (*name != '.')
			strvec_push_owned(dirs, path_join(parent, name));
}

void kept_list(struct strvec *dirs)
{
	auto_free char *home = python_view_home();
	auto_clear(strvec) struct strvec environments = STRVEC_INIT;
	if (home)
		list_folders(&environments, home);
	strvec_each (environment, &environments)
		list_folders(dirs, environment);
}
