#include "project/prefetch.h"

#include "channel/fetch.h"
#include "project/drift.h"
#include "project/early_step.h"
#include "project/exposure.h"
#include "store/snapshot.h"
#include "util/file.h"
#include "util/tree.h"

/* Runs the step, puts what it left in /deps into the store, and adds the pin of that. */
static int prefetch(const struct box *whole, const struct store *store, struct pins *pins,
		    json_t **inputs, struct error *err)
{
	/* The step runs while the lock is made, before any use is built. So it never sees them. */
	struct box without_uses = *whole;
	without_uses.uses_shown = SHOWS_NO_USES;
	const struct box *box = &without_uses;
	auto_clear(scratch) struct scratch work = SCRATCH_INIT;
	if (exposure_check(box, store, err) < 0 ||
	    scratch_open(&work, box->settings->work, NULL, err) < 0)
		return -1;
	const struct early_step step = {.box = box,
					.store = store,
					.work = &work,
					.step = STEP_PREFETCH,
					.script = box->cell->scripts[STEP_PREFETCH]};
	if (early_step_run(&step, inputs, err) < 0)
		return -1;

	auto_free char *deps = path_join(work.path, "deps");
	auto_free char *staged = scratch_make_dir(&store->scratch, "deps", err);
	auto_clear(tree) struct tree copy = TREE_INIT;
	if (!staged || tree_open(&copy, staged, err) < 0 || tree_put_all(&copy, ".", deps, err) < 0)
		return fail_wrap(err, "what prefetch left in /deps");
	const struct pin_fields fields = {
		.channel = CHANNEL_PREFETCH, .path = "deps", .name = "prefetched", .version = "0"};
	return snapshot_publish(store, staged, fields, pins, err);
}

int prefetch_run(const struct box *box, const struct store *store, struct pinset *set,
		 struct error *err)
{
	set->used_pins = drift_used_pins(box->cell, &box->pins);
	return prefetch(box, store, &set->pins, &set->inputs, err);
}

int prefetch_restore(const struct box *box, const struct store *store, struct error *err)
{
	const struct pins *pinned = &box->pins.of[SLOT_PREFETCH]->pins;
	if (store->settings->mirror || store->settings->offline)
		return fetch_trees(store, pinned, err);
	auto_clear(pins) struct pins now = PINS_INIT;
	if (prefetch(box, store, &now, NULL, err) < 0)
		return -1;
	if (same(now.items[0].sha256.hex, pinned->items[0].sha256.hex))
		return 0;
	auto_free char *tree = store_path(store, STORE_TREES, now.items[0].sha256.hex);
	if (snapshot_refuse_old_pin(tree, pinned->items, err) < 0)
		return -1;
	return fail(err,
		    "prefetch left other files in /deps than the lock pins.\n"
		    "To take them, run 'cudabox lock --upgrade'. If they differ every time, make "
		    "the step remove its\n"
		    "logs and time stamps, or carry the pinned files here with 'cudabox mirror'.");
}
