/*
 * A cure is worked out from one cell, but a key is often shared with cells that it would harm.
 * This finds which keys those are, and a glob for a section that leaves the other cells alone.
 */
#pragma once

#include "recipe/matrix.h"

/* Fills in each cell's `scope`, once all cells are there. */
void scope_find(struct matrix *matrix);
/* Whether a new value of the key, for this cell's sake, would reach a cell that is unlike it. */
bool scope_is_shared(const struct cell *cell, enum key key);
/* For the cell and its like. If `any_glibc`, it still fits them once their glibc is raised. */
char *scope_glob(const struct cell *cell, enum key key, bool any_glibc);
