/*
 * A program's output, with its colours held apart from its text. The text can then be searched and
 * edited, and nothing but a colour from the list below can come out again.
 */
#pragma once

#include <stdbool.h>

#include "util/strbuf.h"

/* A style is one colour, with or without STYLE_BOLD. The colours are in the terminal's order. */
enum style {
	STYLE_NONE,
	STYLE_RED,
	STYLE_GREEN,
	STYLE_YELLOW,
	STYLE_BLUE,
	STYLE_MAGENTA,
	STYLE_CYAN,
	STYLE_BOLD = 8,
};

struct styled {
	struct strbuf text;
	struct strbuf styles; /* One for each byte of the text; or empty, for plain text. */
};

#define STYLED_INIT                      \
	{                                \
		STRBUF_INIT, STRBUF_INIT \
	}

/* Drops colour, cursor and hyperlink sequences from the bytes. A colour ends with its line. */
void styled_parse(struct styled *styled, const char *bytes, size_t length, bool keeps_colours);
void styled_clear(struct styled *styled);
/* Adds a part of the text, made printable, with the markers of console.h for its styles. */
void styled_render(struct strbuf *out, const struct styled *styled, size_t start, size_t end);

/* Replacements in a text, in its order. They must not overlap. */
struct splices {
	struct splice {
		size_t start, end;
		char *text;
	} * items;
	size_t count;
};

void splices_clear(struct splices *splices);
/* Each new text gets the style of the first byte that it replaces. */
void styled_splice(struct styled *styled, const struct splices *splices);
