#include "util/styled.h"

#include <stdlib.h>
#include <string.h>

#include "util/console.h"
#include "util/text.h"

#define ESCAPE '\033'
#define HYPERLINK "\033]8;"

/* The parameters of a "select graphic rendition" sequence. */
enum {
	SGR_RESET = 0,
	SGR_BOLD = 1,
	SGR_NOT_BOLD = 22,
	SGR_BLACK = 30,
	SGR_ANY_COLOUR = 38,
	SGR_DEFAULT_COLOUR = 39,
	SGR_ANY_BACKGROUND = 48,
	SGR_BRIGHT_BLACK = 90,
};

static void add_run(struct styled *styled, const char *bytes, size_t length, int style,
		    bool has_styles)
{
	strbuf_add(&styled->text, bytes, length);
	if (!has_styles || !length)
		return;
	strbuf_add(&styled->styles, bytes, length);
	memset(styled->styles.data + styled->styles.len - length, style, length);
}

static int style_after(int style, const char *parameters)
{
	for (char *end;; parameters = end + 1) {
		long code = strtol(parameters, &end, 10);
		if (code >= SGR_BRIGHT_BLACK)
			code -= SGR_BRIGHT_BLACK - SGR_BLACK;
		if (code == SGR_RESET)
			style = STYLE_NONE;
		else if (code == SGR_BOLD)
			style |= STYLE_BOLD;
		else if (code == SGR_NOT_BOLD)
			style &= ~STYLE_BOLD;
		else if (code > SGR_BLACK && code <= SGR_BLACK + STYLE_CYAN)
			style = (style & STYLE_BOLD) | (int)(code - SGR_BLACK);
		else if (code >= SGR_BLACK && code <= SGR_DEFAULT_COLOUR)
			style &= STYLE_BOLD;
		/* The numbers after these two are no codes. */
		if (*end != ';' || code == SGR_ANY_COLOUR || code == SGR_ANY_BACKGROUND)
			return style;
	}
}

/* The length of the sequence to drop at `at`, or 0. */
static size_t sequence_length(const char *at, const char *end)
{
	const char *last = at + 2;
	if (end - at > 2 && at[1] == '[') {
		while (last < end && *last >= ' ' && *last < '@')
			last++;
		return last < end && *last && strchr(LETTERS, *last) ? last + 1 - at : 0;
	}
	if ((size_t)(end - at) < strlen(HYPERLINK) || !text_after(at, HYPERLINK))
		return 0;
	while (last < end && (unsigned char)*last >= ' ')
		last++;
	if (last < end && *last == '\a')
		return last + 1 - at;
	return end - last >= 2 && *last == ESCAPE && last[1] == '\\' ? last + 2 - at : 0;
}

void styled_parse(struct styled *styled, const char *bytes, size_t length, bool keeps_colours)
{
	int style = STYLE_NONE;
	for (const char *at = bytes, *end = bytes + length; at < end;) {
		size_t dropped = *at == ESCAPE ? sequence_length(at, end) : 0;
		if (dropped) {
			if (at[1] == '[' && at[dropped - 1] == 'm')
				style = style_after(style, at + 2);
			at += dropped;
			continue;
		}
		const char *escape = memchr(at + 1, ESCAPE, end - at - 1);
		const char *stop = escape ? escape : end;
		const char *newline = style ? memchr(at, '\n', stop - at) : NULL;
		if (newline)
			stop = newline;
		add_run(styled, at, stop - at, style, keeps_colours);
		if (newline)
			style = STYLE_NONE;
		at = stop;
	}
}

void styled_clear(struct styled *styled)
{
	strbuf_clear(&styled->text);
	strbuf_clear(&styled->styles);
}

static int style_at(const struct styled *styled, size_t at)
{
	return at < styled->styles.len ? styled->styles.data[at] : STYLE_NONE;
}

void styled_render(struct strbuf *out, const struct styled *styled, size_t start, size_t end)
{
	static const char *const markers[STYLE_BOLD] = {"",   RED,     GREEN, YELLOW,
							BLUE, MAGENTA, CYAN,  ""};
	while (start < end) {
		int style = style_at(styled, start);
		size_t stop = styled->styles.len ? start + 1 : end;
		while (stop < end && style_at(styled, stop) == style)
			stop++;
		auto_free char *printable = text_printable(styled->text.data + start, stop - start);
		strbuf_addf(out, "%s%s%s%s", style & STYLE_BOLD ? BOLD : "",
			    markers[style & ~STYLE_BOLD], printable, style ? PLAIN : "");
		start = stop;
	}
}

void splices_clear(struct splices *splices)
{
	array_each (splice, splices)
		cleanup_free(&splice->text);
	cleanup_free(&splices->items);
	splices->count = 0;
}

static void copy_part(struct styled *to, const struct styled *from, size_t start, size_t end)
{
	strbuf_add(&to->text, from->text.data + start, end - start);
	if (from->styles.len)
		strbuf_add(&to->styles, from->styles.data + start, end - start);
}

void styled_splice(struct styled *styled, const struct splices *splices)
{
	if (!splices->count)
		return;
	struct styled result = STYLED_INIT;
	size_t done = 0;
	array_each (splice, splices) {
		copy_part(&result, styled, done, splice->start);
		add_run(&result, splice->text, strlen(splice->text),
			style_at(styled, splice->start), styled->styles.len > 0);
		done = splice->end;
	}
	copy_part(&result, styled, done, styled->text.len);
	styled_clear(styled);
	*styled = result;
}
