#include "recipe/used.h"

#include <string.h>

#include "recipe/axis.h"
#include "recipe/fill.h"
#include "recipe/inherited.h"
#include "recipe/keys.h"
#include "recipe/objection.h"
#include "recipe/torch.h"
#include "util/file.h"
#include "util/url.h"

struct loading {
	struct cell *user; /* The cell that is being run. */
	/* The recipes from the user's to the one at hand: without links, and for messages. */
	struct strvec chain, chain_shown;
};

static void loading_clear(struct loading *loading)
{
	strvec_clear(&loading->chain);
	strvec_clear(&loading->chain_shown);
}

/* Drops what a used recipe says of its test and its bundle, and of what is the user's to choose. */
static int drop_settings(struct recipe *recipe, struct error *err)
{
	array_each (setting, recipe) {
		if (setting->key != KEY_WHEEL)
			continue;
		fail_usage(err,
			   "a recipe with [wheel] cannot be used, since a wheel is no prefix.\n"
			   "Build it with --wheelhouse DIR, and name it in 'pip' with "
			   "'pip_index = DIR'.");
		return recipe_blame(recipe, setting, err);
	}
	size_t kept = 0;
	array_each (setting, recipe) {
		const char *section = key_section(setting->key);
		if (same(section, "test") || same(section, "bundle") || setting->key == KEY_FROM ||
		    setting->key == KEY_CXX_RUNTIME)
			setting_clear(setting);
		else
			recipe->items[kept++] = *setting;
	}
	recipe->count = kept;
	return 0;
}

/* Python, or an axis of [matrix]. `users` is the user's value, or NULL if it has none. */
static const char *choose_listed(const struct recipe *recipe, const struct axis *axis,
				 const char *users, struct error *err)
{
	if (users)
		return users;
	const struct setting *plain = recipe_find(recipe, axis->key, axis->name, NULL);
	const char *value = NULL;
	array_each (item, axis) {
		if (item->setting != plain)
			continue;
		if (value) {
			fail_usage(err,
				   "it lists several values of '%s', and the cell that uses it has "
				   "none.\nChoose one in the recipe that you run, as in '%s = %s' "
				   "in [%s].",
				   plain->name, plain->name, value, key_section(axis->key));
			recipe_blame(recipe, plain, err);
			return NULL;
		}
		value = item->values.items[0];
	}
	return value;
}

static bool lists_any(const struct axis *axis)
{
	array_each (item, axis)
		if (*item->text)
			return true;
	return false;
}

/* The value of an axis, or "" for none. `compiler` is the user's, as a recipe spells it. */
static const char *choose(const struct recipe *recipe, const struct axis *axis,
			  const struct cell *user, const char *compiler, struct error *err)
{
	switch (axis->key) {
	case KEY_VERSION:
		return recipe->cuda_line ? user->cuda : "";
	case KEY_COMPILER:
		return compiler;
	case KEY_PLATFORM:
		return user->platform->name;
	case KEY_GLIBC:
		return user->glibc;
	case KEY_PYTHON:
		return lists_any(axis) ? choose_listed(recipe, axis, user->python, err) : "";
	default:
		return choose_listed(recipe, axis, strvec_get(&user->axes, axis->name), err);
	}
}

static int start_cell(struct cell *cell, const struct recipe *recipe, const struct cell *user,
		      struct error *err)
{
	if (recipe->cuda_line && !user->cuda)
		return fail_usage(err,
				  "%s is built with CUDA, and the cell that uses it has none.\n"
				  "Add [cuda] with a 'version' to %s.",
				  recipe->path, user->recipe);
	auto_clear(axes) struct axes axes = {0};
	if (axes_read(&axes, recipe, err) < 0)
		return -1;
	auto_free char *compiler =
		xasprintf("%s %s", user->compiler.family, user->compiler.version.text);
	auto_free const char **values = xmalloc(axes.count * sizeof(char *));
	for (size_t i = 0; i < axes.count; i++) {
		values[i] = choose(recipe, &axes.items[i], user, compiler, err);
		if (!values[i])
			return -1;
	}
	axes_start_cell(&axes, values, cell);
	cell->builder = user->builder;
	cell->compiler = user->compiler; /* Which gcc clang goes with depends on the toolkit. */
	cell_name(cell);
	return 0;
}

