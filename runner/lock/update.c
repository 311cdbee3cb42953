#include "lock/update.h"

#include "channel/local.h"
#include "lock/agreement.h"
#include "lock/previous.h"
#include "lock/resolve.h"
#include "lock/toolkit.h"
#include "lock/wanted.h"
#include "recipe/sections.h"
#include "util/console.h"

/* How it went with one key. Each is tried only once for the cells that can share the result. */
struct outcome {
	char *key;
	const struct cell *cell; /* The cell that it was tried for. */
	bool is_pinned;
	struct error error;
};

struct outcomes {
	struct outcome *items;
	size_t count;
};

struct updating {
	struct lock *lock;
	struct lock_update *update;
	struct resolver resolver;
	json_t *wanted; /* The keys of every cell of the matrix. */
	struct outcomes outcomes;
};

/* Appends why the set no longer serves the cell, if it does not. */
static int find_change(const struct lock *lock, const struct lock_update *update,
		       const struct cell *cell, int slot, const struct pinset *set,
		       struct strbuf *change, struct error *err)
{
	auto_free char *objection = lock_toolkit_objection(lock, cell, slot, set);
	if (!objection)
		return update->compare(update->context, cell, slot, set, change, err);
	strbuf_adds(change, objection);
	return 0;
}

bool lock_lacks_inputs(const struct lock *lock, const struct cell *cell)
{
	auto_free char *key = lock_key(cell, SLOT_PREFETCH);
	const struct pinset *set = key ? lock_find(lock, key) : NULL;
	if (!set || set->inputs)
		return false;
	/* Apart from local files, all that the step can have used is in its key. */
	bool has_local_files = cell->source;
	array_each (origin, &cell->origins) {
		auto_free char *path = local_origin(origin);
		has_local_files = has_local_files || path;
	}
	return has_local_files;
}

static bool is_pinned_already(const struct updating *updating, const char *key)
{
	array_each (outcome, &updating->outcomes)
		if (same(outcome->key, key) && outcome->is_pinned)
			return true;
	return false;
}

/* The set whose pins a new one keeps where they fit, or NULL. */
static const struct pinset *choose_previous(const struct updating *updating,
					    const struct cell *cell, int slot, const char *key)
{
	const struct lock *lock = updating->lock;
	bool upgrade = updating->update->upgrade;
	const struct pinset *users = agreement_users_set(lock, cell, slot);
	if (users && (!upgrade || is_pinned_already(updating, users->key)))
		return users;
	if (upgrade)
		return NULL;
	const struct pinset *own = previous_find(lock, updating->wanted, cell, slot, key);
	return own ? own : agreement_used_set(lock, cell, slot);
}

static int resolve_once(struct updating *updating, size_t index, int slot, struct error *err);

static bool is_pinned_last(int slot)
{
	return slot_is_layer(slot) && layer_row(slot)->is_pinned_last;
}

struct studying {
	struct updating *updating;
	const struct cell *cell;
};

/* An sdist is built with the cell's compiler, so that is pinned now if its turn has not come. */
static int study_sdist(void *context, struct sdist_study *study, struct error *err)
{
	const struct studying *studying = context;
	struct updating *updating = studying->updating;
	const struct lock_update *update = updating->update;
	if (update->runs_nothing)
		return fail_usage(err,
				  "%s has only an sdist, and pinning it means running its code; "
				  "run 'cudabox lock' first",
				  study->sdist->name);
	size_t index = 0;
	while (update->selection->items[index] != studying->cell)
		index++;
	for (int slot = 0; slot < SLOTS; slot++)
		if (is_pinned_last(slot) && resolve_once(updating, index, slot, err) < 0)
			return -1;
	return update->study_sdist(studying->cell, updating->lock, updating->resolver.store, study,
				   err);
}

/* `change` says why the lock's set no longer serves; it is "" if that is not the reason. */
static int resolve(struct updating *updating, const struct cell *cell, int slot, const char *key,
		   const char *change, struct error *err)
{
	const struct lock_update *update = updating->update;
	struct cell_pins locked;
	lock_pins_of(updating->lock, cell, &locked);
	struct request request = {
		.resolver = &updating->resolver, .cell = cell, .slot = slot, .locked = &locked};
	struct studying studying = {updating, cell};
	request.study = study_sdist;
	request.context = &studying;
	request.previous = choose_previous(updating, cell, slot, key);
	return lock_resolve(updating->lock, update, &request, key, change, err);
}

/* If the step fails now, as it does without a network, the pin is still as good as it was. */
static int complete_prefetch(struct updating *updating, const struct cell *cell, const char *key,
			     struct error *err)
{
	console_line("  lock       running prefetch once more, to record which files it reads");
	struct error failure = ERROR_INIT;
	if (resolve(updating, cell, SLOT_PREFETCH, key, "", &failure) == 0)
		return 0;
	if (failure.status != EXIT_FAILED) {
		*err = failure;
		return -1;
	}
	auto_free char *summary = error_summary(&failure);
	console_line("  note       it failed, so its pin stays: %s", summary);
	return 0;
}

