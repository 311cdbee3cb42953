/* Locking a cell together with the cells that it uses; see recipe/used.h and lock/agreement.h. */
#pragma once

#include "box/box.h"

/* Gives the used cells the C++ runtime and ABI of the cell's box, which its pins have a say in. */
void used_cells_follow(struct cell *cell, const struct lock *lock, const struct settings *settings);

/* For a cell that is locked: fails unless what it uses can be linked and loaded in its box. */
int used_cells_check(const struct cell *cell, const struct lock *lock,
		     const struct settings *settings, struct error *err);

/* Makes a used cell's error one of its user: it names the use, and has no fixes. Returns -1. */
int used_cells_blame(const struct cell *used, struct error *err);
