/* Filling a cell from its recipe: which settings it takes, and what they must say together. */
#pragma once

#include "recipe/cell.h"
#include "recipe/recipe.h"

/*
 * Reads the recipe's settings into a cell that axes_start_cell() has started. The cell gets every
 * listed arch; the matrix then drops the archs that its toolkit lacks.
 */
int cell_fill(struct cell *cell, const struct recipe *recipe, struct error *err);
void cell_clear(struct cell *cell);
/* Frees only its `used`. */
void cell_clear_used(struct cell *cell);