/* A recipe without device code keeps `arch = none`. A user without any leaves the archs to it. */
static int take_archs(struct cell *cell, const struct cell *user, struct error *err)
{
	if (!cell->archs.count)
		return 0;
	if (user->archs.count) {
		strvec_clear(&cell->archs);
		strvec_extend(&cell->archs, &user->archs);
		cell->archs_listed = user->archs_listed || cell->force_arch;
		return 0;
	}
	for (size_t i = cell->archs.count; i-- > 0;) {
		const char *listed = cell->archs.items[i];
		auto_free char *arch = xstrndup(listed, strcspn(listed, "+"));
		if (!toolkit_has_arch(&cell->toolkit, arch))
			strvec_remove(&cell->archs, i);
	}
	if (cell->archs.count)
		return 0;
	fail_usage(err, "CUDA %s has none of the listed archs; name yours as 'arch' in %s",
		   cell->cuda, user->recipe);
	return cell_blame(cell, KEY_ARCH, NULL, err);
}

static int take_toolkit(struct cell *cell, const struct cell *user, struct error *err)
{
	bool uses_cuda = false;
	array_each (use, &cell->uses)
		if (use->cell && use->cell->cuda)
			uses_cuda = true;
	/* It takes the toolkit to link to what was built with it, even without code for a GPU. */
	if (uses_cuda && !cell->cuda) {
		cell->cuda = xstrdup(user->cuda);
		cell->toolkit = user->toolkit;
		cell->archs_listed = true;
		cell_name(cell);
	}
	if (!cell->cuda)
		return 0;
	strvec_extend(&cell->from, &user->from);
	cell->installed = xstrdup(user->installed);
	cell->installed_dir = xstrdup(user->installed_dir);
	if (take_archs(cell, user, err) < 0)
		return -1;

	const struct strvec no_other_versions = STRVEC_INIT;
	enum key key = KEY_COMPILER;
	auto_free char *objection = cell_objection(cell, &no_other_versions, &key);
	if (!objection)
		return 0;
	fail_usage(err, "%s", objection);
	return cell_blame(cell, key, NULL, err);
}

static void rebase(char **path, const char *dir)
{
	if (!*path || strchr("/~", **path) || url_is_remote(*path) || strstr(*path, "://"))
		return;
	auto_free char *joined = path_join(dir, *path);
	replace_text(path, path_normalize(joined));
}

/* Paths go into the keys of the user's lock, where "../a.tar" of two recipes must not be one. */
static void rebase_paths(struct cell *cell, const char *dir)
{
	array_each (origin, &cell->origins)
		rebase(&origin->shown, dir);
	array_each (use, &cell->uses)
		rebase(&use->shown, dir);
	rebase(&cell->pip_index_shown, dir);
}

static int load_uses(struct loading *loading, struct cell *cell, struct error *err);

static int load_cell(struct loading *loading, const struct use *use, struct cell *cell,
		     struct error *err)
{
	const struct cell *user = loading->user;
	auto_clear(recipe) struct recipe recipe = RECIPE_INIT;
	if (recipe_load(&recipe, use->location, err) < 0 || drop_settings(&recipe, err) < 0 ||
	    start_cell(cell, &recipe, user, err) < 0 || cell_fill(cell, &recipe, err) < 0)
		return -1;
	cell->user = user;
	cell->use_name = xstrdup(use->name);
	replace_text(&cell->cpu, xstrdup(user->cpu));
	auto_free char *dir = path_dir(use->shown);
	rebase_paths(cell, dir);
	if (load_uses(loading, cell, err) < 0)
		return -1;
	return take_toolkit(cell, user, err);
}

static bool is_same_place(const char *path, const char *other)
{
	auto_free char *first = path_absolute(path);
	auto_free char *second = path_absolute(other);
	return same(first, second);
}

static int refuse_namesake(const char *name, const char *first, const char *second,
			   struct error *err)
{
	return fail_usage(err,
			  "[use %s] stands for both %s and %s.\nRecipes that use one another share "
			  "these names; give one of the two another.",
			  name, first, second);
}

static int refuse_cycle(const struct loading *loading, const struct use *use, struct error *err)
{
	auto_free char *chain = strvec_join(&loading->chain_shown, " -> ");
	return fail_usage(err, "the recipes use one another in a cycle: %s -> %s", chain,
			  use->location);
}

