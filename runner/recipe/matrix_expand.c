/* matrix_expand(): multiplies a recipe's axes into cells, and refuses what ends in no cell. */
#include "recipe/matrix.h"
#include "recipe/target.h"

#include <string.h>

#include "config/inifile.h"
#include "recipe/axis.h"
#include "recipe/fill.h"
#include "recipe/objection.h"
#include "recipe/scope.h"
#include "recipe/value.h"

/* The most combinations to look at, kept or left out. This bounds the time that a refusal takes. */
enum { COMBINATIONS_MAX = 10 * MATRIX_MAX_CELLS };

struct expansion {
	const struct recipe *recipe;
	struct matrix *matrix;
	struct axes axes;
	const char **values; /* The combination at hand: for each axis, a value and its item. */
	struct axis_item **chosen;
	size_t combinations;
	json_t *names;		  /* Cell name -> the values that made it. */
	json_t *replaced;	  /* The names that a glob section has led to. */
	struct strvec candidates; /* Every name that a glob could have been meant for. */
	struct strvec archs_used;
	char *for_another_host; /* Why a cell was left out for that reason, or NULL. */
	struct strvec versions; /* Of CUDA. */
};

static void globs_of(struct strvec *globs, const struct setting *setting)
{
	ini_list(globs, setting ? setting->value : NULL, ", \t\n");
}

static bool is_listed(const struct recipe *recipe, enum key key, const char *name)
{
	auto_clear(strvec) struct strvec globs = STRVEC_INIT;
	globs_of(&globs, recipe_find(recipe, key, NULL, name));
	strvec_each (glob, &globs)
		if (glob_fits_cell(glob, name))
			return true;
	return false;
}

static void leave_out(struct expansion *expansion, const struct cell *cell, const char *why,
		      const struct setting *culprit)
{
	*array_push(&expansion->matrix->left_out) =
		(struct left_out_cell){.name = xstrdup(cell->name), .reason = xstrdup(why)};
	for (size_t i = 0; i < expansion->axes.count; i++) {
		struct axis_item *item = expansion->chosen[i];
		if (!item->objection) {
			item->objection = xstrdup(why);
			item->objection_at = culprit;
		}
	}
}

static void mark_used(struct expansion *expansion)
{
	for (size_t i = 0; i < expansion->axes.count; i++)
		expansion->chosen[i]->used = true;
}

static char *without_ptx(const char *arch)
{
	return xstrndup(arch, strcspn(arch, "+"));
}

/* Drops Jetson's archs from an x86 cell. At least one arch must remain. */
static int narrow_to_platform(const struct recipe *recipe, struct cell *cell, struct error *err)
{
	const struct setting *setting = recipe_find(recipe, KEY_ARCH, NULL, cell->name);
	/* A manifest's cell stays as it was built. */
	if (!setting || !setting->line)
		return 0;
	for (size_t i = cell->archs.count; i-- > 0;) {
		if (target_has_arch(cell->platform, cell->archs.items[i]))
			continue;
		if (cell->archs.count == 1) {
			target_refuse_arch(cell->archs.items[i], err);
			return recipe_blame(recipe, setting, err);
		}
		strvec_remove(&cell->archs, i);
	}
	return target_check_archs(cell, err) < 0 ? recipe_blame(recipe, setting, err) : 0;
}

/* Drops the archs that the cell's toolkit lacks. At least one must remain. */
static int narrow_archs(struct expansion *expansion, struct cell *cell, struct error *err)
{
	if (!cell->cuda || !cell->archs.count)
		return 0;
	for (size_t i = cell->archs.count; i-- > 0;) {
		auto_free char *arch = without_ptx(cell->archs.items[i]);
		if (toolkit_has_arch(&cell->toolkit, arch))
			strvec_push_new(&expansion->archs_used, cell->archs.items[i]);
		else
			strvec_remove(&cell->archs, i);
	}
	if (cell->archs.count)
		return 0;
	auto_clear(strvec) struct strvec known = STRVEC_INIT;
	toolkit_list(&known, &cell->toolkit, "gpus", "archs");
	auto_free char *list = strvec_join(&known, ", ");
	fail_usage(err, "CUDA %s has none of the listed archs (it has %s)", cell->cuda, list);
	return recipe_blame(expansion->recipe,
			    recipe_find(expansion->recipe, KEY_ARCH, NULL, cell->name), err);
}

/*
 * Two cells may not have one name. But a glob section can turn two combinations into the very same
 * cell, which is no mistake: the second time, `is_repeat` is set.
 */
static int claim_name(struct expansion *expansion, const struct cell *cell, bool *is_repeat,
		      struct error *err)
{
	auto_clear(strbuf) struct strbuf values = STRBUF_INIT;
	bool replaced = false;
	for (size_t i = 0; i < expansion->axes.count; i++) {
		const char *value = expansion->values[i];
		const struct setting *setting = expansion->chosen[i]->setting;
		strbuf_addf(&values, "%s%s", values.len && *value ? ", " : "", value);
		if (setting && setting->glob)
			replaced = true;
	}
	if (replaced)
		json_object_set_new(expansion->replaced, cell->name, json_true());
	const char *earlier = json_get_text(expansion->names, cell->name);
	if (!*earlier) {
		json_set_text(expansion->names, cell->name, values.data);
		return 0;
	}
	if (json_object_get(expansion->replaced, cell->name) && same(earlier, values.data)) {
		*is_repeat = true;
		return 0;
	}
	return fail_usage(err, "%s: two cells would be named %s (%s; and %s); list only one",
			  expansion->recipe->path, cell->name, earlier, values.data);
}

