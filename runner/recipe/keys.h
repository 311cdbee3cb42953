/* Between a recipe's keys and a cell's fields, in both directions. */
#pragma once

#include "recipe/cell.h"

/* Takes one setting's value, which is not empty. `dir` is the recipe's folder. */
int keys_set(struct cell *cell, const struct setting *setting, const char *value, const char *dir,
	     struct error *err);

/* The cell as a recipe of its own, with nothing in it that depends on where it was read. */
json_t *cell_to_json(const struct cell *cell);
