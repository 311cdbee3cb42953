/*
 * What a cell asks for in each slot of the lock. That, printed, is the key of the slot's set. A set
 * is valid for as long as a cell has its key.
 */
#pragma once

#include "channel/clone.h"
#include "channel/pinset.h"

enum stage lock_stage_of(int slot);

/* For a slot that the cell has. */
struct key_fields lock_key_fields(const struct cell *cell, int slot);
/* NULL if the cell has nothing in that slot. */
char *lock_key(const struct cell *cell, int slot);
/* A toolkit's key without the arch that its libraries were chosen for, as up to 0.2.0. */
char *lock_key_for_any_arch(const struct cell *cell);
/* The key of the test's wheels as up to 0.3.0, when a torch there did not tie it to a CUDA. */
char *lock_key_for_any_torch(const struct cell *cell);
/* The key that the slot of a git origin would have with that depth. */
char *lock_key_at_depth(const struct cell *cell, int slot, enum clone_depth depth);
/* The name of the platform whose hosts use a set with that key. Others may use it too. */
const char *lock_key_host(const struct key_fields *key);
