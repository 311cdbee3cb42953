#include "util/libelf.h"

struct libelf libelf;

/* A program that has libelf linked in, and exports it, is built with NULL for this. */
#ifndef LIBELF_FILE
#define LIBELF_FILE "libelf.so.1"
#endif

#define ROW(name) {#name, &libelf.name},

int libelf_load(struct error *err)
{
	static const struct lazy_function functions[] = {LIBELF_FUNCTIONS(ROW)};
	static struct lazy_library library = {
		.file = LIBELF_FILE, .functions = functions, .count = COUNT(functions)};
	return lazy_load(&library, err);
}
