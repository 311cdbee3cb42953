#include "recipe/fix.h"

#include <regex.h>

#include "recipe/keys.h"
#include "util/text.h"

#define EDIT_PATTERN "^(\\[([a-z]+)( ([^] ]+))?] ([A-Za-z0-9_]+)|\\(([a-z]+)\\)) (=|\\+=|-=) (.+)$"
/* The pattern's groups. */
enum { SECTION = 2, ITEM = 4, KEY = 5, COMMAND = 6, OPERATOR = 7, VALUE = 8, GROUPS };

void fix_offer(struct error *err, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	auto_free char *text = xvasprintf(format, args);
	va_end(args);
	auto_free char *all =
		*err->fixes ? xasprintf("%s\nor\n%s", err->fixes, text) : xstrdup(text);
	if (strlen(all) < sizeof(err->fixes))
		memcpy(err->fixes, all, strlen(all) + 1);
}

/* NULL for a group that took no part in the match. */
static char *group(const char *line, regmatch_t match)
{
	return match.rm_so < 0 ? NULL : xstrndup(line + match.rm_so, match.rm_eo - match.rm_so);
}

static bool match_edit(const char *line, regmatch_t match[GROUPS])
{
	regex_t regex;
	if (regcomp(&regex, EDIT_PATTERN, REG_EXTENDED) != 0)
		bug("the pattern of an edit does not compile");
	bool matches = regexec(&regex, line, GROUPS, match, 0) == 0;
	regfree(&regex);
	return matches;
}

static bool parse_edit(struct edit *edit, const char *line)
{
	regmatch_t match[GROUPS];
	if (!match_edit(line, match))
		return false;
	auto_free char *section = group(line, match[SECTION]);
	auto_free char *sign = group(line, match[OPERATOR]);
	edit->value = group(line, match[VALUE]);
	if (!section) {
		edit->kind = EDIT_ADD_TO_COMMAND;
		edit->name = group(line, match[COMMAND]);
		return same(sign, "+=");
	}

	edit->kind = EDIT_SET;
	if (same(sign, "+="))
		edit->kind = EDIT_ADD;
	if (same(sign, "-="))
		edit->kind = EDIT_REMOVE;
	edit->name = group(line, match[KEY]);
	edit->item = group(line, match[ITEM]);
	if (same(section, "use") || same(section, "fetch") != (edit->item != NULL))
		return false;
	edit->key = KEY_VARIABLE;
	return same(section, "env") || key_find(section, edit->name, &edit->key);
}

static void fix_clear(struct fix *fix)
{
	array_each (edit, fix) {
		cleanup_free(&edit->name);
		cleanup_free(&edit->item);
		cleanup_free(&edit->value);
	}
	cleanup_free(&fix->items);
	cleanup_free(&fix->text);
	fix->count = 0;
}

static bool add_fix(struct fixes *fixes, const struct strvec *lines)
{
	if (!lines->count)
		return true;
	auto_clear(fix) struct fix fix = {.text = strvec_join(lines, "\n")};
	strvec_each (line, lines)
		if (!parse_edit(array_push(&fix), line))
			return false;
	*array_push(fixes) = fix;
	fix = (struct fix){0};
	return true;
}

bool fixes_parse(struct fixes *fixes, const char *text)
{
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	auto_clear(strvec) struct strvec edits = STRVEC_INIT;
	strvec_split(&lines, text, "\n");
	strvec_push(&lines, "or");
	bool is_all_understood = true;
	strvec_each (line, &lines) {
		if (!same(line, "or")) {
			strvec_push(&edits, line);
			continue;
		}
		if (!add_fix(fixes, &edits))
			is_all_understood = false;
		strvec_clear(&edits);
	}
	return is_all_understood;
}

void fixes_clear(struct fixes *fixes)
{
	array_each (fix, fixes)
		fix_clear(fix);
	cleanup_free(&fixes->items);
	fixes->count = 0;
}
