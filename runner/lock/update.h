/* Keeping a lock in step with its recipe. A pin that still fits never moves unless asked to. */
#pragma once

#include "lock/lock.h"
#include "store/store.h"

struct lock_update {
	const struct recipe *recipe;
	const struct matrix *matrix;
	const struct selection *selection; /* Only these cells are resolved. */
	bool upgrade;
};

/*
 * Adds the sets that the selected cells lack, and drops those that no cell wants. A cell that
 * cannot be resolved does not stop the others: `failures` gets an error for each selected cell,
 * with status 0 where all went well. The call itself fails only if nothing more can be done.
 */
int lock_update(struct lock *lock, struct store *store, const struct lock_update *update,
		struct error *failures, struct error *err);

/* Fails with errnum ESTALE, naming what differs, unless lock_update() would leave the lock as it
 * is. */
int lock_check(const struct lock *lock, const struct lock_update *update, struct error *err);