/* Sets the use's cell, which is loaded unless another recipe has used it under this name. */
static int load_recipe(struct loading *loading, struct use *use, struct error *err)
{
	if (path_is_dir(use->location)) {
		replace_text(&use->location, path_join(use->location, "recipe.ini"));
		replace_text(&use->shown, path_join(use->shown, "recipe.ini"));
	}
	auto_free char *tidy = path_normalize(use->location);
	if (is_same_place(tidy, use->location))
		replace_text(&use->location, take_ptr(&tidy));
	if (!path_exists(use->location))
		return fail_usage(
			err,
			"there is no recipe %s (a relative path starts from the folder of "
			"the recipe that names it)",
			use->location);
	auto_free char *real = path_absolute(use->location);
	if (strvec_has(&loading->chain, real))
		return refuse_cycle(loading, use, err);
	array_each (known, &loading->user->used) {
		if (!same((*known)->use_name, use->name))
			continue;
		use->cell = *known;
		if (!is_same_place((*known)->recipe, real))
			return refuse_namesake(use->name, (*known)->recipe, use->location, err);
		return 0;
	}
	if (loading->chain.count + loading->user->used.count > USES_MAX)
		return fail_usage(err, "a cell may have %d uses in all", USES_MAX);

	struct cell *cell = xmalloc(sizeof(*cell));
	strvec_push(&loading->chain, real);
	strvec_push(&loading->chain_shown, use->location);
	int result = load_cell(loading, use, cell, err);
	strvec_remove(&loading->chain, loading->chain.count - 1);
	strvec_remove(&loading->chain_shown, loading->chain_shown.count - 1);
	*array_push(&loading->user->used) = cell;
	use->cell = cell;
	return result;
}

static int add_indirect(struct cell *cell, const struct use *indirect, struct error *err)
{
	const struct use *known = uses_find(&cell->uses, indirect->name);
	if (known && !is_same_place(known->location, indirect->location))
		return refuse_namesake(known->name, known->location, indirect->location, err);
	if (known)
		return 0;
	if (cell->uses.count == USES_MAX)
		return fail_usage(err, "a cell may have %d uses in all", USES_MAX);
	struct use *use = uses_get(&cell->uses, indirect->name);
	use->kind = indirect->kind;
	use->location = xstrdup(indirect->location);
	use->shown = xstrdup(indirect->shown);
	use->cell = indirect->cell;
	use->is_hermetic = indirect->is_hermetic;
	return 0;
}

static int load_use(struct loading *loading, struct cell *cell, size_t index, struct error *err)
{
	struct use *use = &cell->uses.items[index];
	if (load_recipe(loading, use, err) < 0)
		return -1;
	const struct cell *used = use->cell;
	use->is_hermetic = cell_is_hermetic(used);
	array_each (indirect, &used->uses)
		if (add_indirect(cell, indirect, err) < 0)
			return -1;
	return inherited_take(cell, used, err);
}

static int load_uses(struct loading *loading, struct cell *cell, struct error *err)
{
	size_t direct = cell->uses.count;
	for (size_t i = 0; i < direct; i++)
		if (cell->uses.items[i].kind == USE_RECIPE && load_use(loading, cell, i, err) < 0)
			return cell_blame(cell, KEY_USE_RECIPE, cell->uses.items[i].name, err);
	uses_sort(&cell->uses);
	return 0;
}

int used_load(struct cell *cell, struct error *err)
{
	if (!cell->uses.count)
		return 0;
	auto_clear(loading) struct loading loading = {.user = cell};
	strvec_push_owned(&loading.chain, path_absolute(cell->recipe));
	strvec_push(&loading.chain_shown, cell->recipe);
	if (load_uses(&loading, cell, err) < 0)
		return -1;
	array_each (used, &cell->used)
		inherited_give_versions(*used, cell);
	return 0;
}

void used_unload(struct cell *cell)
{
	array_each (use, &cell->uses)
		use->cell = NULL;
	cell_clear_used(cell);
}

bool used_names_library(const struct cell *cell, const char *library)
{
	array_each (use, &cell->uses) {
		if (use->cell && requirements_name(&use->cell->libraries, library))
			return true;
	}
	return false;
}
