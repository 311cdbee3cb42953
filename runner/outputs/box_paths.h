/*
 * Finds the paths of the box that the outputs still hold, and that may be used when they run. Debug
 * information, the names of source files, comments, documents and unchanged copies of the source
 * do not count.
 */
#pragma once

#include "step/attempt.h"

/*
 * A new object: file -> its first few box paths. Files are named as in an audit, and `audit` is
 * that of the folder `out`.
 */
json_t *box_paths_find(const struct attempt *attempt, const char *out, const json_t *audit,
		       struct error *err);
/* A note of a few lines on what was found, or NULL if nothing was. It starts with `subject`. */
char *box_paths_describe(const json_t *found, const char *subject);
/* What was found in the build of a cell's use; NULL if nothing was, or if the use is a folder. */
const json_t *box_paths_of_use(const struct use *use);
/* "a, b and 3 more" */
char *box_paths_name_files(const struct strvec *paths);
