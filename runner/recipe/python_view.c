#include "recipe/python_view.h"

#include <stdlib.h>

#include "recipe/torch.h"
#include "util/file.h"

char *python_view_home(void)
{
	const char *data = getenv("XDG_DATA_HOME"), *home = getenv("HOME");
	auto_free char *dir = NULL;
	if (data && *data == '/')
		dir = path_join(data, "cudabox/pip");
	else if (home && *home)
		dir = path_join(home, ".local/share/cudabox/pip");
	return dir ? path_absolute(dir) : NULL;
}

bool python_view_is(const struct use *use)
{
	if (use->kind != USE_FOLDER || !same(path_name(use->location), PYTHON_VIEW_DIR))
		return false;
	auto_free char *home = python_view_home();
	auto_free char *real = path_absolute(use->location);
	return home && path_below(real, home);
}

static struct python_view read_view(const char *dir)
{
	struct error unreadable = ERROR_INIT;
	auto_free char *path = path_join(dir, "view.json");
	auto_json json_t *json = json_read(path, &unreadable);
	const char *torch = json_get_text(json, "torch");
	struct python_view view = {.dir = xstrdup(dir),
				   .torch = *torch ? xstrdup(torch) : NULL,
				   .old_abi = json_is_true(json_object_get(json, "old_abi"))};
	view.without_dependencies = json_is_true(json_object_get(json, "without_dependencies"));
	json_get_texts(json_object_get(json, "all"), &view.all);
	json_get_texts(json_object_get(json, "mounts"), &view.mounts);
	json_get_texts(json_object_get(json, "pinned"), &view.pinned);
	json_get_texts(json_object_get(json, "constraints"), &view.constraints);
	json_get_texts(json_object_get(json, "builds"), &view.builds);
	json_get_texts(json_object_get(json, "extras"), &view.extras);
	json_get_texts(json_object_get(json, "installed"), &view.installed);
	return view;
}

struct python_view python_view_of(const struct cell *cell)
{
	array_each (use, &cell->uses)
		if (python_view_is(use))
			return read_view(use->location);
	return (struct python_view){0};
}

void python_view_clear(struct python_view *view)
{
	cleanup_free(&view->dir);
	cleanup_free(&view->torch);
	strvec_clear(&view->all);
	strvec_clear(&view->mounts);
	strvec_clear(&view->pinned);
	strvec_clear(&view->constraints);
	strvec_clear(&view->builds);
	strvec_clear(&view->installed);
	strvec_clear(&view->extras);
}

void python_view_list_sites(const struct cell *cell, bool for_tests, struct strvec *sites)
{
	auto_clear(python_view) struct python_view view = python_view_of(cell);
	if (view.dir)
		strvec_push_owned(sites, path_join(view.dir, "site-packages"));
	if (for_tests)
		strvec_extend(sites, &view.all);
}

bool python_view_is_in(const struct cell *cell)
{
	array_each (use, &cell->uses)
		if (python_view_is(use))
			return true;
	return false;
}

bool python_view_list_needs(const struct cell *cell, struct strvec *requirements)
{
	auto_clear(python_view) struct python_view view = python_view_of(cell);
	if (!view.dir || view.without_dependencies)
		return view.dir != NULL;
	const struct strvec *lists[] = {&cell->wheel.dependencies, &cell->wheel.requires_dist,
					&cell->test_pip};
	for (size_t i = 0; i < COUNT(lists); i++)
		strvec_each (item, lists[i])
			strvec_push_new(requirements, item);
	strvec_sort(requirements);
	return true;
}

void python_view_list_in_root(const struct cell *cell, struct strvec *dirs)
{
	auto_clear(python_view) struct python_view view = python_view_of(cell);
	strvec_each (dir, &view.mounts)
		if (use_folder_is_in_root(dir))
			strvec_push(dirs, dir);
}

bool python_view_constrain(const struct cell *cell, struct strvec *constraints)
{
	auto_clear(python_view) struct python_view view = python_view_of(cell);
	strvec_extend(constraints, &view.constraints);
	return view.dir != NULL;
}

void python_view_drop_wishes(const struct cell *cell, struct strvec *wishes)
{
	auto_clear(python_view) struct python_view view = python_view_of(cell);
	for (size_t i = wishes->count; i-- > 0;) {
		auto_free char *name = requirement_name(wishes->items[i]);
		if (strvec_has(&view.installed, name))
			strvec_remove(wishes, i);
	}
}

void python_view_relax(const struct cell *cell, struct strvec *requirements)
{
	auto_clear(python_view) struct python_view view = python_view_of(cell);
	for (size_t i = 0; view.torch && i < requirements->count; i++) {
		auto_free char *name = requirement_name(requirements->items[i]);
		if (same(name, "torch"))
			replace_text(&requirements->items[i], take_ptr(&name));
	}
}
