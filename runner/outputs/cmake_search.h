/*
 * CMake code that finds, on the consumer's machine, what the box had at a path of the toolkit or of
 * a package. It searches as the consumer's own find_library() would: in a box that gives the same
 * file again, and on a host the one of CMAKE_PREFIX_PATH, of its toolkit, or of its system.
 */
#pragma once

#include "outputs/text_file.h"

/* Set `file`, and zero the rest. */
struct cmake_searches {
	const struct text_file *file;
	struct strvec commands;
};

/* How the file uses a path. */
struct cmake_use {
	const char *option; /* That it is joined to, such as "-L"; or "". */
	/* Whether no folder, or a list of several, may stand where the two do. */
	bool takes_none, takes_many;
};

/* Returns what stands for the option and the place. NULL if the box has nothing there. */
char *cmake_searches_add(struct cmake_searches *searches, const struct place *place,
			 const struct cmake_use *use);
/* Appends the code that sets the variables, if there are any. */
void cmake_searches_write(const struct cmake_searches *searches, struct strbuf *text);
void cmake_searches_clear(struct cmake_searches *searches);
