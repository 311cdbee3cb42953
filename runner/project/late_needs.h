/*
 * What a build backend asks for only once it runs. The set of the pip layer records those that its
 * key's requirements do not meet, and is pinned with them. Its key stays as it is, so a lock serves
 * without the backend being asked, and one of a backend that adds nothing is not changed.
 */
#pragma once

#include "lock/lock.h"

struct late_needs {
	struct strvec unmet;	 /* Asked for, and not in the box. */
	struct strvec withdrawn; /* Asked for last time, in the same box, and not now. */
};

void late_needs_clear(struct late_needs *needs);

/* For a cell with no other need of wheels: gives it the layer if the lock has that set for it. */
void late_needs_find_layer(const struct lock *lock, struct cell *cell);
/*
 * Puts the needs into the cell's set, and marks that as outdated. Returns whether there was
 * anything to change. Unless `upgrade` is set, packages get the versions that an earlier set had
 * for them.
 */
bool late_needs_apply(struct lock *lock, struct cell *cell, const struct late_needs *needs,
		      bool upgrade);