static int add_cell(struct expansion *expansion, struct error *err)
{
	const struct recipe *recipe = expansion->recipe;
	auto_clear(cell) struct cell cell = {0};
	axes_start_cell(&expansion->axes, expansion->values, &cell);
	strvec_push(&expansion->candidates, cell.name);
	if (is_listed(recipe, KEY_EXCLUDE, cell.name)) {
		leave_out(expansion, &cell, "excluded by the recipe", NULL);
		mark_used(expansion);
		return 0;
	}
	if (cell_fill(&cell, recipe, err) < 0)
		return -1;
	/* cell_fill() misses a setting that has renamed the cell out of its own glob. */
	for (size_t i = 0; i < expansion->axes.count; i++)
		if (expansion->chosen[i]->setting)
			cell_remember_setting(&cell, expansion->chosen[i]->setting);
	enum key key = KEY_COMPILER;
	auto_free char *why = cell_objection(&cell, &expansion->versions, &key);
	if (why) {
		leave_out(expansion, &cell, why, recipe_find(recipe, key, NULL, cell.name));
		/* That another host must build it is no mistake in the recipe. */
		if (key == KEY_PLATFORM) {
			mark_used(expansion);
			replace_text(&expansion->for_another_host, xstrdup(why));
		}
		return 0;
	}
	mark_used(expansion);
	bool is_repeat = false;
	if (claim_name(expansion, &cell, &is_repeat, err) < 0)
		return -1;
	if (is_repeat)
		return 0;
	if (narrow_archs(expansion, &cell, err) < 0 || narrow_to_platform(recipe, &cell, err) < 0)
		return -1;
	cell.may_fail = is_listed(recipe, KEY_MAY_FAIL, cell.name);
	*array_push(expansion->matrix) = cell;
	cell = (struct cell){0};
	return 0;
}

/* The setting under a glob that replaces an axis's value in the combination at hand, or NULL. */
static const struct setting *replacement(struct expansion *expansion, const struct axis *axis)
{
	bool has_globs = false;
	array_each (item, axis)
		if (item->setting && item->setting->glob)
			has_globs = true;
	if (!has_globs)
		return NULL;
	auto_clear(cell) struct cell cell = {0};
	axes_start_cell(&expansion->axes, expansion->values, &cell);
	strvec_push(&expansion->candidates, cell.name);
	const struct setting *setting =
		recipe_find(expansion->recipe, axis->key, axis->name, cell.name);
	return setting && setting->glob ? setting : NULL;
}

static int finish_combination(struct expansion *expansion, struct error *err)
{
	if (add_cell(expansion, err) < 0)
		return -1;
	expansion->combinations++;
	if (expansion->combinations > COMBINATIONS_MAX ||
	    expansion->matrix->count > MATRIX_MAX_CELLS)
		return fail_usage(err, "%s: the lists multiply past the limit of %d cells",
				  expansion->recipe->path, MATRIX_MAX_CELLS);
	return 0;
}

enum pass { PASS_PLAIN, PASS_GLOBS };

/*
 * Tries each value of one axis, and for each goes on to the next axis. The axes are gone over
 * twice: the plain sections' values give the cell a name, and then each section whose glob fits
 * that name puts its own values in their place.
 */
static int combine(struct expansion *expansion, enum pass pass, size_t index, struct error *err)
{
	if (index == expansion->axes.count && pass == PASS_PLAIN)
		return combine(expansion, PASS_GLOBS, 0, err);
	if (index == expansion->axes.count)
		return finish_combination(expansion, err);

	struct axis *axis = &expansion->axes.items[index];
	const char *old_value = expansion->values[index];
	struct axis_item *old_item = expansion->chosen[index];
	const struct setting *setting;
	if (pass == PASS_PLAIN) {
		setting = recipe_find(expansion->recipe, axis->key, axis->name, NULL);
	} else {
		setting = replacement(expansion, axis);
		if (!setting)
			return combine(expansion, pass, index + 1, err);
		old_item->used = true;
	}

	array_each (item, axis) {
		if (item->setting != setting)
			continue;
		strvec_each (value, &item->values) {
			expansion->values[index] = value;
			expansion->chosen[index] = item;
			if (combine(expansion, pass, index + 1, err) < 0)
				return -1;
		}
	}
	expansion->values[index] = old_value;
	expansion->chosen[index] = old_item;
	return 0;
}

