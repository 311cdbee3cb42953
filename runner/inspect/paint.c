#include "inspect/paint.h"

#include "util/text.h"

struct line {
	const char *text; /* A copy, without the line break. */
	char *styles;
	size_t length;
};

struct label {
	const char *text;
	enum style colour;
};

/* They follow "WHERE: ". */
static const struct label severities[] = {
	{"error", STYLE_RED},	    {"fatal error", STYLE_RED},
	{"Error", STYLE_RED},	    {"catastrophic error", STYLE_RED},
	{"ERROR", STYLE_RED},	    {"internal compiler error", STYLE_RED},
	{"warning", STYLE_MAGENTA}, {"Warning", STYLE_MAGENTA},
	{"note", STYLE_CYAN},	    {"remark", STYLE_CYAN},
};

/* They start a line. */
static const struct label openings[] = {
	{"FAILED:", STYLE_RED},	     {"CMake Error", STYLE_RED},  {"CMake Warning", STYLE_YELLOW},
	{"Error:", STYLE_RED},	     {"Fatal Error:", STYLE_RED}, {"Warning:", STYLE_MAGENTA},
	{"nvcc fatal", STYLE_RED},   {"nvcc error", STYLE_RED},	  {"nvcc warning", STYLE_MAGENTA},
	{"ptxas fatal", STYLE_RED},  {"ptxas error", STYLE_RED},  {"ptxas warning", STYLE_MAGENTA},
	{"nvlink fatal", STYLE_RED}, {"nvlink error", STYLE_RED}, {"nvlink warning", STYLE_MAGENTA},
};

static void paint(const struct line *line, const char *start, const char *end, int style)
{
	memset(line->styles + (start - line->text), style, end - start);
}

/* gcc quotes with ‘’ in a UTF-8 locale, and else with ''. */
static void paint_quotes(const struct line *line, const char *from, const char *opening,
			 const char *closing)
{
	for (const char *open; (open = strstr(from, opening));) {
		const char *start = open + strlen(opening), *end = strstr(start, closing);
		if (!end)
			return;
		bool is_apostrophe = *opening == '\'' && strchr(LETTERS, open[-1]);
		if (!is_apostrophe)
			paint(line, start, end, STYLE_BOLD);
		from = is_apostrophe ? start : end + strlen(closing);
	}
}

/* `colon` ends the place that the message is about. */
static void paint_place_and_quotes(const struct line *line, const char *colon)
{
	paint(line, line->text, colon + 1, STYLE_BOLD);
	paint_quotes(line, colon + 1, "‘", "’");
	paint_quotes(line, colon + 1, "'", "'");
}

/* The end of a label such as "error:" or nvcc's "warning #177-D:", or NULL. */
static const char *end_of_label(const char *text, const char *severity)
{
	const char *rest = text_after(text, severity);
	if (rest && text_after(rest, " #"))
		rest += strspn(rest, " #-D" DIGITS);
	return rest && *rest == ':' ? rest + 1 : NULL;
}

/* Returns the message's colour, or STYLE_NONE if the line is no message. */
static enum style paint_message(const struct line *line)
{
	const char *colon = *line->text == ' ' ? NULL : strstr(line->text, ": ");
	if (!colon)
		return STYLE_NONE;
	if (text_after(colon, ": In ") || text_after(colon, ":   "))
		paint_place_and_quotes(line, colon);
	for (size_t i = 0; i < COUNT(severities); i++) {
		const char *end = end_of_label(colon + strlen(": "), severities[i].text);
		if (!end)
			continue;
		int style = STYLE_BOLD | severities[i].colour;
		paint_place_and_quotes(line, colon);
		paint(line, colon + strlen(": "), end, style);
		const char *option = strrchr(end, '[');
		if (option && text_after(option, "[-") && text_ends_with(option, "]"))
			paint(line, option + 1, line->text + line->length - 1, style);
		return severities[i].colour;
	}
	return STYLE_NONE;
}

static enum style paint_opening(const struct line *line)
{
	for (size_t i = 0; i < COUNT(openings); i++) {
		const char *end = text_after(line->text, openings[i].text);
		if (!end)
			continue;
		paint(line, line->text, end, STYLE_BOLD | openings[i].colour);
		return openings[i].colour;
	}
	return STYLE_NONE;
}

static bool has_a_byte_a_column(const char *text, size_t length)
{
	for (size_t i = 0; i < length; i++)
		if (text[i] < ' ' || text[i] > '~')
			return false;
	return true;
}

/* A line such as "  |   ^~~~". What it points at, in the line above, gets the same colour. */
static void paint_caret(const struct line *line, const struct line *above, enum style severity)
{
	const char *caret = strchr(line->text, '^');
	if (!caret || !text_is_made_of(line->text, " \t|^~"))
		return;
	const char *start = caret, *end = caret + strspn(caret, "^~");
	while (start > line->text && start[-1] == '~')
		start--;
	paint(line, start, end, STYLE_BOLD | severity);
	size_t first = start - line->text, last = end - line->text;
	if (above->styles && last <= above->length && has_a_byte_a_column(above->text, last))
		paint(above, above->text + first, above->text + last, STYLE_BOLD | severity);
}

static bool has_colour(const struct line *line)
{
	for (size_t i = 0; i < line->length; i++)
		if (line->styles[i])
			return true;
	return false;
}

static void paint_line(const struct line *line, const struct line *above, enum style *severity)
{
	enum style colour = paint_message(line);
	if (!colour)
		colour = paint_opening(line);
	if (colour)
		*severity = colour;
	else if (*severity)
		paint_caret(line, above, *severity);
}

void paint_messages(struct styled *styled, enum style *severity)
{
	auto_free char *copy = xmalloc(styled->text.len + 1);
	memcpy(copy, styled->text.data, styled->text.len);
	struct line above = {.text = ""};
	for (size_t at = 0; at < styled->styles.len; at += above.length + 1) {
		const struct line line = {copy + at, styled->styles.data + at,
					  strcspn(copy + at, "\n")};
		copy[at + line.length] = '\0';
		if (!has_colour(&line))
			paint_line(&line, &above, severity);
		above = line;
	}
}
