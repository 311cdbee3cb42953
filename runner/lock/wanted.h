/* Which sets of a lock the cells of a recipe want. */
#pragma once

#include "lock/options.h"

/* Why a toolkit's set does not serve the cell, or NULL if it does. */
char *wanted_objection(const struct lock *lock, const struct cell *cell, const struct pinset *set);
/*
 * The key for a slot of the selected cell at `index`. NULL if the cell has nothing in that slot, or
 * if the key is not known yet.
 */
char *wanted_key(const struct lock *lock, const struct lock_update *update, size_t index, int slot);
/* An object with the keys of all the matrix's cells, and of the cells that they use. */
json_t *wanted_keys(const struct lock *lock, const struct matrix *matrix);
/* Whether the keys of all cells are known, so that any other set is of no use. */
bool wanted_are_all_known(const struct lock_update *update);
/* Whether a cell wants the set, or may turn out to. `wanted` is what wanted_keys() gave. */
bool wanted_has(const struct lock_update *update, const json_t *wanted, const struct pinset *set);
