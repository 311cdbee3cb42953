#include "util/text.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool same(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

const char *text_after(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);
	return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

bool text_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text);
	return length >= strlen(suffix) && same(text + length - strlen(suffix), suffix);
}

bool text_is_made_of(const char *text, const char *characters)
{
	return *text && !text[strspn(text, characters)];
}

char *text_trimmed(const char *text, size_t length)
{
	struct strbuf trimmed = STRBUF_INIT;
	strbuf_add_trimmed(&trimmed, text, length);
	return strbuf_take(&trimmed);
}

char *text_lowered(const char *text)
{
	char *lowered = xstrdup(text);
	for (char *c = lowered; *c; c++)
		*c = (char)tolower((unsigned char)*c);
	return lowered;
}

size_t text_utf8_length(const char *text, size_t available)
{
	const unsigned char *byte = (const unsigned char *)text;
	if (*byte < 0x80)
		return 1;
	size_t length = 2;
	if (*byte >= 0xf0)
		length = 4;
	else if (*byte >= 0xe0)
		length = 3;
	if (*byte < 0xc2 || *byte > 0xf4 || length > available)
		return 0;
	uint32_t code = *byte & (0xffU >> (length + 1));
	for (size_t i = 1; i < length; i++) {
		if ((byte[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (byte[i] & 0x3f);
	}
	static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
	bool reserved = (code >= 0xd800 && code <= 0xdfff) || code == 0xfffe || code == 0xffff;
	return code < least[length] || code > 0x10ffff || reserved ? 0 : length;
}

/* The length of the colour or cursor sequence at text, or 0. */
static size_t escape_length(const char *text, size_t available)
{
	if (available < 3 || text[0] != '\033' || text[1] != '[')
		return 0;
	size_t end = 2;
	while (end < available && text[end] >= 0x20 && text[end] < 0x40)
		end++;
	return end < available && isalpha((unsigned char)text[end]) ? end + 1 : 0;
}

/* Appends the printable form of the character at text. Returns how many bytes it has used. */
static size_t add_printable(struct strbuf *result, const char *text, size_t available)
{
	unsigned char c = *text;
	if (c == '\r') {
		bool ends_line = available > 1 && text[1] == '\n';
		if (!ends_line)
			strbuf_addc(result, '\n');
		return 1;
	}
	size_t length = text_utf8_length(text, available);
	bool is_control = (c < 0x20 && c != '\n' && c != '\t') || c == 0x7f ||
			  (length == 2 && c == 0xc2 && (unsigned char)text[1] < 0xa0);
	if (!length || is_control) {
		strbuf_addf(result, "\\x%02x", c);
		return 1;
	}
	strbuf_add(result, text, length);
	return length;
}

char *text_printable(const char *text, size_t length)
{
	struct strbuf result = STRBUF_INIT;
	for (size_t at = 0; at < length;) {
		size_t escape = escape_length(text + at, length - at);
		if (escape)
			at += escape;
		else
			at += add_printable(&result, text + at, length - at);
	}
	return strbuf_take(&result);
}

char *text_quoted(const char *word)
{
	if (text_is_made_of(word, LETTERS DIGITS "_-+./:=,@"))
		return xstrdup(word);
	auto_clear(strbuf) struct strbuf inner = STRBUF_INIT;
	strbuf_adds(&inner, word);
	strbuf_replace(&inner, "'", "'\\''");
	return xasprintf("'%s'", inner.data);
}

enum { SPELLING_MAX = 40 };

static size_t smaller(size_t a, size_t b)
{
	return a < b ? a : b;
}

/* Edits between two words, a swap of neighbours counting as one. */
static size_t spelling_distance(const char *a, const char *b)
{
	size_t rows = strnlen(a, SPELLING_MAX), columns = strnlen(b, SPELLING_MAX);
	size_t cost[SPELLING_MAX + 1][SPELLING_MAX + 1] = {{0}};
	for (size_t i = 0; i <= rows; i++) {
		for (size_t j = 0; j <= columns; j++) {
			if (!i || !j) {
				cost[i][j] = i + j;
				continue;
			}
			size_t change = a[i - 1] == b[j - 1] ? 0 : 1;
			cost[i][j] = smaller(smaller(cost[i - 1][j], cost[i][j - 1]) + 1,
					     cost[i - 1][j - 1] + change);
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				cost[i][j] = smaller(cost[i][j], cost[i - 2][j - 2] + 1);
		}
	}
	return cost[rows][columns];
}

const char *text_nearest(const char *word, const struct strvec *choices)
{
	const char *nearest = NULL;
	size_t best = strlen(word) < 5 ? 2 : 3;
	strvec_each (choice, choices) {
		size_t distance = spelling_distance(word, choice);
		if (distance < best) {
			best = distance;
			nearest = choice;
		}
	}
	return nearest;
}

char *text_suggestion(const char *word, const struct strvec *choices)
{
	const char *nearest = text_nearest(word, choices);
	if (nearest)
		return xasprintf(" (did you mean '%s'?)", nearest);
	auto_free char *all = strvec_join(choices, ", ");
	return xasprintf(" (known: %s)", all);
}

struct short_text text_size(uint64_t bytes)
{
	static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
	double amount = (double)bytes;
	size_t unit = 0;
	for (; amount >= 999.5; unit++)
		amount /= 1000;
	int decimals = unit > 0 && amount < 9.95 ? 1 : 0;
	struct short_text result;
	snprintf(result.text, sizeof(result.text), "%.*f %s", decimals, amount, units[unit]);
	return result;
}

struct short_text text_duration(double seconds)
{
	struct short_text result;
	int whole = (int)(seconds + 0.5);
	if (whole < 60)
		snprintf(result.text, sizeof(result.text), "%.1fs", seconds);
	else
		snprintf(result.text, sizeof(result.text), "%dm%02ds", whole / 60, whole % 60);
	return result;
}

const char *text_plural(size_t count)
{
	return count == 1 ? "" : "s";
}

bool version_is_valid(const char *text, int least, int most)
{
	for (int parts = 1; parts <= most; parts++) {
		size_t digits = strspn(text, DIGITS);
		if (!digits || digits > 5 || (digits > 1 && *text == '0'))
			return false;
		text += digits;
		if (*text != '.')
			return !*text && parts >= least;
		text++;
	}
	return false;
}

int version_compare(const char *a, const char *b)
{
	return strverscmp(a, b);
}

bool version_in(const char *version, const char *series)
{
	const char *rest = text_after(version, series);
	return rest && !isdigit((unsigned char)*rest);
}

struct short_text version_cut(const char *version, int parts)
{
	int length = 0;
	for (int dots = 0; version[length]; length++) {
		if (version[length] != '.')
			continue;
		dots++;
		if (dots >= parts)
			break;
	}
	struct short_text result;
	snprintf(result.text, sizeof(result.text), "%.*s", length, version);
	return result;
}
