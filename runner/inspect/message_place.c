#include "inspect/message_place.h"

#include <regex.h>

#include "config/profile.h"
#include "util/file.h"
#include "util/text.h"

enum { LEAD_BYTES = 1000, PATH_BYTES = 1000, NEAR_BYTES = 40 };

enum lead { LEAD_OF_ANY, LEAD_OF_LINE, LEAD_OF_COLON };

/* Compiled once, since a build may print a path in every line. */
static const regex_t *regex_of(enum lead lead)
{
	static const char *const sections[] = {
		[LEAD_OF_ANY] = "before any place",
		[LEAD_OF_LINE] = "before a place with a line",
		[LEAD_OF_COLON] = "before a place with a colon",
	};
	static regex_t regexes[COUNT(sections)];
	static bool is_compiled[COUNT(sections)];
	if (is_compiled[lead])
		return &regexes[lead];
	auto_clear(strvec) struct strvec patterns = STRVEC_INIT;
	strvec_split(&patterns, profile_value(profile("messages", sections[lead]), "patterns"),
		     "\n");
	auto_free char *any = strvec_join(&patterns, "|");
	if (regcomp(&regexes[lead], any, REG_EXTENDED | REG_NOSUB) != 0)
		bug("a pattern of [%s] does not compile", sections[lead]);
	is_compiled[lead] = true;
	return &regexes[lead];
}

/* Where the text of the line starts, after its indent; or NULL if that is far before `start`. */
static const char *lead_before(const char *text, const char *start)
{
	const char *at = start;
	for (; at > text && at[-1] && !strchr("\r\n", at[-1]); at--)
		if (start - at == LEAD_BYTES)
			return NULL;
	return at + strspn(at, " \t");
}

static bool lead_fits(enum lead kind, const char *lead, const char *start)
{
	const char *from = lead ? lead : start - NEAR_BYTES;
	auto_free char *text = xstrndup(from, start - from);
	return regexec(regex_of(kind), text, 0, NULL, lead ? 0 : REG_NOTBOL) == 0;
}

static bool ends_in_colon(const struct location *location)
{
	const char *end = location->end;
	if (location->kind != LOCATION_LINE)
		return location->kind != LOCATION_AFTER;
	if (*end == '(' || text_after(end, ": line "))
		return true;
	return *end == ':' && end[1 + strspn(end + 1, DIGITS)] == ':';
}

static bool leads_to_location(const char *lead, const char *start, const struct location *location)
{
	return lead == start || lead_fits(LEAD_OF_LINE, lead, start) ||
	       (ends_in_colon(location) && lead_fits(LEAD_OF_COLON, lead, start));
}

bool message_place_is_location(const struct location *location, const char *start)
{
	const char *lead = lead_before(location->line_start, start);
	if (lead > start)
		return false;
	return leads_to_location(lead, start, location) || lead_fits(LEAD_OF_ANY, lead, start);
}

static bool starts_location(const char *lead, const char *start)
{
	/* Indented and with the words before it, as nvcc's "at line 3 of" needs. */
	int before = lead && start - lead < NEAR_BYTES ? start - lead : NEAR_BYTES;
	auto_free char *near = xasprintf(" %.*s\n", before + PATH_BYTES, start - before);
	const char *path = near + 1 + before;
	auto_clear(locations) struct locations locations = {0};
	locations_find(&locations, near, strcspn(near, "\n") + 1);
	array_each (location, &locations) {
		if (path < location->earliest || path >= location->end)
			continue;
		/* Else the path ends at a space, and the location is of a later word. */
		auto_free char *whole = xstrndup(path, location->end - path);
		return leads_to_location(lead, start, location) &&
		       (!strchr(whole, ' ') || path_exists(whole));
	}
	return false;
}

bool message_place_is_at(const char *text, const char *start)
{
	const char *lead = lead_before(text, start);
	if (starts_location(lead, start))
		return true;
	/* A tool may quote an option that it was given. */
	bool is_in_option = start > text && strchr("=,", start[-1]);
	return lead && !is_in_option && lead_fits(LEAD_OF_ANY, lead, start);
}
