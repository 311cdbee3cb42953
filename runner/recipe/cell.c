#include "recipe/cell.h"

#include <string.h>

#include "recipe/python.h"
#include "recipe/tokens.h"
#include "util/credential.h"

const char *const step_names[STEP_COUNT] = {
	[STEP_PREFETCH] = "prefetch", [STEP_SOURCES] = "sources", [STEP_CONFIGURE] = "configure",
	[STEP_BUILD] = "build",	      [STEP_INSTALL] = "install", [STEP_WHEEL] = "wheel",
	[STEP_REPAIR] = "repair",     [STEP_IMPORT] = "import",	  [STEP_BUNDLE] = "bundle",
	[STEP_TEST] = "test",	      [STEP_SDIST] = "sdist",
};
const char *const cxx_runtime_names[] = {
	[CXX_BASELINE] = "baseline",
	[CXX_STATIC] = "static",
	[CXX_FULL] = "full",
	[CXX_UNSET] = NULL,
};

char *cell_compiler_part(const struct cell *cell)
{
	return xasprintf("%s%s", cell->compiler.family,
			 version_cut(cell->compiler.version.text, 1).text);
}

static char *variant_with_glibc(const struct cell *cell, const char *glibc)
{
	struct strbuf variant = STRBUF_INIT;
	strbuf_addf(&variant, "glibc%s", glibc);
	if (cell->python)
		strbuf_addf(&variant, "-py%s", python_series(cell->python).text);
	strvec_each (axis, &cell->axes) {
		int length = (int)strcspn(axis, "=");
		strbuf_addf(&variant, "-%.*s%s", length, axis, axis + length + 1);
	}
	if (cell->platform != platform_default())
		strbuf_addf(&variant, "-%s", cell->platform->name);
	return strbuf_take(&variant);
}

char *cell_variant_part(const struct cell *cell)
{
	return variant_with_glibc(cell, cell->glibc);
}

char *cell_name_with_variant(const struct cell *cell, const char *variant)
{
	auto_free char *compiler = cell_compiler_part(cell);
	if (!cell->cuda)
		return xasprintf("%s-%s", compiler, variant);
	return xasprintf("cuda%s-%s-%s", cell->toolkit.minor.text, compiler, variant);
}

char *cell_name_with_glibc(const struct cell *cell, const char *glibc)
{
	auto_free char *variant = variant_with_glibc(cell, glibc);
	return cell_name_with_variant(cell, variant);
}

void cell_name(struct cell *cell)
{
	replace_text(&cell->name, cell_name_with_glibc(cell, cell->glibc));
}

void cell_remember_setting(struct cell *cell, const struct setting *setting)
{
	*array_push(&cell->taken) = setting_copy(setting);
}

const struct setting *cell_setting(const struct cell *cell, enum key key)
{
	const struct setting *last = NULL;
	array_each (setting, &cell->taken)
		if (setting->key == key)
			last = setting;
	return last;
}

int cell_blame(const struct cell *cell, enum key key, const char *item, struct error *err)
{
	int line = 0;
	array_each (setting, &cell->taken)
		if (setting->key == key && same(setting->item, item))
			line = setting->line;
	if (line)
		return fail_wrap(err, "%s:%d", cell->recipe, line);
	return fail_wrap(err, "%s", cell->recipe);
}

void cell_hide_credentials(struct cell *cell)
{
	auto_clear(strvec) struct strvec texts = STRVEC_INIT;
	auto_clear(strvec) struct strvec tokens = STRVEC_INIT;
	strvec_extend(&texts, &cell->private.variables);
	for (int step = 0; step < STEP_COUNT; step++)
		if (cell->private.scripts[step])
			strvec_push(&texts, cell->private.scripts[step]);
	tokens_list(&texts, &tokens);

	for (int step = 0; step < STEP_COUNT; step++) {
		if (!cell->private.scripts[step])
			continue;
		auto_free char *script = tokens_removed(cell->private.scripts[step], &tokens);
		replace_text(&cell->scripts[step], credentials_removed_from_script(script));
	}
	strvec_clear(&cell->variables);
	strvec_each (written, &cell->private.variables) {
		auto_free char *variable = tokens_removed_from_variable(written, &tokens);
		auto_free char *url = credentials_variable_as_url(variable);
		credentials_learn(url);
		strvec_push_owned(&cell->variables, credentials_removed_from_script(url));
	}
}

void cell_list_withheld(const struct cell *cell, struct strvec *withheld)
{
	if (cell->network)
		return;
	for (int step = 0; step < STEP_COUNT; step++)
		if (step != STEP_PREFETCH &&
		    !same(cell->scripts[step], cell->private.scripts[step]))
			strvec_pushf(withheld, "the %s step", step_names[step]);
	/* With a prefetch step, the variables' credentials are most likely meant for it. */
	if (cell->scripts[STEP_PREFETCH])
		return;
	for (size_t i = 0; i < cell->variables.count; i++) {
		const char *variable = cell->variables.items[i];
		if (!same(variable, cell->private.variables.items[i]))
			strvec_pushf(withheld, "$%.*s", (int)strcspn(variable, "="), variable);
	}
}

bool cell_is_cross(const struct cell *cell)
{
	return cell->builder != cell->platform;
}

bool cell_is_hermetic(const struct cell *cell)
{
	array_each (use, &cell->uses)
		if (!use->is_hermetic)
			return false;
	return !cell->network && !cell->build_gpu;
}

bool cell_replaces(const struct cell *cell)
{
	array_each (origin, &cell->origins)
		if (origin->replaces.count)
			return true;
	return false;
}