static int bring_in_step(struct updating *updating, size_t index, int slot, const char *key,
			 struct error *err)
{
	struct lock_update *update = updating->update;
	const struct cell *cell = update->selection->items[index];
	bool must_renew = update->upgrade && !is_pinned_already(updating, key);
	const struct pinset *set = must_renew ? NULL : lock_find_for(updating->lock, cell, slot);
	auto_clear(strbuf) struct strbuf change = STRBUF_INIT;
	if (set && find_change(updating->lock, update, cell, slot, set, &change, err) < 0)
		return -1;
	if (set && !change.len) {
		bool is_incomplete =
			slot == SLOT_PREFETCH && lock_lacks_inputs(updating->lock, cell);
		if (is_incomplete && update->completes)
			return complete_prefetch(updating, cell, key, err);
		return 0;
	}
	if (slot == SLOT_PREFETCH && update->runs_nothing) {
		update->unknowns[index].prefetch = true;
		return 0;
	}
	return resolve(updating, cell, slot, key, change.data, err);
}

/* A cure names the sections of the cell that it was written for, which another cell may not use. */
static bool share_cures(const struct cell *a, const struct cell *b, int slot)
{
	if (lock_toolkit_cures_differ(a, b, slot))
		return false;
	if (slot_has_wheels(slot))
		return sections_agree(a, b, KEY_PIP_INDEX);
	if (slot != SLOT_PREFETCH)
		return true;
	/* The cure for a failed step may name any key. */
	for (enum key key = 0; key < KEY_COUNT; key++)
		if (!sections_agree(a, b, key))
			return false;
	return true;
}

static int resolve_once(struct updating *updating, size_t index, int slot, struct error *err)
{
	const struct lock_update *update = updating->update;
	if (lock_stage_of(slot) != update->stage)
		return 0;
	auto_free char *key = wanted_key(updating->lock, update, index, slot);
	if (!key)
		return 0;
	const struct cell *cell = update->selection->items[index];

	struct outcome *outcome = NULL;
	array_each (earlier, &updating->outcomes)
		if (same(earlier->key, key) &&
		    !lock_toolkit_limits_differ(updating->lock, earlier->cell, cell, slot) &&
		    (earlier->is_pinned || share_cures(earlier->cell, cell, slot)))
			outcome = earlier;
	if (!outcome) {
		/* It is added only afterwards, since pinning an sdist may add others. */
		struct outcome tried = {.key = xstrdup(key), .cell = cell};
		if (bring_in_step(updating, index, slot, key, err) < 0)
			tried.error = *err;
		else
			tried.is_pinned = true;
		outcome = array_push(&updating->outcomes);
		*outcome = tried;
	}
	*err = outcome->error;
	return err->status ? -1 : 0;
}

/* Pins the toolkit of the cell at `index`, for the cell that is to choose it, if that is due. */
static int resolve_toolkit(struct updating *updating, size_t index, struct error *failures,
			   struct error *err)
{
	const struct lock_update *update = updating->update;
	const int slot = LAYER_CUDA;
	size_t chooser = index;
	if (!failures[index].status && update->stage == lock_stage_of(slot)) {
		auto_free char *key = wanted_key(updating->lock, update, index, slot);
		if (key && !is_pinned_already(updating, key))
			chooser = lock_toolkit_find_chooser(updating->lock, update, index, key);
	}
	if (!failures[chooser].status)
		resolve_once(updating, chooser, slot, &failures[chooser]);
	if (failures[chooser].kind != ERROR_INTERRUPTED)
		return 0;
	*err = failures[chooser];
	return -1;
}

/*
 * Drops the sets that no cell wants; but none if a cell failed, whose old pins may be among them.
 */
static void prune(struct updating *updating, const struct error *failures)
{
	for (size_t i = 0; i < updating->update->selection->count; i++)
		if (failures[i].status)
			return;
	struct lock *lock = updating->lock;
	for (size_t i = lock->count; i-- > 0;)
		if (!wanted_has(updating->update, updating->wanted, lock->items[i]))
			lock_remove(lock, i);
}

/* Stops at the first failure, so what a recipe is likely to get wrong is looked for first. */
static void resolve_cell(struct updating *updating, size_t index, struct error *failure)
{
	for (int position = 0; position < SLOTS && !failure->status; position++)
		if (!is_pinned_last(slot_at(position)))
			resolve_once(updating, index, slot_at(position), failure);
	for (int position = 0; position < SLOTS && !failure->status; position++)
		if (is_pinned_last(slot_at(position)))
			resolve_once(updating, index, slot_at(position), failure);
}

static int update_cells(struct updating *updating, struct error *failures, struct error *err)
{
	const struct lock_update *update = updating->update;
	for (size_t i = 0; i < update->selection->count; i++) {
		if (resolve_toolkit(updating, i, failures, err) < 0)
			return -1;
		resolve_cell(updating, i, &failures[i]);
		if (failures[i].kind == ERROR_INTERRUPTED) {
			*err = failures[i];
			return -1;
		}
	}
	if (wanted_are_all_known(update))
		prune(updating, failures);
	return 0;
}

int lock_update(struct lock *lock, struct store *store, struct lock_update *update,
		struct error *failures, struct error *err)
{
	auto_json json_t *wanted = wanted_keys(lock, update->matrix);
	struct updating updating = {
		.lock = lock,
		.update = update,
		.resolver = {.store = store, .documents = json_object()},
		.wanted = wanted,
	};
	int result = update_cells(&updating, failures, err);
	console_status("%s", "");
	array_each (outcome, &updating.outcomes)
		cleanup_free(&outcome->key);
	cleanup_free(&updating.outcomes.items);
	resolver_clear(&updating.resolver);
	return result;
}
