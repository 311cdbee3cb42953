/* Reading a recipe's `pip`, and the requirements files that it names, into items of pip_item.h. */
#pragma once

#include "util/error.h"
#include "util/strvec.h"

/*
 * Pushes the items, sorted. `dir` holds the recipe. An error in a requirements file names that file
 * and line; the caller adds the recipe's.
 */
int pip_list_parse(struct strvec *items, const char *value, const char *dir, struct error *err);
