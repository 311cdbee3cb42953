#include "recipe/cell.h"

#include <string.h>

#include "recipe/value.h"
#include "util/file.h"

const char *const step_names[STEP_COUNT] = {"configure", "build", "install", "test"};
const char *const cxx_runtime_names[] = {"baseline", "static", "full", NULL};

static const enum key step_keys[STEP_COUNT] = {KEY_CONFIGURE, KEY_BUILD, KEY_INSTALL, KEY_TEST};

/* The kernel passes no longer argument or variable to a program. */
enum { VALUE_MAX = 128 * 1000 };

void cell_name(struct cell *cell)
{
	struct strbuf name = STRBUF_INIT;
	if (cell->cuda)
		strbuf_addf(&name, "cuda%s-", cell->toolkit.minor.text);
	strbuf_addf(&name, "%s%s-glibc%s", cell->compiler.family,
		    version_cut(cell->compiler.version.text, 1).text, cell->glibc);
	if (cell->python)
		strbuf_addf(&name, "-py%s", version_cut(cell->python, 2).text);
	strvec_each (axis, &cell->axes) {
		int length = (int)strcspn(axis, "=");
		strbuf_addf(&name, "-%.*s%s", length, axis, axis + length + 1);
	}
	replace_text(&cell->name, strbuf_take(&name));
}

/* Puts in ${cuda}, ${python} and the axes. Any other ${NAME} is left for the shell. */
static char *substituted(const struct cell *cell, const char *value)
{
	struct strbuf text = STRBUF_INIT;
	strbuf_adds(&text, value);
	if (cell->cuda) {
		const char *minor = cell->toolkit.minor.text;
		auto_free char *nodot =
			xasprintf("%s%s", version_cut(minor, 1).text, strchr(minor, '.') + 1);
		strbuf_replace(&text, "${cuda}", minor);
		strbuf_replace(&text, "${cuda_nodot}", nodot);
	}
	if (cell->python)
		strbuf_replace(&text, "${python}", version_cut(cell->python, 2).text);
	strvec_each (axis, &cell->axes) {
		int length = (int)strcspn(axis, "=");
		auto_free char *reference = xasprintf("${%.*s}", length, axis);
		strbuf_replace(&text, reference, axis + length + 1);
	}
	return strbuf_take(&text);
}

static int set_project(struct cell *cell, const char *value, struct error *err)
{
	replace_text(&cell->project, value_single(value));
	return strchr(cell->project, '\n') ? fail_usage(err, "a name has one line") : 0;
}

static int set_source(struct cell *cell, const char *value, const char *dir, struct error *err)
{
	auto_free char *written = value_single(value);
	if (strstr(written, "://"))
		return fail_usage(err, "source must be a folder on this machine, not a URL");
	replace_text(&cell->source, value_path(written, dir));
	if (!path_is_dir(cell->source))
		return fail_usage(
			err,
			"the source %s is not a folder (a relative path starts from the recipe's)",
			cell->source);
	return 0;
}

static int set_from(struct cell *cell, const char *value, const char *dir, struct error *err)
{
	auto_free char *written = value_single(value);
	if (!value_is_path(written))
		return value_sources(&cell->from, value, err);
	cell->installed_dir = value_path(written, dir);
	cell->installed = take_ptr(&written);
	return 0;
}

static int set_languages(struct cell *cell, const char *value, struct error *err)
{
	static const char *const known[] = {"fortran", "c", "c++", "cxx", "cuda", NULL};
	auto_clear(strvec) struct strvec words = STRVEC_INIT;
	ini_list(&words, value, ", \t\n");
	strvec_each (word, &words) {
		int index = value_choice(word, known, err);
		if (index < 0)
			return -1;
		cell->fortran |= index == 0;
	}
	return 0;
}

static int set_cxx_runtime(struct cell *cell, const char *value, struct error *err)
{
	int index = value_choice(value, cxx_runtime_names, err);
	cell->cxx_runtime = index < 0 ? CXX_UNSET : (enum cxx_runtime)index;
	return index < 0 ? -1 : 0;
}

static int set_key(struct cell *cell, enum key key, const char *value, const char *dir,
		   struct error *err)
{
	for (int step = 0; step < STEP_COUNT; step++)
		if (key == step_keys[step])
			cell->scripts[step] = xstrdup(value);
	switch (key) {
	case KEY_NAME:
		return set_project(cell, value, err);
	case KEY_SOURCE:
		return set_source(cell, value, dir, err);
	case KEY_LIBRARIES:
		return value_libraries(&cell->libraries, value, err);
	case KEY_ARCH:
		strvec_clear(&cell->archs);
		return value_archs(&cell->archs, value, err);
	case KEY_FROM:
		return set_from(cell, value, dir, err);
	case KEY_LANGUAGES:
		return set_languages(cell, value, err);
	case KEY_CXX_RUNTIME:
		return set_cxx_runtime(cell, value, err);
	case KEY_TOOLS:
		return value_packages(&cell->tools, value, err);
	case KEY_PACKAGES:
		return value_packages(&cell->packages, value, err);
	case KEY_CACHE:
		return value_yes_no(value, &cell->cache, err);
	default:
		return 0;
	}
}

static int apply(struct cell *cell, const struct recipe *recipe, const struct setting *setting,
		 struct error *err)
{
	auto_free char *value = substituted(cell, setting->value);
	if (strlen(value) > VALUE_MAX) {
		fail_usage(err, "'%s' is longer than the limit of %s; put it in a file",
			   setting->name, text_size(VALUE_MAX).text);
		return recipe_blame(recipe, setting, err);
	}
	if (setting->key == KEY_VARIABLE && setting->glob)
		strvec_set(&cell->variables, setting->name, value);
	else if (setting->key == KEY_VARIABLE)
		strvec_pushf(&cell->variables, "%s=%s", setting->name, value);
	else if (*value && set_key(cell, setting->key, value, recipe->dir, err) < 0)
		return recipe_blame(recipe, setting, err);
	return 0;
}

