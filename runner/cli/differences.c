#include "cli/differences.h"

#include <string.h>

#include "util/console.h"
#include "util/digest.h"
#include "util/strbuf.h"
#include "util/text.h"

enum { SHOWN_PER_SECTION = 100, ONE_LINE = 70 };

/* Hashes are cut short, and further lines are indented. */
static char *shown(const json_t *difference, const char *side)
{
	const char *text = json_get_text(difference, side);
	bool is_hash = strspn(text, "0123456789abcdef") == 64;
	auto_free char *short_form = xasprintf("%.12s%s", text, is_hash ? text + 64 : "");
	auto_free char *printable =
		text_printable(is_hash ? short_form : text, strlen(is_hash ? short_form : text));
	struct strbuf result = STRBUF_INIT;
	strbuf_adds(&result, printable);
	strbuf_replace(&result, "\n", "\n        ");
	return strbuf_take(&result);
}

static void print_one(const json_t *difference, void (*print)(const char *format, ...))
{
	auto_free char *name = shown(difference, "name");
	auto_free char *before = shown(difference, "before");
	auto_free char *after = shown(difference, "after");
	if (json_is_null(json_object_get(difference, "before")))
		print("  " GREEN "+" PLAIN " %s: %s", name, after);
	else if (json_is_null(json_object_get(difference, "after")))
		print("  " RED "-" PLAIN " %s: %s", name, before);
	else if (json_object_get(difference, "where"))
		print("  " YELLOW "~" PLAIN " %s: %s", name, json_get_text(difference, "where"));
	else if (strlen(before) + strlen(after) < ONE_LINE && !strchr(before, '\n') &&
		 !strchr(after, '\n'))
		print("  " YELLOW "~" PLAIN " %s: %s -> %s", name, before, after);
	else
		print("  " YELLOW "~" PLAIN " %s:\n      - %s\n      + %s", name, before, after);
}

void differences_print(const json_t *differences, void (*print)(const char *format, ...))
{
	auto_clear(strvec) struct strvec sections = STRVEC_INIT;
	for (size_t i = 0; i < json_array_size(differences); i++)
		strvec_push_new(&sections,
				json_get_text(json_array_get(differences, i), "section"));
	strvec_each (section, &sections) {
		print(BOLD "%s" PLAIN, section);
		size_t count = 0;
		for (size_t i = 0; i < json_array_size(differences); i++) {
			const json_t *difference = json_array_get(differences, i);
			if (same(json_get_text(difference, "section"), section) &&
			    count++ < SHOWN_PER_SECTION)
				print_one(difference, print);
		}
		if (count > SHOWN_PER_SECTION)
			print("  and %zu more; --json lists all", count - SHOWN_PER_SECTION);
	}
}
