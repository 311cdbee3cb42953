#include "recipe/sections.h"

#include <regex.h>
#include <stdio.h>

#include "recipe/scope.h"
#include "util/text.h"

/* The ways in which a cure names a key's section, and which groups hold what. */
static const struct form {
	const char *pattern;
	int key, value, heading, section;
} forms[] = {
	{"'([a-z_]+)( = [^']*)?'( step)?[ \n]in[ \n]\\[(([a-z]+)( [^] ]+)?)]", 1, 2, 4, 5},
	{"  \\[(([a-z]+)( [^] ]+)?)]\n  ([A-Za-z_]+)( = )", 4, 5, 1, 2},
};

void sections_remember(struct cell *cell, const struct setting *setting)
{
	auto_free char *name = xasprintf("%s %s", key_section(setting->key), setting->name);
	strvec_set(&cell->globs, name, setting->glob ? setting->glob : "");
	if (setting->key == KEY_LIBRARIES || setting->key == KEY_TOOLS ||
	    setting->key == KEY_PACKAGES || setting->key == KEY_PIP)
		strvec_set(&cell->written, name, setting->value);
}

static const char *remembered(const struct strvec *pairs, enum key key)
{
	auto_free char *name = xasprintf("%s %s", key_section(key), key_name(key));
	const char *value = strvec_get(pairs, name);
	return value ? value : "";
}

const char *sections_glob(const struct cell *cell, enum key key)
{
	return remembered(&cell->globs, key);
}

const char *sections_written(const struct cell *cell, enum key key)
{
	return remembered(&cell->written, key);
}

/* For a new value of "SECTION KEY" that other cells must not get; else NULL. */
static char *glob_apart(const struct cell *cell, const char *name)
{
	if (same(name, "cuda version") && scope_is_shared(cell, KEY_VERSION))
		return scope_glob(cell, KEY_VERSION, false);
	if (same(name, "host compiler") && scope_is_shared(cell, KEY_COMPILER))
		return scope_glob(cell, KEY_COMPILER, false);
	return NULL;
}

static char *group(const char *text, regmatch_t match)
{
	return xstrndup(text + match.rm_so, match.rm_eo - match.rm_so);
}

static char *named_in_form(const char *text, const struct form *form, const struct cell *cell)
{
	regex_t regex;
	regmatch_t match[7];
	if (regcomp(&regex, form->pattern, REG_EXTENDED) != 0)
		bug("the pattern of a section does not compile");
	struct strbuf named = STRBUF_INIT;
	while (regexec(&regex, text, COUNT(match), match, 0) == 0) {
		auto_free char *section = group(text, match[form->section]);
		auto_free char *key = group(text, match[form->key]);
		auto_free char *name = xasprintf("%s %s", section, key);
		bool has_value = match[form->value].rm_so >= 0;
		auto_free char *apart = has_value ? glob_apart(cell, name) : NULL;
		const char *glob = apart ? apart : strvec_get(&cell->globs, name);
		const regmatch_t heading = match[form->heading];
		if (glob && *glob)
			strbuf_addf(&named, "%.*s%s %s", (int)heading.rm_so, text, section, glob);
		else
			strbuf_add(&named, text, heading.rm_eo);
		text += heading.rm_eo;
	}
	regfree(&regex);
	strbuf_adds(&named, text);
	return strbuf_take(&named);
}

char *sections_named(const char *text, const struct cell *cell)
{
	char *named = xstrdup(text);
	for (size_t i = 0; i < COUNT(forms); i++)
		replace_text(&named, named_in_form(named, &forms[i], cell));
	return named;
}

void sections_name_in_error(struct error *err, const struct cell *cell)
{
	auto_free char *named = sections_named(err->message, cell);
	snprintf(err->message, sizeof(err->message), "%s", named);
}