static int check_items(const struct expansion *expansion, struct error *err)
{
	array_each (axis, &expansion->axes) {
		array_each (item, axis) {
			if (item->used || !item->objection)
				continue;
			if (expansion->matrix->count)
				fail_usage(err, "'%s' ends in no cell: %s", item->text,
					   item->objection);
			else
				fail_usage(err, "%s", item->objection);
			return recipe_blame(expansion->recipe,
					    item->objection_at ? item->objection_at : item->setting,
					    err);
		}
	}
	if (!expansion->matrix->count && expansion->for_another_host)
		return fail_usage(err, "%s: %s", expansion->recipe->path,
				  expansion->for_another_host);
	if (!expansion->matrix->count)
		return fail_usage(err, "%s: every cell is excluded", expansion->recipe->path);
	return 0;
}

static int check_globs(const struct expansion *expansion, const struct setting *setting,
		       struct error *err)
{
	auto_clear(strvec) struct strvec globs = STRVEC_INIT;
	if (setting->glob)
		strvec_push(&globs, setting->glob);
	if (setting->key == KEY_EXCLUDE || setting->key == KEY_MAY_FAIL)
		globs_of(&globs, setting);
	strvec_each (glob, &globs) {
		bool fits = false;
		strvec_each (name, &expansion->candidates)
			fits = fits || glob_fits_cell(glob, name);
		if (!fits)
			return matrix_refuse_glob(expansion->matrix, glob, err);
	}
	return 0;
}

static int refuse_arch(const char *listed, struct error *err)
{
	auto_free char *arch = without_ptx(listed);
	auto_free char *range = toolkit_arch_range(arch);
	if (!range)
		return fail_usage(err, "no CUDA version has the arch %s", arch);
	return fail_usage(err, "the arch %s fits no cell: CUDA %s has it", arch, range);
}

/* Whether one of the setting's cells could have the arch, even if a later section replaces it. */
static bool arch_fits_a_cell(const struct matrix *matrix, const struct setting *setting,
			     const char *listed)
{
	auto_free char *arch = without_ptx(listed);
	array_each (cell, matrix)
		if (cell->cuda && setting_applies(setting, cell->name) &&
		    toolkit_has_arch(&cell->toolkit, arch))
			return true;
	return false;
}

static bool arch_fits_a_platform(const struct matrix *matrix, const struct setting *setting,
				 const char *arch)
{
	array_each (cell, matrix)
		if (setting_applies(setting, cell->name) && target_has_arch(cell->platform, arch))
			return true;
	return false;
}

static int check_archs(const struct expansion *expansion, const struct setting *setting,
		       struct error *err)
{
	bool in_force = false;
	array_each (cell, expansion->matrix)
		in_force = in_force ||
			   recipe_find(expansion->recipe, KEY_ARCH, NULL, cell->name) == setting;
	auto_clear(strvec) struct strvec archs = STRVEC_INIT;
	/* A value that names an axis differs by cell, and each cell has checked its own. */
	if (!in_force || strchr(setting->value, '$'))
		return 0;
	struct error ignored = ERROR_INIT;
	if (value_archs(&archs, setting->value, &ignored) < 0)
		return 0;
	strvec_each (arch, &archs)
		if (!strvec_has(&expansion->archs_used, arch) &&
		    !arch_fits_a_cell(expansion->matrix, setting, arch))
			return refuse_arch(arch, err);
	strvec_each (arch, &archs)
		if (setting->line && !arch_fits_a_platform(expansion->matrix, setting, arch))
			return target_refuse_arch(arch, err);
	return 0;
}

static int expand(struct expansion *expansion, struct error *err)
{
	if (axes_read(&expansion->axes, expansion->recipe, err) < 0)
		return -1;
	array_each (axis, &expansion->axes)
		if (axis->key == KEY_VERSION)
			array_each (item, axis)
				strvec_extend(&expansion->versions, &item->values);
	expansion->values = xmalloc(expansion->axes.count * sizeof(char *));
	expansion->chosen = xmalloc(expansion->axes.count * sizeof(void *));
	if (combine(expansion, PASS_PLAIN, 0, err) < 0 || check_items(expansion, err) < 0)
		return -1;
	array_each (setting, expansion->recipe) {
		if (check_globs(expansion, setting, err) < 0)
			return recipe_blame(expansion->recipe, setting, err);
		if (setting->key == KEY_ARCH && check_archs(expansion, setting, err) < 0)
			return recipe_blame(expansion->recipe, setting, err);
	}
	return 0;
}

int matrix_expand(struct matrix *matrix, const struct recipe *recipe, struct error *err)
{
	struct expansion expansion = {.recipe = recipe,
				      .matrix = matrix,
				      .names = json_object(),
				      .replaced = json_object()};
	int result = expand(&expansion, err);
	if (result == 0)
		scope_find(matrix->items, matrix->count);
	axes_clear(&expansion.axes);
	cleanup_free(&expansion.values);
	cleanup_free(&expansion.chosen);
	json_decref(expansion.names);
	json_decref(expansion.replaced);
	strvec_clear(&expansion.candidates);
	strvec_clear(&expansion.archs_used);
	strvec_clear(&expansion.versions);
	cleanup_free(&expansion.for_another_host);
	return result;
}
