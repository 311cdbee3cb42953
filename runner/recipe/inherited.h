/* What a cell takes over from a recipe that it uses, so that those outputs link and load. */
#pragma once

#include "recipe/cell.h"

/* Adds the used cell's libraries, packages and languages. Fails if their versions conflict. */
int inherited_take(struct cell *cell, const struct cell *used, struct error *err);

/*
 * Gives a used cell the versions that its user asks for, of the libraries and packages that it
 * names. So cells that differ in those do not share a set of the lock for it.
 */
void inherited_give_versions(struct cell *used, const struct cell *user);
