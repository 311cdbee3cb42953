/* What pinning an sdist takes a box or the project's scripts for; see channel/sdists.h. */
#pragma once

#include "channel/resolver.h"
#include "lock/lock.h"

/* Fills in the study. The lock must have the cell's compiler, toolkit, tools and packages. */
int sdist_study(const struct cell *cell, const struct lock *lock, struct store *store,
		struct sdist_study *study, struct error *err);
