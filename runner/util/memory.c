#include "util/memory.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *checked(void *memory)
{
	if (!memory) {
		fputs("cudabox: out of memory\n", stderr);
		abort();
	}
	return memory;
}

void *xmalloc(size_t size)
{
	return checked(calloc(1, size ? size : 1));
}

void *xrealloc(void *old, size_t size)
{
	return checked(realloc(old, size ? size : 1));
}

char *xstrdup(const char *text)
{
	return text ? checked(strdup(text)) : NULL;
}

char *xstrndup(const char *text, size_t length)
{
	return checked(strndup(text, length));
}

char *xvasprintf(const char *format, va_list args)
{
	char *text = NULL;
	return checked(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
	va_list args;
	va_start(args, format);
	char *text = xvasprintf(format, args);
	va_end(args);
	return text;
}

void replace_text(char **slot, char *value)
{
	free(*slot);
	*slot = value;
}

void *array_grow(void *items, size_t count, size_t item_size)
{
	/* The capacity is the next power of two, so it needs no field of its own. */
	if ((count & (count - 1)) == 0)
		items = xrealloc(items, (count ? 2 * count : 1) * item_size);
	memset((char *)items + count * item_size, 0, item_size);
	return items;
}

void cleanup_free(void *slot)
{
	int saved = errno;
	free(take_ptr(slot));
	errno = saved;
}

void cleanup_close(int *fd)
{
	int saved = errno;
	if (*fd >= 0)
		close(take_fd(fd));
	errno = saved;
}

void *take_ptr(void *slot)
{
	void *pointer;
	memcpy(&pointer, slot, sizeof(pointer));
	memset(slot, 0, sizeof(pointer));
	return pointer;
}

int take_fd(int *fd)
{
	int taken = *fd;
	*fd = -1;
	return taken;
}
