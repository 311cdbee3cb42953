#include "init/cibw_variables.h"

#include "box/places.h"
#include "config/profile.h"
#include "init/shell_text.h"
#include "util/text.h"

#define NAME_CHARACTERS LETTERS DIGITS "_"
#define OPTION "environment"

static bool is_assignment(const char *word)
{
	size_t length = strspn(word, NAME_CHARACTERS);
	return length && word[length] == '=' && !strchr(DIGITS, *word);
}

/* The lines that cibuildwheel would give to a shell for a value. */
static void list_lines(struct strvec *lines, const json_t *value)
{
	cibw_add_texts(lines, value);
	const char *name;
	json_t *member;
	json_each (value, name, member) {
		auto_clear(strvec) struct strvec texts = STRVEC_INIT;
		cibw_add_texts(&texts, member);
		auto_free char *text = strvec_join(&texts, " ");
		strvec_pushf(lines, "%s=\"%s\"", name, text);
	}
}

void cibw_list_assignments(struct strvec *assignments, const struct cibw_cell *cell,
			   const char *option)
{
	auto_json json_t *values = cibw_values(cell->config, option, cell->identifier);
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	size_t i;
	json_t *value;
	json_array_foreach (values, i, value)
		list_lines(&lines, value);
	strvec_each (line, &lines) {
		auto_clear(strvec) struct strvec words = STRVEC_INIT;
		bool is_sound = shell_split_words(&words, line);
		strvec_each (word, &words)
			is_sound = is_sound && is_assignment(word);
		if (is_sound)
			strvec_extend(assignments, &words);
		else
			cibw_lose(cell->config, option, line,
				  "a shell reads this as no NAME=VALUE");
	}
}

/*
 * Spells a value for [env], with the values of the earlier variables put in: a section names each
 * variable once, and cells may share one but not the other. NULL if only a shell can expand it.
 */
static char *with_earlier(const char *value, const struct strvec *earlier)
{
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	for (const char *at = value; *at;) {
		bool is_braced = text_after(at, "${");
		if (*at == '`' || text_after(at, "$("))
			return NULL;
		if (*at != '$' || at[1] == '$') {
			size_t length = *at == '$' ? 2 : 1;
			strbuf_add(&text, at, length);
			at += length;
			continue;
		}
		const char *start = at + (is_braced ? 2 : 1);
		auto_free char *name = xstrndup(start, strspn(start, NAME_CHARACTERS));
		const char *end = start + strlen(name), *known = strvec_get(earlier, name);
		if (is_braced && *end++ != '}')
			return NULL;
		/* What is put in may itself end in a name, which must not run on. */
		if (known && strchr(known, '$') && strspn(end, NAME_CHARACTERS))
			return NULL;
		if (known)
			strbuf_adds(&text, known);
		else
			strbuf_add(&text, at, end - at);
		at = end;
	}
	return strbuf_take(&text);
}

static bool is_variable_of(const char *kind, const char *name)
{
	return profile_matches(profile("cibuildwheel", "variables"), kind, name);
}

/* The value for [env], or NULL. */
static char *recipe_value(const struct cibw_cell *cell, const char *name, const char *word,
			  const struct strvec *earlier)
{
	auto_free char *plain = shell_unquoted(word, "$$");
	auto_free char *placed = cibw_with_box_paths(cell, plain);
	auto_clear(strbuf) struct strbuf value = STRBUF_INIT;
	strbuf_adds(&value, placed);
	strbuf_replace(&value, "$(pwd)", BOX_SOURCE);
	strbuf_replace(&value, "$(nproc)", "${JOBS}");
	if (!is_variable_of("words", name))
		return with_earlier(value.data, earlier);
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	strvec_split(&lines, value.data, "\n");
	auto_free char *line = strvec_join(&lines, " ");
	return with_earlier(line, earlier);
}

/* Why [env] cannot have the variable, or NULL. */
static const char *objection(const char *name, const char *value)
{
	if (!value)
		return "[env] runs no command, and expands only plain names";
	auto_free char *trimmed = text_trimmed(value, strlen(value));
	if (strpbrk(value, "\r\n") || !same(trimmed, value))
		return "[env] would not keep its line breaks or outer spaces";
	if (strstr(value, "${python}") || strstr(value, "${cuda"))
		return "a recipe gives ${python} and ${cuda} a meaning of its own";
	if (is_variable_of("only_extended", name) && !strstr(value, name))
		return "it would hide the box's own folders";
	if (is_variable_of("installers", name))
		return "pip does not run in a box; name an index in 'pip_index' of [host]";
	return NULL;
}

static void carry_variable(const struct cibw_cell *cell, const char *assignment,
			   struct strvec *carried)
{
	auto_free char *name = xstrndup(assignment, strcspn(assignment, "="));
	const char *word = assignment + strlen(name) + 1;
	if (strstr(word, "/usr/local/cuda-"))
		cibw_find_cuda(cell, word);
	auto_free char *value = recipe_value(cell, name, word, carried);
	if (is_variable_of("box", name)) {
		cibw_spare(cell->config, OPTION, assignment, "the box sets it");
	} else if (objection(name, value)) {
		cibw_lose(cell->config, OPTION, assignment, objection(name, value));
	} else if (!is_variable_of("archs", name)) {
		cibw_find_archs(cell, value);
		strvec_set(carried, name, value);
	} else if (!cibw_set_archs(cell, value, same(name, "CUDAARCHS"))) {
		cibw_lose(cell->config, OPTION, assignment, "list the archs in 'arch' of [cuda]");
	}
}

void cibw_carry_environment(const struct cibw_cell *cell)
{
	auto_clear(strvec) struct strvec assignments = STRVEC_INIT;
	auto_clear(strvec) struct strvec carried = STRVEC_INIT;
	cibw_list_assignments(&assignments, cell, OPTION);
	strvec_each (assignment, &assignments)
		carry_variable(cell, assignment, &carried);
	strvec_each (variable, &carried) {
		/* The draft's own options come first, so that the project's overrule them. */
		const char *options = text_after(variable, "CMAKE_ARGS=");
		if (options)
			strvec_set(cell->settings, "env.CMAKE_ARGS+", options);
		else
			strvec_pushf(cell->settings, "env.%s", variable);
	}
}
