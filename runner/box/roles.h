/*
 * What each package of the `packages` layer is there for. The lock has only their sum: those that
 * the recipe names, Python, and all that these depend on.
 */
#pragma once

#include "box/merge.h"

struct roles {
	/* The named ones, what they depend on, and Python; but not what only Python depends on. */
	struct strvec for_building;
	/* Python and the packages that are used from it, with all that they depend on. */
	struct strvec for_python;
	/* The other named ones, with all that they depend on. */
	struct strvec for_programs;
};

/* Reads the dependencies from the packages' trees in the store. */
int roles_find(struct roles *roles, const struct assembly *assembly, struct error *err);
void roles_clear(struct roles *roles);
/* Pushes the names of the recipe's `packages`, without their versions, in sorted order. */
void roles_list_named(struct strvec *names, const struct cell *cell);
