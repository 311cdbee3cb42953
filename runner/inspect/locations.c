#include "inspect/locations.h"

#include <stdlib.h>

#include "util/text.h"

enum { PATH_MAX_BYTES = 1000, LINE_DIGITS_MAX = 9 };

/* The number at `text`, if one of `followers` or the text's end comes after it; else 0. */
static long number_before(const char *text, const char *followers)
{
	size_t digits = text && *text >= '0' && *text <= '9' ? strspn(text, DIGITS) : 0;
	if (!digits || digits > LINE_DIGITS_MAX || !strchr(followers, text[digits]))
		return 0;
	return strtol(text, NULL, 10);
}

long location_line_at(const char *end)
{
	if (*end == '(')
		return text_after(end + 1 + strspn(end + 1, DIGITS), "):")
			       ? number_before(end + 1, ")")
			       : 0;
	if (*end == '"')
		return number_before(text_after(end, "\", line "), ",\r\n");
	if (text_after(end, ": line "))
		return number_before(text_after(end, ": line "), ":");
	return *end == ':' ? number_before(end + 1, ":,)] \r\n") : 0;
}

bool location_may_start(const struct location *location, const char *at)
{
	return *at != ' ' && (at == location->earliest || strchr(" '`[(=", at[-1]));
}

/* Times, ports and calls look like locations too, and are far more common. */
static bool ends_in_file_name(const char *earliest, const char *end)
{
	const char *word = end;
	while (word > earliest && word[-1] != ' ')
		word--;
	for (const char *c = word; c + 1 < end; c++)
		if (*c == '/' || (*c == '.' && strchr(LETTERS, c[1])) || text_after(c, "akefile"))
			return true;
	return false;
}

/* `from` is where the line's last location ended, or else its start. */
static bool add(struct locations *locations, struct location location, const char *from)
{
	const char *start = location.end;
	while (start > from && location.end - start < PATH_MAX_BYTES &&
	       (unsigned char)start[-1] >= ' ' && start[-1] != ':' && start[-1] != '"')
		start--;
	if (!ends_in_file_name(start, location.end))
		return false;
	location.earliest = start;
	*array_push(locations) = location;
	return true;
}

/* nvcc ends each step of a template's instantiation with "at line 3 of a.cu". */
static void add_instantiation(struct locations *locations, const char *line, const char *from,
			      const char *end)
{
	static const char lead[] = " at line ";
	const char *found = memmem(from, end - from, lead, strlen(lead));
	const char *number = found ? found + strlen(lead) : NULL;
	const struct location location = {
		.line_start = line, .end = end, .line = number_before(number, " ")};
	const char *path =
		location.line ? text_after(number + strspn(number, DIGITS), " of ") : NULL;
	if (path)
		add(locations, location, path);
}

static bool classify(struct location *location)
{
	const char *end = location->end;
	location->line = location_line_at(end);
	if (location->line)
		location->kind = LOCATION_LINE;
	else if (text_after(end, ":(."))
		location->kind = LOCATION_SECTION;
	else if (text_after(end, ": In ") || text_after(end, ": At "))
		location->kind = LOCATION_BEFORE;
	else if (text_after(end, "\".\n"))
		location->kind = LOCATION_AFTER;
	else
		return false;
	return true;
}

void locations_find(struct locations *locations, const char *text, size_t length)
{
	const char *line = text, *from = text;
	for (const char *at = text; at < text + length; at++) {
		if (*at == '\n') {
			if (*line == ' ')
				add_instantiation(locations, line, from, at);
			line = from = at + 1;
		}
		if (*at != ':' && *at != '(' && *at != '"')
			continue;
		struct location location = {.line_start = line, .end = at};
		if (!classify(&location))
			continue;
		add(locations, location, from);
		from = at + 1;
	}
}

void locations_clear(struct locations *locations)
{
	cleanup_free(&locations->items);
	locations->count = 0;
}
