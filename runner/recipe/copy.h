/* What a box sees of a recipe that lies in the source. Results belong to the caller. */
#pragma once

#include <stdbool.h>

/* The text without credentials. */
char *recipe_copy_scrubbed(const char *text);
/*
 * The recipe that is being built: without credentials, and without its [test] sections, so that a
 * build cannot depend on them.
 */
char *recipe_copy_for_build(const char *written);
/* Any other: the text without credentials. NULL if it is no recipe, or has none. */
char *recipe_copy_without_credentials(const char *text);
/* Whether it is a recipe with a password or token. A placeholder or an unknown query is none. */
bool recipe_copy_has_secret(const char *text);
/* Whether a file of a live folder is worth reading to find out: NAME.ini, or a backup of one. */
bool recipe_copy_is_likely_name(const char *name);
