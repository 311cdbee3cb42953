#include "init/presets.h"

#include "config/profile.h"
#include "init/cmake_values.h"
#include "util/file.h"
#include "util/text.h"

enum { FILE_LIMIT = 2 << 20, ANCESTORS_LIMIT = 64, FILES_LIMIT = 64 };
/* What makes one preset better than another. Each outweighs all that follow it. */
enum { FOR_CUDA = 16, NOT_FOR_DEVELOPERS = 8, USUAL = 4, HAS_TOOLCHAIN = 2, RELEASE = 1 };

static bool is_listed(const char *text, const char *list)
{
	auto_free char *lowered = text_lowered(text);
	return profile_matches(profile("reading", "presets"), list, lowered);
}

static bool name_has_word(const char *name, const char *list)
{
	auto_clear(strvec) struct strvec words = STRVEC_INIT;
	strvec_split(&words, name, "-_+. ");
	strvec_each (word, &words)
		if (is_listed(word, list))
			return true;
	return false;
}

static json_t *find_preset(const json_t *all, const char *name)
{
	for (size_t i = 0; i < json_array_size(all); i++)
		if (same(json_get_text(json_array_get(all, i), "name"), name))
			return json_array_get(all, i);
	return NULL;
}

/* Adds what `whole` lacks from a preset and its ancestors. False if one of them is not there. */
static bool inherit(json_t *whole, const json_t *all, const char *name, int *ancestors)
{
	json_t *preset = find_preset(all, name);
	if (!preset || ++*ancestors > ANCESTORS_LIMIT)
		return false;
	json_object_update_missing(json_ensure(whole, "cacheVariables", json_object),
				   json_object_get(preset, "cacheVariables"));
	json_object_update_missing(whole, preset);
	auto_clear(strvec) struct strvec parents = STRVEC_INIT;
	json_get_texts(json_object_get(preset, "inherits"), &parents);
	if (*json_get_text(preset, "inherits"))
		strvec_push(&parents, json_get_text(preset, "inherits"));
	strvec_each (parent, &parents)
		if (!inherit(whole, all, parent, ancestors))
			return false;
	return true;
}

static void list_variables(struct strvec *variables, const json_t *whole)
{
	const char *name;
	json_t *value;
	json_each (json_object_get(whole, "cacheVariables"), name, value) {
		const json_t *plain =
			json_is_object(value) ? json_object_get(value, "value") : value;
		if (json_is_boolean(plain))
			strvec_set(variables, name, json_is_true(plain) ? "ON" : "OFF");
		else if (json_is_string(plain))
			strvec_set(variables, name, json_string_value(plain));
	}
}

/* The path from the project's top that a preset's value names; NULL if it may lie elsewhere. */
static char *path_of(const char *value, const char *name, const char *dir)
{
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	strbuf_adds(&text, value);
	strbuf_replace(&text, "${sourceDir}", ".");
	strbuf_replace(&text, "${presetName}", name);
	if (!text.len || *text.data == '/' || strchr(text.data, '$'))
		return NULL;
	auto_free char *joined = path_join(dir, text.data);
	auto_free char *path = path_normalize(joined);
	return text_after(path, "..") ? NULL : take_ptr(&path);
}

/* A condition of another form than a test of the host's system is taken to fail. */
static bool condition_holds(const json_t *condition)
{
	if (!json_is_object(condition))
		return !json_is_false(condition);
	const char *type = json_get_text(condition, "type");
	if (!same(json_get_text(condition, "lhs"), "${hostSystemName}"))
		return false;
	return same(type, same(json_get_text(condition, "rhs"), "Linux") ? "equals" : "notEquals");
}

static bool works_in_a_box(const json_t *whole, const struct strvec *variables)
{
	if (name_has_word(json_get_text(whole, "name"), "elsewhere") ||
	    is_listed(json_get_text(whole, "generator"), "other_generators") ||
	    !condition_holds(json_object_get(whole, "condition")))
		return false;
	strvec_each (variable, variables)
		if (is_listed(variable, "other_tools"))
			return false;
	return true;
}

