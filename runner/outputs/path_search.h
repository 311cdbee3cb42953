/*
 * Searches one file of any size for paths of the box that it may use. Since /out, /build and /tmp
 * are common words, a path in them counts only if the box really had something there.
 */
#pragma once

#include "box/places.h"
#include "inspect/span.h"

enum { PATH_SEARCH_MAX = 3 };

/* These push box paths that the list does not have, until it has PATH_SEARCH_MAX. */

/* In the data that a program, library or object has at run time. Its RPATH is not among that. */
void path_search_elf(const struct places *places, struct span file, struct strvec *paths);
/* In a text, outside its comments. A document, or data that is no text, has none. */
void path_search_text(const struct places *places, const char *name, struct span file,
		      struct strvec *paths);
