/*
 * A used cell has sets of its own, so that cells which differ in other things can share its build.
 * But its outputs are linked and loaded in its user's box. So its compiler, its toolkit, and the
 * libraries and packages that it names must have the versions that the user has. Likewise, a cell's
 * test must have the torch that its build has.
 */
#pragma once

#include "lock/lock.h"

/* How the cell's set for that slot differs from the one that it must agree with; or NULL. */
char *agreement_objection(const struct lock *lock, const struct cell *cell, int slot);

/* The user's set whose pins a used cell is to take for that slot, or NULL. */
const struct pinset *agreement_users_set(const struct lock *lock, const struct cell *cell,
					 int slot);
/* A used cell's set whose pins its user can keep for that slot, or NULL. */
const struct pinset *agreement_used_set(const struct lock *lock, const struct cell *cell, int slot);
