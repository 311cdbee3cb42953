/* The times of the files in a lasting tree, and the notes that cudabox keeps there. */
#pragma once

#include <stdint.h>

#include "util/json.h"
#include "util/tree.h"

/* Times are nanoseconds since 1970. */
#define SECOND INT64_C(1000000000)
/* The coarsest file systems count time in steps of two seconds. */
#define COARSEST_TICK (2 * SECOND)
/* A file of this time is older than any file of the source; see source/backdate.h. */
#define LONG_AGO ((TREE_EPOCH - 24 * 3600) * SECOND)

int64_t files_mtime(const struct stat *st);
int64_t files_ctime(const struct stat *st);
int files_set_time(const struct tree_entry *entry, int64_t time, struct error *err);
/*
 * The time that a file gets in `dir` now, which on a network's file system is not this host's.
 * It waits for the next tick if that would not be later than `after`.
 */
int files_clock(const char *dir, int64_t after, int64_t *now, struct error *err);

/* As tree_walk(), but it passes over the folders that a build has made unreadable. */
int files_walk(const char *root, tree_visitor *visit, void *context, struct error *err);
/* Removes a file or a whole folder. It follows no link, and one that is not there is no error. */
int files_remove(const char *dir, const char *path, struct error *err);
/* Whether a build system that keeps its own records has been set up in the folder. */
bool files_is_build_tree(const struct tree_entry *folder);
/* Whether the name is that of a file which a compiler makes an object of; or of a header. */
bool files_is_compiled_source(const char *path);
bool files_is_header(const char *path);
/* Whether the path is of a record that tools rewrite in any build, even with nothing to do. */
bool files_is_bookkeeping(const char *path);

/* As file_replace(), but they do not wait for the disk: a note that is lost costs only a build. */
int files_put_note(const char *dir, const char *name, const struct strbuf *bytes,
		   struct error *err);
int files_put_json(const char *dir, const char *name, const json_t *json, struct error *err);
