/* Where the host's dynamic loader would look for a library. */
#pragma once

#include "util/strvec.h"

/* Pushes every x86-64 file of that name: from LD_LIBRARY_PATH, the cache and the usual folders. */
void loader_list(const char *name, struct strvec *paths);
/* The first of them, or NULL. */
char *loader_find(const char *name);
