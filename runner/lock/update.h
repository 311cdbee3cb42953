/* Keeping a lock in step with its recipe. A pin that still fits never moves unless asked to. */
#pragma once

#include "lock/lock.h"
#include "store/store.h"

struct lock_update {
	const struct recipe *recipe;
	const struct matrix *matrix;
	const struct selection *selection; /* Only these cells are resolved. */
	bool upgrade;
	enum stage stage;
	/* Runs a cell's prefetch step, which takes a box. */
	int (*prefetch)(const struct cell *cell, const struct lock *lock, struct store *store,
			struct pins *pins, struct error *err);
};

/*
 * Adds the sets of one stage that the selected cells lack; after the last, drops those that no cell
 * wants. A cell that cannot be resolved does not stop the others: `failures` has an error for each
 * selected cell, with status 0 while all goes well. The call itself fails only when interrupted.
 */
int lock_update(struct lock *lock, struct store *store, const struct lock_update *update,
		struct error *failures, struct error *err);

/* Fails with errnum ESTALE, naming what differs, unless the lock is in step as far as that stage.
 */
int lock_check(const struct lock *lock, const struct lock_update *update, struct error *err);
