#include "build/locking.h"

#include <errno.h>

#include "build/errand.h"
#include "build/ready.h"
#include "build/survey.h"

static int prefetch(const struct cell *cell, const struct lock *lock, struct store *store,
		    struct pins *pins, struct error *err)
{
	struct box whole;
	box_init(&whole, cell, lock, store->settings);
	whole.pins.of[SLOT_PREFETCH] = NULL;
	const struct box box = box_for_building(&whole);
	return ready_box(&box, store, err) < 0 ? -1 : errand_prefetch(&box, store, pins, err);
}

/* Finds out what the next stage's keys depend on. */
static int survey(const struct lock *lock, struct store *store, const struct lock_update *update,
		  bool *must_ask, struct error *failures, struct error *err)
{
	for (size_t i = 0; i < update->selection->count; i++) {
		struct cell *cell =
			&update->matrix->items[update->selection->items[i] - update->matrix->items];
		if (!cell->wheel.dir || failures[i].status)
			continue;
		int result = update->stage == STAGE_EARLY ? survey_read(cell, lock, store, err)
			     : must_ask[i]		  ? survey_ask(cell, lock, store, err)
							  : 0;
		must_ask[i] = result > 0;
		if (result < 0 && err->errnum == EINTR)
			return -1;
		if (result < 0)
			failures[i] = *err;
	}
	return 0;
}

static bool any_failed(const struct error *failures, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (failures[i].status)
			return true;
	return false;
}

int locking_run(struct lock *lock, struct store *store, struct lock_update update, bool frozen,
		struct error *failures, struct error *err)
{
	size_t count = update.selection->count;
	auto_free bool *must_ask = xmalloc(count * sizeof(bool));
	bool has_wheels = false;
	array_each (cell, update.selection)
		has_wheels |= (*cell)->wheel.dir != NULL;
	update.prefetch = prefetch;

	/* Without wheels every key is known from the start, and one look tells all that is stale.
	 */
	update.stage = STAGE_LATE;
	if (!has_wheels && !update.upgrade && lock_check(lock, &update, err) == 0)
		return 0;
	if (!has_wheels && frozen)
		return -1;

	for (update.stage = 0; update.stage < STAGES; update.stage++) {
		if (frozen && any_failed(failures, count))
			return 0;
		if ((frozen ? lock_check(lock, &update, err)
			    : lock_update(lock, store, &update, failures, err)) < 0 ||
		    (update.stage < STAGE_LATE &&
		     survey(lock, store, &update, must_ask, failures, err) < 0))
			return -1;
	}
	return 0;
}