int cell_fill(struct cell *cell, const struct recipe *recipe, struct error *err)
{
	cell->project = xstrdup(recipe->stem);
	cell->source = xstrdup(recipe->dir);
	cell->cxx_runtime = CXX_UNSET;
	if (cell->cuda)
		strvec_pushf(&cell->archs, "%s+ptx",
			     toolkit_value(&cell->toolkit, "gpus", "default"));

	for (enum key key = 0; key < KEY_VARIABLE; key++) {
		const struct setting *setting = recipe_find(recipe, key, NULL, cell->name);
		if (setting && apply(cell, recipe, setting, err) < 0)
			return -1;
	}
	for (int globbed = 0; globbed < 2; globbed++)
		array_each (setting, recipe)
			if (setting->key == KEY_VARIABLE && !!setting->glob == globbed &&
			    setting_applies(setting, cell->name) &&
			    apply(cell, recipe, setting, err) < 0)
				return -1;

	if (!cell->scripts[STEP_BUILD]) {
		fail_usage(err, "there is no command to build with; add one, such as:\n"
				"  [build]\n  build = make");
		return recipe_blame(recipe, recipe_find(recipe, KEY_BUILD, NULL, cell->name), err);
	}
	return 0;
}

static char *library_objection(const struct cell *cell, const struct library *library)
{
	const struct toolkit *toolkit = &cell->toolkit;
	if (!toolkit_has_library(toolkit, library->name))
		return xasprintf("CUDA %s has no %s, which came with %s; name it under a section "
				 "such as [cuda cuda12.*]",
				 cell->cuda, library->name,
				 toolkit_library_value(toolkit, library->name, "since"));
	const char *glibc = toolkit_library_value(toolkit, library->name, "glibc");
	if (glibc && !library->optional && version_compare(cell->glibc, glibc) < 0)
		return xasprintf("%s of CUDA %s needs glibc %s, not %s", library->name, cell->cuda,
				 glibc, cell->glibc);
	return NULL;
}

char *cell_objection(const struct cell *cell, enum key *key)
{
	if (!cell->cuda)
		return NULL;
	*key = KEY_COMPILER;
	char *why = compiler_objection(&cell->compiler, &cell->toolkit, cell->cuda, cell->glibc);
	auto_clear(libraries) struct libraries libraries = {0};
	toolkit_libraries(&libraries, &cell->toolkit, &cell->libraries);
	for (size_t i = 0; !why && i < libraries.count; i++) {
		*key = KEY_LIBRARIES;
		why = library_objection(cell, &libraries.items[i]);
	}
	return why;
}

void cell_clear(struct cell *cell)
{
	char **texts[] = {&cell->cuda,	  &cell->glibc,	 &cell->python,	   &cell->name,
			  &cell->project, &cell->source, &cell->installed, &cell->installed_dir};
	for (size_t i = 0; i < COUNT(texts); i++)
		cleanup_free(texts[i]);
	struct strvec *lists[] = {&cell->axes,	&cell->from,	 &cell->libraries, &cell->archs,
				  &cell->tools, &cell->packages, &cell->variables};
	for (size_t i = 0; i < COUNT(lists); i++)
		strvec_clear(lists[i]);
	for (int step = 0; step < STEP_COUNT; step++)
		cleanup_free(&cell->scripts[step]);
}

static void record(json_t *json, enum key key, const char *value)
{
	if (!value || !*value)
		return;
	if (!json_object_get(json, key_section(key)))
		json_object_set_new(json, key_section(key), json_object());
	json_set_text(json_object_get(json, key_section(key)), key_name(key), value);
}

static void record_list(json_t *json, enum key key, const struct strvec *items)
{
	auto_free char *value = strvec_join(items, ", ");
	record(json, key, value);
}

json_t *cell_to_json(const struct cell *cell)
{
	json_t *json = json_object();
	record(json, KEY_NAME, cell->project);
	record(json, KEY_VERSION, cell->cuda);
	record_list(json, KEY_LIBRARIES, &cell->libraries);
	record_list(json, KEY_ARCH, &cell->archs);
	record(json, KEY_ARCH, cell->cuda && !cell->archs.count ? "none" : NULL);
	record_list(json, KEY_FROM, &cell->from);
	record(json, KEY_FROM, cell->installed);

	auto_free char *compiler =
		xasprintf("%s %s", cell->compiler.family, cell->compiler.version.text);
	record(json, KEY_COMPILER, compiler);
	record(json, KEY_LANGUAGES, cell->fortran ? "fortran" : NULL);
	record(json, KEY_GLIBC, cell->glibc);
	record(json, KEY_CXX_RUNTIME, cxx_runtime_names[cell->cxx_runtime]);
	record(json, KEY_PYTHON, cell->python);
	record_list(json, KEY_TOOLS, &cell->tools);
	record_list(json, KEY_PACKAGES, &cell->packages);

	for (int step = 0; step < STEP_COUNT; step++)
		record(json, step_keys[step], cell->scripts[step]);
	record(json, KEY_CACHE, cell->cache ? "yes" : NULL);
	if (cell->variables.count)
		json_object_set_new(json, "env", json_texts(&cell->variables));
	if (cell->axes.count)
		json_object_set_new(json, "matrix", json_texts(&cell->axes));
	return json;
}
