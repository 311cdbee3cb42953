/* What a cell takes over from a recipe that it uses, so that those outputs link and load. */
#pragma once

#include "recipe/cell.h"

/* Adds the used cell's libraries, packages and languages. Fails if their versions conflict. */
int inherited_take(struct cell *cell, const struct cell *used, struct error *err);
