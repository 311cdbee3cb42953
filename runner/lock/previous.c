#include "lock/previous.h"

#include "lock/toolkit.h"

/* The same rev of the same repository, pinned with more or less of its history. */
static const struct pinset *find_same_rev(const struct lock *lock, const struct cell *cell,
					  int slot)
{
	static const enum clone_depth depths[] = {CLONE_NO_REPOSITORY, CLONE_TIP, CLONE_HISTORY};
	auto_clear(strvec) struct strvec keys = STRVEC_INIT;
	for (size_t i = 0; i < COUNT(depths); i++)
		strvec_push_owned(&keys, lock_key_at_depth(cell, slot, depths[i]));
	array_each (set, lock)
		if (strvec_has(&keys, (*set)->key))
			return *set;
	return NULL;
}

/* Whether it is the same layer for the same platform; of a toolkit the same minor, and so on. */
static bool is_same_kind(const struct key_fields *old, const struct key_fields *new)
{
	if (old->slot != new->slot || !same(old->platform, new->platform))
		return false;
	if (lock_toolkit_minor_differs(old, new))
		return false;
	if (new->slot == LAYER_COMPILER)
		return same(old->name, new->name) && old->version &&
		       version_in(old->version, version_cut(new->version, 1).text);
	return true;
}

static size_t common_length(const char *a, const char *b)
{
	size_t length = 0;
	while (a[length] && a[length] == b[length])
		length++;
	return length;
}

/* Of the sets that no cell wants any more, the one whose key starts most like the new key. */
static const struct pinset *find_likest(const struct lock *lock, const json_t *wanted,
					const struct cell *cell, int slot, const char *key)
{
	auto_clear(key_fields) struct key_fields asked = lock_key_fields(cell, slot);
	const struct pinset *best = NULL;
	size_t longest = 0;
	array_each (set, lock) {
		if (!is_same_kind(&(*set)->asked, &asked) || json_object_get(wanted, (*set)->key))
			continue;
		size_t common = common_length(key, (*set)->key);
		bool wins_tie = best && common == longest &&
				lock_toolkit_suits_better(*set, best, cell, slot);
		if (common > longest || wins_tie) {
			longest = common;
			best = *set;
		}
	}
	return best;
}

const struct pinset *previous_find(const struct lock *lock, const json_t *wanted,
				   const struct cell *cell, int slot, const char *key)
{
	if (slot == SLOT_PREFETCH || slot_is_use(slot) ||
	    (slot_is_layer(slot) && !layer_row(slot)->keeps_previous))
		return NULL;
	/*
	 * A set that is there already is being pinned anew because its inputs have changed. A layer
	 * then keeps the versions that it can, and an origin keeps nothing.
	 */
	const struct pinset *changed = lock_find_for(lock, cell, slot);
	if (slot_is_origin(slot))
		return changed ? NULL : find_same_rev(lock, cell, slot);
	return changed ? changed : find_likest(lock, wanted, cell, slot, key);
}