static bool is_for_cuda(const char *name, const struct strvec *variables)
{
	strvec_each (variable, variables)
		if (is_listed(variable, "cuda_variables") &&
		    cmake_truth(strchr(variable, '=') + 1) == TRUTH_YES)
			return true;
	return name_has_word(name, "cuda");
}

/* 0 for a preset that is not to be taken. */
static int score(const json_t *whole, const struct strvec *variables, struct tree *tree,
		 const char *dir)
{
	const char *name = json_get_text(whole, "name");
	const char *toolchain = strvec_get(variables, "CMAKE_TOOLCHAIN_FILE");
	if (!toolchain)
		toolchain = json_get_text(whole, "toolchainFile");
	auto_free char *toolchain_path = path_of(toolchain, name, dir);
	bool has_toolchain = toolchain_path && tree_has(tree, toolchain_path);
	if (!works_in_a_box(whole, variables) || (*toolchain && !has_toolchain))
		return 0;

	bool is_for_developers = name_has_word(name, "for_developers");
	int points = is_for_cuda(name, variables) ? FOR_CUDA : 0;
	if (is_listed(name, "usual"))
		points += USUAL;
	if (has_toolchain && !is_for_developers)
		points += HAS_TOOLCHAIN;
	if (!points)
		return 0;
	if (!is_for_developers)
		points += NOT_FOR_DEVELOPERS;
	return name_has_word(name, "usual") ? points + RELEASE : points;
}

/* The configure presets of CMakePresets.json, and of the files that it includes. */
static json_t *read_presets(struct tree *tree, const char *dir)
{
	json_t *all = json_array();
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	strvec_push_owned(&paths, path_join(dir, "CMakePresets.json"));
	for (size_t next = 0; next < paths.count && next < FILES_LIMIT; next++) {
		auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
		if (!tree_read_file(tree, paths.items[next], FILE_LIMIT, &text))
			continue;
		const char *after_mark = text_after(text.data, "\xEF\xBB\xBF");
		auto_json json_t *file = json_loads(after_mark ? after_mark : text.data, 0, NULL);
		json_array_extend(all, json_object_get(file, "configurePresets"));

		auto_free char *own_dir = path_dir(paths.items[next]);
		auto_clear(strvec) struct strvec included = STRVEC_INIT;
		json_get_texts(json_object_get(file, "include"), &included);
		strvec_each (name, &included) {
			auto_free char *path =
				path_of(name, "", text_after(name, "${sourceDir}") ? dir : own_dir);
			if (path)
				strvec_push_new(&paths, path);
		}
	}
	return all;
}

void preset_choose(struct preset *preset, struct tree *tree, const char *dir)
{
	auto_json json_t *all = read_presets(tree, dir);
	int best = 0;
	for (size_t i = 0; i < json_array_size(all); i++) {
		const json_t *own = json_array_get(all, i);
		const char *name = json_get_text(own, "name");
		auto_json json_t *whole = json_object();
		int ancestors = 0;
		if (!*name || json_is_true(json_object_get(own, "hidden")) ||
		    !inherit(whole, all, name, &ancestors))
			continue;
		auto_clear(strvec) struct strvec variables = STRVEC_INIT;
		list_variables(&variables, whole);
		int points = score(whole, &variables, tree, dir);
		if (points <= best)
			continue;
		best = points;
		preset_clear(preset);
		preset->name = xstrdup(name);
		preset->binary_dir = path_of(json_get_text(whole, "binaryDir"), name, dir);
		strvec_extend(&preset->variables, &variables);
	}
}

void preset_clear(struct preset *preset)
{
	cleanup_free(&preset->name);
	cleanup_free(&preset->binary_dir);
	strvec_clear(&preset->variables);
}
