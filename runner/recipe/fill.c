#include "recipe/fill.h"

#include <stdlib.h>
#include <string.h>

#include "recipe/env.h"
#include "recipe/keys.h"
#include "recipe/python.h"
#include "recipe/sections.h"
#include "recipe/torch.h"
#include "util/file.h"
#include "util/url.h"

/* Puts in ${cuda}, ${python} and the axes. Any other ${NAME} is left for the shell. */
static char *substituted(const struct cell *cell, const struct setting *setting)
{
	struct strbuf text = STRBUF_INIT;
	strbuf_adds(&text, setting->value);
	if (cell->cuda) {
		const char *minor = cell->toolkit.minor.text;
		auto_free char *nodot =
			xasprintf("%s%s", version_cut(minor, 1).text, strchr(minor, '.') + 1);
		strbuf_replace(&text, "${cuda}", minor);
		strbuf_replace(&text, "${cuda_nodot}", nodot);
	}
	if (cell->python)
		strbuf_replace(&text, "${python}", python_series(cell->python).text);
	/* In a manifest from before 0.4.0, this is a variable of the shell. */
	if (setting->line)
		strbuf_replace(&text, "${platform}", cell->platform->name);
	strvec_each (axis, &cell->axes) {
		int length = (int)strcspn(axis, "=");
		auto_free char *reference = xasprintf("${%.*s}", length, axis);
		strbuf_replace(&text, reference, axis + length + 1);
	}
	/*
	 * Up to 0.3.0 this name was free. So an axis of that name wins, and in a manifest, whose
	 * values have had theirs put in, it is the shell's.
	 */
	if (cell->cuda && setting->line)
		strbuf_replace(&text, "${cuda_major}",
			       version_cut(cell->toolkit.minor.text, 1).text);
	return strbuf_take(&text);
}

static int apply(struct cell *cell, const struct recipe *recipe, const struct setting *setting,
		 struct error *err)
{
	cell_remember_setting(cell, setting);
	auto_free char *value = substituted(cell, setting);
	if (strlen(value) > ENV_VALUE_MAX) {
		fail_usage(err, "'%s' is longer than the limit of %s; put it in a file",
			   setting->name, text_size(ENV_VALUE_MAX).text);
		return recipe_blame(recipe, setting, err);
	}
	if (keys_parse(cell, setting, value, recipe->dir, err) < 0)
		return recipe_blame(recipe, setting, err);
	return 0;
}

/* Applies the keys of which a cell has one setting at most. */
static int fill_single_keys(struct cell *cell, const struct recipe *recipe, struct error *err)
{
	for (enum key key = 0; key < KEY_COUNT; key++) {
		bool has_item = same(key_section(key), "fetch") || same(key_section(key), "use");
		if (key == KEY_VARIABLE || key == KEY_AXIS || has_item)
			continue;
		const struct setting *setting = recipe_find(recipe, key, NULL, cell->name);
		if (setting && apply(cell, recipe, setting, err) < 0)
			return -1;
	}
	return 0;
}

/* The plain [env] comes first, wherever in the file it stands, so that a glob's can override it. */
static int fill_variables(struct cell *cell, const struct recipe *recipe, struct error *err)
{
	array_each (setting, recipe) {
		bool is_plain = setting->key == KEY_VARIABLE && !setting->glob;
		if (is_plain && apply(cell, recipe, setting, err) < 0)
			return -1;
	}
	array_each (setting, recipe) {
		bool overrides = setting->key == KEY_VARIABLE && setting->glob &&
				 setting_applies(setting, cell->name);
		if (overrides && apply(cell, recipe, setting, err) < 0)
			return -1;
	}
	return 0;
}

/* Expands [env] to check its size. The box's own variables, not known yet, can only add to that. */
static int check_variable_sizes(const struct cell *cell, struct error *err)
{
	auto_clear(strvec) struct strvec env = STRVEC_INIT;
	return env_apply(&env, &cell->private.variables, NULL, err);
}

