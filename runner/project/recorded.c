#include "project/recorded.h"

#include "record/manifest.h"

int recorded_read(struct recorded *recorded, const json_t *manifest, const char *path,
		  const struct settings *settings, struct error *err)
{
	auto_clear(recipe) struct recipe recipe = RECIPE_INIT;
	if (recipe_from_json(&recipe, path, manifest_recipe(manifest), err) < 0 ||
	    matrix_expand(&recorded->matrix, &recipe, err) < 0)
		return -1;
	if (lock_from_json(&recorded->lock, manifest_pins(manifest), err) < 0)
		return fail_wrap(err, "%s is damaged", path);

	struct cell *cell = recorded->matrix.items;
	cell->platform = manifest_platform(manifest);
	cell->builder = manifest_builder(manifest);
	cell_name(cell);
	cell->recorded_format = (int)json_integer_value(json_object_get(manifest, "format"));
	const json_t *wheel = json_object_get(manifest, "wheel");
	json_decref(cell->patches);
	cell->patches = json_deep_copy(manifest_patches(manifest));
	json_get_texts(json_object_get(wheel, "requires"), &cell->wheel.requires);
	json_get_texts(json_object_get(wheel, "dependencies"), &cell->wheel.dependencies);
	if (manifest_read_uses(manifest, cell, err) < 0)
		return fail_wrap(err, "%s is damaged", path);
	if (manifest_is_format_1(manifest))
		lock_rekey_prefetch(&recorded->lock, cell);
	recorded->settings = *settings;
	recorded->settings.isolation = same(json_get_text(manifest, "isolation"), "paths")
					       ? ISOLATION_PATHS
					       : ISOLATION_NAMESPACES;
	if (recorded->matrix.count != 1 ||
	    !box_init(&recorded->box, cell, &recorded->lock, &recorded->settings))
		return fail_usage(err, "%s is damaged: its pins are not those of its recipe", path);
	return 0;
}

void recorded_clear(struct recorded *recorded)
{
	lock_clear(&recorded->lock);
	matrix_clear(&recorded->matrix);
}
