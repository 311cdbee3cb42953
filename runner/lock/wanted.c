#include "lock/wanted.h"

#include "channel/fit.h"

char *wanted_objection(const struct lock *lock, const struct cell *cell, const struct pinset *set)
{
	return fit_objection(cell, lock_find_for(lock, cell, LAYER_PACKAGES), set);
}

/* The key of the set that serves the cell, or else of the one that is to be pinned for it. */
static char *key_in(const struct lock *lock, const struct cell *cell, int slot)
{
	bool may_have_older_key = slot == LAYER_CUDA || slot == LAYER_TEST_PIP;
	const struct pinset *set = may_have_older_key ? lock_find_for(lock, cell, slot) : NULL;
	auto_free char *objection =
		set && slot == LAYER_CUDA ? wanted_objection(lock, cell, set) : NULL;
	return set && !objection ? xstrdup(set->key) : lock_key(cell, slot);
}

static void add_keys(json_t *keys, const struct lock *lock, const struct cell *cell)
{
	for (int slot = 0; slot < SLOTS; slot++) {
		auto_free char *key = key_in(lock, cell, slot);
		if (key)
			json_put(keys, key, json_true());
	}
	array_each (used, &cell->used)
		add_keys(keys, lock, *used);
}

static bool was_locked_on(const struct lock *lock, const char *host)
{
	array_each (set, lock)
		if ((*set)->asked.slot == LAYER_BASE && same(lock_key_host(&(*set)->asked), host))
			return true;
	return false;
}

/* Only a host of another platform can tell which of its sets it still needs. */
static void add_other_hosts_keys(json_t *keys, const struct lock *lock)
{
	array_each (set, lock) {
		const char *host = lock_key_host(&(*set)->asked);
		if (!same(host, platform_host()->name) && was_locked_on(lock, host))
			json_put(keys, (*set)->key, json_true());
	}
}

json_t *wanted_keys(const struct lock *lock, const struct matrix *matrix)
{
	json_t *keys = json_object();
	array_each (cell, matrix)
		add_keys(keys, lock, cell);
	add_other_hosts_keys(keys, lock);
	return keys;
}

char *wanted_key(const struct lock *lock, const struct lock_update *update, size_t index, int slot)
{
	if (slot == LAYER_TEST_PIP && update->unknowns[index].dependencies)
		return NULL;
	const struct cell *cell = update->selection->items[index];
	return update->upgrade ? lock_key(cell, slot) : key_in(lock, cell, slot);
}

bool wanted_are_all_known(const struct lock_update *update)
{
	return update->stage == STAGE_LATE && update->selects_all;
}

static bool has_test_key(const struct lock_update *update, const char *key)
{
	array_each (cell, update->selection) {
		auto_free char *own = lock_key(*cell, LAYER_TEST_PIP);
		if (same(own, key))
			return true;
	}
	return false;
}

bool wanted_has(const struct lock_update *update, const json_t *wanted, const struct pinset *set)
{
	for (size_t i = 0; i < update->selection->count; i++)
		if (update->unknowns[i].dependencies && set->asked.slot == LAYER_TEST_PIP)
			return true;
	/* `wanted` is from before the last stage, where an upgrade replaces an older key. */
	if (update->upgrade && set->asked.slot == LAYER_TEST_PIP)
		return has_test_key(update, set->key);
	return json_object_get(wanted, set->key);
}
