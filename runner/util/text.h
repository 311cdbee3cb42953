/* Small questions about strings. Returned `char *` values belong to the caller. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "util/strbuf.h"
#include "util/strvec.h"

/* NULL equals only NULL. */
bool same(const char *a, const char *b);
/* What follows the prefix, or NULL if text does not start with it. */
const char *text_after(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/* Whether text is not empty and made of these characters alone. */
bool text_is_made_of(const char *text, const char *characters);
char *text_trimmed(const char *text, size_t length);
char *text_lowered(const char *text);

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* The length of the UTF-8 character at text, or 0 if there is none. */
size_t text_utf8_length(const char *text, size_t available);
/*
 * Valid UTF-8 that cannot steer a terminal or break XML: escape sequences are dropped, and other
 * control characters (but newline and tab) and stray bytes are written as \xNN.
 */
char *text_printable(const char *text, size_t length);
/* The word quoted for a shell, if it needs that. */
char *text_quoted(const char *word);
/* The choice that the word is a likely misspelling of, or NULL. */
const char *text_nearest(const char *word, const struct strvec *choices);
/* " (did you mean 'x'?)" for the nearest choice, else the choices in brackets. */
char *text_suggestion(const char *word, const struct strvec *choices);

/* Returned by value, for use inside a printf() call: text_size(n).text */
struct short_text {
	char text[32];
};
struct short_text text_size(uint64_t bytes);
struct short_text text_duration(double seconds);
const char *text_plural(size_t count);

/* Whether text is numbers joined by dots, between `least` and `most` of them. */
bool version_is_valid(const char *text, int least, int most);
/* Orders versions by their numbers. */
int version_compare(const char *a, const char *b);
/* Whether version is `series` or a release within it: 12.6.3 is in 12.6 and 12, not in 1. */
bool version_in(const char *version, const char *series);
/* The first `parts` numbers of a version. */
struct short_text version_cut(const char *version, int parts);
