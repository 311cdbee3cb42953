/* What a box sees of a recipe that lies in the source. Results belong to the caller. */
#pragma once

/* The text without credentials. */
char *recipe_copy_scrubbed(const char *text);
/*
 * The recipe that is being built: without credentials, and without its [test] sections, so that a
 * build cannot depend on them.
 */
char *recipe_copy_for_build(const char *written);
/* Any other: the text without credentials. NULL if it is no recipe, or has none. */
char *recipe_copy_without_credentials(const char *text);
