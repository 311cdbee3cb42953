/* Allocation that cannot fail, growable arrays, and locals that release themselves. */
#pragma once

#include <stdarg.h>
#include <stddef.h>

#define PRINTF(format_index, first) __attribute__((format(printf, format_index, first)))
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* These abort when memory runs out. xmalloc() zeroes; xstrdup(NULL) is NULL. */
void *xmalloc(size_t size);
void *xrealloc(void *old, size_t size);
char *xstrdup(const char *text);
char *xstrndup(const char *text, size_t length);
char *xasprintf(const char *format, ...) PRINTF(1, 2);
char *xvasprintf(const char *format, va_list args) PRINTF(1, 0);

/* Frees *slot and puts value there, taking it over. */
void replace_text(char **slot, char *value);

/* An array is a struct with `items` and `count`. A push gives a zeroed item, and may move all. */
void *array_grow(void *items, size_t count, size_t item_size);
#define array_push(array)                                                                      \
	((array)->items = array_grow((array)->items, (array)->count, sizeof(*(array)->items)), \
	 &(array)->items[(array)->count++])
#define array_each(item, array)                                    \
	for (__typeof__((array)->items + 0) item = (array)->items; \
	     (item) && (item) < (array)->items + (array)->count; (item)++)

/* Cleanups keep errno. */
void cleanup_free(void *slot);
void cleanup_close(int *fd);
#define auto_free __attribute__((cleanup(cleanup_free)))
/* A descriptor that only holds a lock is never read, which clang would call unused. */
#define auto_close __attribute__((cleanup(cleanup_close), unused))
#define auto_clear(type) __attribute__((cleanup(type##_clear)))

/* Hand a local over to someone else. */
void *take_ptr(void *slot);
int take_fd(int *fd);
