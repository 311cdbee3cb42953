/*
 * The lock file: for each thing that a cell asks for, the archives that were chosen. It holds no
 * address of a server. A set's key says what was asked, in the recipe's own terms, so a set
 * stays valid for as long as the recipe asks the same.
 */
#pragma once

#include "channel/channel.h"
#include "lock/keys.h"
#include "recipe/matrix.h"

#define LOCK_FORMAT 1
/* How every lock file starts. */
#define LOCK_SIGNATURE "\"cudabox\": \"lock\""

struct lock {
	struct pinset **items;
	size_t count;
};

#define LOCK_INIT       \
	{               \
		NULL, 0 \
	}

const struct pinset *lock_find(const struct lock *lock, const char *key);
struct pinset *lock_find_to_change(struct lock *lock, const char *key);
/* Takes over the set's contents, replacing the set with that key if there is one. */
void lock_put(struct lock *lock, struct pinset *set);
void lock_remove(struct lock *lock, size_t index);
/*
 * The set that the lock has for a cell's slot, or NULL. A toolkit that 0.2.0 pinned, for any arch,
 * stands in for one that is pinned for the cell's own; update.h replaces it if it does not fit.
 */
const struct pinset *lock_find_for(const struct lock *lock, const struct cell *cell, int slot);
/* False if the lock lacks one of the cell's sets. */
bool lock_pins_of(const struct lock *lock, const struct cell *cell, struct cell_pins *pins);
/* Gives the lock's prefetch set the key that the cell has for it now. */
void lock_rekey_prefetch(struct lock *lock, const struct cell *cell);
void lock_clear(struct lock *lock);

/* NAME.lock beside NAME.ini. */
char *lock_path(const struct recipe *recipe);
/* A file that is not there is an empty lock. */
int lock_read(struct lock *lock, const char *path, struct error *err);
int lock_write(const struct lock *lock, const char *path, struct error *err);

/* The "pins" member, which locks and manifests share: key -> set. */
json_t *lock_to_json(const struct lock *lock);
json_t *cell_pins_to_json(const struct cell_pins *pins);
int lock_from_json(struct lock *lock, const json_t *sets, struct error *err);
/* The key of the first set for that slot in a "pins" member, borrowed from it; or NULL. */
const char *lock_json_key_of(const json_t *sets, int slot);