/*
 * 'source' in [project] is parsed as an origin, since a folder with a 'rev' is a git repository to
 * clone. Now that all keys are read, a folder without one becomes the cell's source.
 */
static int settle_source(struct cell *cell, struct error *err)
{
	const struct origin *own = cell->origins.items;
	if (!own || !own->address || own->rev || own->sha256 || url_is_remote(own->address))
		return 0;
	if (path_is_dir(own->address)) {
		replace_text(&cell->source, xstrdup(own->address));
		keys_clear_origins(cell);
	} else if (!path_exists(own->address) && !origin_names_archive(own->address)) {
		return fail_usage(
			err,
			"the source %s is not a folder (a relative path starts from the recipe's)",
			own->address);
	}
	return 0;
}

static int compare_origins(const void *a, const void *b)
{
	const struct origin *first = a, *second = b;
	return strcmp(first->name ? first->name : "", second->name ? second->name : "");
}

/* Whether the setting is in a [SECTION NAME], and is the one that the cell takes for that name. */
static bool is_in_force(const struct recipe *recipe, const struct setting *setting,
			const char *section, const struct cell *cell)
{
	return same(key_section(setting->key), section) &&
	       recipe_find(recipe, setting->key, setting->item, cell->name) == setting;
}

static int fill_origins(struct cell *cell, const struct recipe *recipe, struct error *err)
{
	if (settle_source(cell, err) < 0)
		return recipe_blame(recipe, recipe_find(recipe, KEY_SOURCE, NULL, cell->name), err);
	if (cell->origins.count)
		cleanup_free(&cell->source);
	array_each (setting, recipe) {
		if (is_in_force(recipe, setting, "fetch", cell) &&
		    apply(cell, recipe, setting, err) < 0)
			return -1;
		if (cell->origins.count > ORIGINS_MAX) {
			fail_usage(err, "a cell may fetch %d sources in all", ORIGINS_MAX);
			return recipe_blame(recipe, setting, err);
		}
	}
	if (cell->origins.count)
		qsort(cell->origins.items, cell->origins.count, sizeof(struct origin),
		      compare_origins);
	array_each (origin, &cell->origins) {
		if (origin_finish(origin, err) == 0)
			continue;
		if (origin->name)
			fail_wrap(err, "[fetch %s]", origin->name);
		enum key key = origin->name ? KEY_FETCH_SOURCE : KEY_SOURCE;
		return recipe_blame(recipe, recipe_find(recipe, key, origin->name, cell->name),
				    err);
	}
	return 0;
}

static int fill_uses(struct cell *cell, const struct recipe *recipe, struct error *err)
{
	array_each (setting, recipe) {
		if (is_in_force(recipe, setting, "use", cell) &&
		    apply(cell, recipe, setting, err) < 0)
			return -1;
		if (cell->uses.count > USES_MAX) {
			fail_usage(err, "a cell may have %d uses in all", USES_MAX);
			return recipe_blame(recipe, setting, err);
		}
	}
	uses_sort(&cell->uses);
	return 0;
}

static void add_git_if_needed(struct cell *cell)
{
	if ((cell->git || cell_replaces(cell)) && !requirements_name(&cell->tools, "git")) {
		strvec_push(&cell->tools, "git");
		strvec_sort(&cell->tools);
	}
}

static int check_python(const struct cell *cell, struct error *err)
{
	const char *for_pip = profile_value(profile("python", "oldest"), "python_for_pip");
	const char *for_wheel = profile_value(profile("python", "oldest"), "python_for_wheel");
	if (cell->wheel.dir && version_compare(cell->python, for_wheel) < 0)
		return fail_usage(
			err,
			"[wheel] needs Python %s or newer, since cudabox's scripts for it "
			"do not run on %s.\nFor that Python, name setuptools and wheel in "
			"'packages', and make the wheel in [build].",
			for_wheel, cell->python);
	if ((cell->pip.count || cell->test_pip.count) && version_compare(cell->python, for_pip) < 0)
		return fail_usage(
			err,
			"'pip' needs Python %s or newer, since no pip for %s can report "
			"what it would install.\nFor that Python, name conda-forge's builds "
			"in 'packages' instead.",
			for_pip, cell->python);
	return 0;
}

