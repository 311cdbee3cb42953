/* The host's dynamic loader: where it would look for a library, and the format of its cache. */
#pragma once

#include "util/strbuf.h"
#include "util/strvec.h"

/* Whether it is a binary of the host's platform. Hosts keep 32-bit ones under the same names. */
bool loader_takes(const char *path);
/* Pushes the folders of LD_LIBRARY_PATH, of the libraries in the cache, and the usual ones. */
void loader_list_folders(struct strvec *folders);
/* Pushes each library of that name that the loader takes, from those folders in that order. */
void loader_list(const char *name, struct strvec *paths);
/* The first library that loader_list() finds, or NULL. */
char *loader_find(const char *name);

/* Appends an ld.so.cache, for any glibc, that finds each of these libraries in `dir`. */
void loader_make_cache(struct strbuf *cache, const char *dir, const struct strvec *names);
/* Adds libraries, by their paths, to a cache that is empty or that loader_make_cache() made. */
void loader_extend_cache(struct strbuf *cache, const struct strvec *paths);
