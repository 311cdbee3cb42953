/* A list of owned strings. A zeroed one is empty; one with items is a valid argv. */
#pragma once

#include <stdbool.h>

#include "util/memory.h"

struct strvec {
	char **items;
	size_t count;
};

#define STRVEC_INIT     \
	{               \
		NULL, 0 \
	}
/* The loop must not push to the list that it walks. */
#define strvec_each(item, vec)                                                        \
	for (const char *item, *const *item##_at = (const char *const *)(vec)->items; \
	     item##_at && ((item) = *item##_at); item##_at++)

void strvec_clear(struct strvec *vec);
void strvec_push(struct strvec *vec, const char *text);
void strvec_push_owned(struct strvec *vec, char *text);
void strvec_pushf(struct strvec *vec, const char *format, ...) PRINTF(2, 3);
/* Pushes each argument up to a NULL. */
void strvec_pushl(struct strvec *vec, ...) __attribute__((sentinel));
void strvec_push_new(struct strvec *vec, const char *text); /* Unless it is there already. */
void strvec_extend(struct strvec *vec, const struct strvec *more);
/* Pushes the trimmed, non-empty pieces of text between any of the separators. NULL has none. */
void strvec_split(struct strvec *vec, const char *text, const char *separators);
void strvec_remove(struct strvec *vec, size_t index);
void strvec_sort(struct strvec *vec);
bool strvec_has(const struct strvec *vec, const char *text);
/* Whether any item, as a glob whose `*` also matches `/`, fits the text. */
bool strvec_matches(const struct strvec *globs, const char *text);
char *strvec_join(const struct strvec *vec, const char *separator);

/* For lists of NAME=VALUE. Setting keeps the place of a name that is there. */
const char *strvec_get(const struct strvec *vec, const char *name);
void strvec_set(struct strvec *vec, const char *name, const char *value);