/* Whether one of [test]'s other keys asks for something, and in `key` which. */
static bool has_test_option(const struct cell *cell, enum key *key)
{
	if (cell->clean)
		*key = KEY_CLEAN;
	else if (cell->test_gpu != GPU_UNUSED)
		*key = KEY_TEST_GPU;
	else if (cell->test_pip.count)
		*key = KEY_TEST_PIP;
	else
		return false;
	return true;
}

/* Checks that the keys go together. On failure, `key` is the one to blame. */
static int check_together(const struct cell *cell, enum key *key, struct error *err)
{
	if (cell->git && !cell->source && !origin_takes_git_keys(&cell->origins.items[0])) {
		*key = KEY_GIT;
		return fail_usage(
			err,
			"'git = yes' needs a checkout or a git URL as the source, not an archive");
	}
	if (!cell->scripts[STEP_TEST] && has_test_option(cell, key))
		return fail_usage(err, "[test] has no 'run' for this to apply to");
	if (!cell->scripts[STEP_BUILD] && !cell->wheel.dir) {
		*key = KEY_BUILD;
		auto_free char *heading = sections_heading_to_set(cell, KEY_BUILD);
		return fail_usage(err,
				  "there is no command to build with; add one, such as:\n"
				  "  [%s]\n  build = make",
				  heading);
	}
	if (cell->python && check_python(cell, err) < 0) {
		*key = KEY_PYTHON;
		return -1;
	}
	return 0;
}

static void set_defaults(struct cell *cell, const struct recipe *recipe)
{
	cell->project = xstrdup(recipe->stem);
	cell->recipe = xstrdup(recipe->path);
	cell->source = xstrdup(recipe->dir);
	cell->cxx_runtime = CXX_UNSET;
	if (cell->cuda)
		strvec_pushf(&cell->archs, "%s+ptx",
			     toolkit_value(&cell->toolkit, "gpus", "default"));
}

int cell_fill(struct cell *cell, const struct recipe *recipe, struct error *err)
{
	set_defaults(cell, recipe);
	if (fill_single_keys(cell, recipe, err) < 0 || fill_variables(cell, recipe, err) < 0)
		return -1;
	cell_hide_credentials(cell);
	if (check_variable_sizes(cell, err) < 0)
		return recipe_blame(recipe, NULL, err);
	if (fill_origins(cell, recipe, err) < 0 || fill_uses(cell, recipe, err) < 0)
		return -1;
	add_git_if_needed(cell);

	enum key key;
	if (check_together(cell, &key, err) < 0)
		return recipe_blame(recipe, recipe_find(recipe, key, NULL, cell->name), err);
	return 0;
}

void cell_clear_used(struct cell *cell)
{
	array_each (used, &cell->used) {
		cell_clear(*used);
		cleanup_free(used);
	}
	cleanup_free(&cell->used.items);
	cell->used.count = 0;
}

void cell_clear(struct cell *cell)
{
	keys_clear(cell);
	/* No key sets the rest. */
	cell_clear_used(cell);
	cleanup_free(&cell->use_name);
	cleanup_free(&cell->name);
	cleanup_free(&cell->recipe);
	cleanup_free(&cell->source);
	strvec_clear(&cell->wheel.requires);
	strvec_clear(&cell->wheel.dependencies);
	array_each (setting, &cell->taken)
		setting_clear(setting);
	cleanup_free(&cell->taken.items);
	cell->taken.count = 0;
}
