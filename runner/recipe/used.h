/*
 * Used cells: each recipe that a cell uses, directly or not, as a cell with the choices of that
 * user. So all of them have one toolkit, compiler and glibc, and a diamond has one bottom.
 */
#pragma once

#include "recipe/cell.h"

/*
 * Fills in the cell's `used`. The cell, and each used one, gets the uses of its uses, and the
 * libraries, packages and languages that their outputs may need. The cell must not move afterwards.
 */
int used_load(struct cell *cell, struct error *err);
/* After a failure, drops the used cells, of which some are incomplete. */
void used_unload(struct cell *cell);

/* Whether a recipe that the cell uses names that library of NVIDIA's. */
bool used_names_library(const struct cell *cell, const char *library);
