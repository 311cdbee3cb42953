#include "lock/check.h"

#include "lock/wanted.h"

static void check_fit(const struct lock *lock, const struct cell *cell, json_t *seen,
		      struct strbuf *differences)
{
	const struct pinset *set = lock_find_for(lock, cell, LAYER_CUDA);
	auto_free char *objection = set ? wanted_objection(lock, cell, set) : NULL;
	if (!objection || json_object_get(seen, objection))
		return;
	json_put(seen, objection, json_true());
	strbuf_addf(differences, "\n  outdated:    %s", objection);
}

/* Adds a line for each set of the cell that is missing or has changed, unless it was `seen`. */
static int check_cell(const struct lock *lock, const struct lock_update *update, enum stage first,
		      size_t index, json_t *seen, struct strbuf *differences, struct error *err)
{
	for (int position = 0; position < SLOTS; position++) {
		int slot = slot_at(position);
		bool is_due = lock_stage_of(slot) >= first && lock_stage_of(slot) <= update->stage;
		auto_free char *key = is_due ? wanted_key(lock, update, index, slot) : NULL;
		if (!key)
			continue;
		const struct cell *cell = update->selection->items[index];
		if (slot == LAYER_CUDA)
			check_fit(lock, cell, seen, differences);
		if (json_object_get(seen, key))
			continue;
		json_put(seen, key, json_true());
		const struct pinset *set = lock_find(lock, key);
		auto_clear(strbuf) struct strbuf change = STRBUF_INIT;
		if (!set)
			strbuf_addf(differences, "\n  not pinned:  %s", key);
		else if (update->compare(update->context, cell, slot, set, &change, err) < 0)
			return -1;
		if (change.len)
			strbuf_addf(differences, "\n  outdated:    %s", change.data);
	}
	return 0;
}

/* Releases before 0.4.0 pinned ccache for `cache = yes`. Such a lock serves as it is. */
static bool is_retired(const struct pinset *set)
{
	return set->asked.slot == SLOT_UNKNOWN && same(set->asked.name, "ccache");
}

int lock_check(const struct lock *lock, const struct lock_update *update, enum stage first,
	       const struct error *failures, struct error *err)
{
	auto_json json_t *wanted = wanted_keys(lock, update->matrix);
	auto_json json_t *seen = json_object();
	auto_clear(strbuf) struct strbuf differences = STRBUF_INIT;
	bool knows_all_keys = wanted_are_all_known(update);
	for (size_t i = 0; i < update->selection->count; i++) {
		if (failures[i].status)
			knows_all_keys = false;
		else if (check_cell(lock, update, first, i, seen, &differences, err) < 0)
			return -1;
	}
	array_each (set, lock)
		if (knows_all_keys && !is_retired(*set) && !wanted_has(update, wanted, *set))
			strbuf_addf(&differences, "\n  not used:    %s", (*set)->key);
	if (!differences.len)
		return 0;

	auto_free char *path = lock_path(update->recipe);
	auto_free char *recipe = text_quoted(update->recipe->path);
	if (lock->count)
		fail_usage(err, "%s is stale; run 'cudabox lock %s'%s", path, recipe,
			   differences.data);
	else
		fail_usage(err, "there is no lock %s; run 'cudabox lock %s'", path, recipe);
	return fail_as(err, ERROR_STALE_LOCK);
}
