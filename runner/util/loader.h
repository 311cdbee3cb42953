/* glibc's dynamic loader: where the host's would look for a library, and the format of its cache.
 */
#pragma once

#include "util/strbuf.h"
#include "util/strvec.h"

/* Whether the file is an x86-64 binary. Hosts keep 32-bit libraries under the same names. */
bool loader_takes(const char *path);
/* Pushes the folders of LD_LIBRARY_PATH, those of the libraries in the cache, and the usual ones.
 */
void loader_list_folders(struct strvec *folders);
/* Pushes every x86-64 file of that name: from LD_LIBRARY_PATH, the cache and the usual folders. */
void loader_list(const char *name, struct strvec *paths);
/* The first of them, or NULL. */
char *loader_find(const char *name);

/* Appends an ld.so.cache, for any glibc, that finds each of these libraries in `dir`. */
void loader_make_cache(struct strbuf *cache, const char *dir, const struct strvec *names);
