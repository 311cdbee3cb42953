/*
 * CMake code that finds, on the consumer's machine, what the box had at a path of the toolkit or of
 * a package. It searches as the consumer's own find_library() would: in a box that gives the same
 * file again, and on a host the one of CMAKE_PREFIX_PATH, of its toolkit, or of its system.
 */
#pragma once

#include "box/places.h"

/* A zeroed one is empty. */
struct cmake_searches {
	struct strvec paths, variables; /* The box path that each variable stands for. */
	struct strvec commands;
};

/* Returns "${VARIABLE}", which stands for the place. NULL if the box has nothing there. */
char *cmake_searches_add(struct cmake_searches *searches, const struct places *places,
			 const struct place *place);
/* Appends the code that sets the variables, if there are any. */
void cmake_searches_write(const struct cmake_searches *searches, struct strbuf *text);
void cmake_searches_clear(struct cmake_searches *searches);
