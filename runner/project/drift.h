/*
 * Whether what a pin was taken from has changed on this machine: an archive, a repository, a
 * toolkit, a wheel, a folder of [use], or what prefetch read. What is not on this machine has not
 * changed. Stamps in the store's caches spare reading the same files again. For a used cell, the
 * pins of its user count too; see lock/agreement.h.
 */
#pragma once

#include "lock/update.h"
#include "source/reads.h"

struct drift_context {
	struct store *store;
	const struct lock *lock;
	struct reads_source source;
};

void drift_context_clear(struct drift_context *context);

/* Label -> digest, for the cell's sets that can change while its prefetch key stays the same. */
json_t *drift_used_pins(const struct cell *cell, const struct cell_pins *pins);

/* A lock_comparer, whose context is the struct above. */
int drift_find(void *context, const struct cell *cell, int slot, const struct pinset *set,
	       struct strbuf *change, struct error *err);
