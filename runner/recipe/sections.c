#include "recipe/sections.h"

#include <regex.h>
#include <stdio.h>

#include "util/text.h"

/* The ways in which a cure names a key's section, and which groups hold what. */
static const struct form {
	const char *pattern;
	int key, heading, section;
} forms[] = {
	{"'([a-z_]+)( = [^']*)?'( step)?[ \n]in[ \n]\\[(([a-z]+)( [^] ]+)?)]", 1, 4, 5},
	{"  \\[(([a-z]+)( [^] ]+)?)]\n  ([A-Za-z_]+) = ", 4, 1, 2},
};

void sections_remember(struct cell *cell, const struct setting *setting)
{
	auto_free char *name = xasprintf("%s %s", key_section(setting->key), setting->name);
	strvec_set(&cell->globs, name, setting->glob ? setting->glob : "");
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
		const char *glob = strvec_get(&cell->globs, name);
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
