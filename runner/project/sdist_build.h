/*
 * Building the wheel of a pinned sdist. That happens in the cell's box, with no network and nothing
 * of the project, and with the sdist's own build requirements in place of the cell's wheels.
 */
#pragma once

#include "box/box.h"

/* What backend_needs.py answered: it has "metadata" if the wheel was built, and else "unmet". */
json_t *sdist_build(const struct box *box, const struct store *store, const struct pin *sdist,
		    const struct pinset *build, struct error *err);
/* Builds the wheels that the store lacks for the box's missing layers. */
int sdist_build_missing(const struct box *box, const struct store *store, struct error *err);
/* Pushes the paths of the wheels of a layer's sdists, and builds those that the store lacks. */
int sdist_build_list(const struct box *box, const struct store *store, enum layer layer,
		     struct strvec *wheels, struct error *err);
/* Gets the sdist unpacked into the store, and returns the folder with its project. */
char *sdist_top(const struct store *store, const struct pin *sdist, struct error *err);
