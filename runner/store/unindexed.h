/*
 * The wheels that a `pip_index` folder simply holds, at its top or one folder down. pip finds only
 * those that a page NAME/index.html links to, so it has to be told of these one by one.
 */
#pragma once

#include "util/strvec.h"

/* Pushes their paths, but for the projects that have a page. `index` may be any URL, or NULL. */
void unindexed_list(const char *index, struct strvec *paths);
/* The first of those with this file name, or NULL. */
const char *unindexed_find(const struct strvec *paths, const char *file);
