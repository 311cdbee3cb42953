#include "project/provision.h"

#include "box/prepare.h"
#include "box/uses.h"
#include "channel/fetch.h"
#include "channel/origins.h"
#include "project/exposure.h"
#include "project/prefetch.h"
#include "project/sdist_build.h"
#include "project/taint.h"
#include "store/turns.h"
#include "util/url.h"

/* Whether the box has a prefetch or an origin in that slot, whose tree the store lacks. */
static bool lacks_tree(const struct box *box, const struct store *store, int slot)
{
	const struct pinset *set = box->pins.of[slot];
	return set && !slot_is_layer(slot) && !slot_is_use(slot) &&
	       !store_has(store, STORE_TREES, set->pins.items[0].sha256.hex);
}

bool provision_is_needed(const struct box *box, const struct store *store)
{
	struct error lacking = ERROR_INIT;
	if (prepare_is_needed(box, store) || taint_is_in_store(box, store) ||
	    box_uses_check(box, &lacking) < 0)
		return true;
	for (int slot = 0; slot < SLOTS; slot++)
		if (lacks_tree(box, store, slot))
			return true;
	return false;
}

void provision_list_missing(const struct box *box, const struct store *store, struct pins *missing)
{
	prepare_list_missing(box, store, missing);
	for (int slot = 0; slot < SLOTS; slot++)
		if (lacks_tree(box, store, slot) &&
		    (slot == SLOT_PREFETCH ||
		     url_is_remote(box->cell->origins.items[slot - SLOT_ORIGIN].address)))
			fetch_list_missing(store, &box->pins.of[slot]->pins, missing);
}

/* Locking has renewed any pin that contradicts the recipe, but a manifest's are not renewed. */
static int check_pins(const struct box *box, struct error *err)
{
	const struct origins *origins = &box->cell->origins;
	for (size_t i = 0; i < origins->count; i++) {
		auto_free char *contradiction =
			origins_contradiction(&origins->items[i], box->pins.of[SLOT_ORIGIN + i]);
		if (contradiction)
			return fail_usage(err, "the pins are damaged: %s", contradiction);
	}
	return 0;
}

int provision_check(const struct box *const *boxes, size_t count, const struct store *store,
		    struct error *err)
{
	auto_clear(pins) struct pins missing = PINS_INIT;
	for (size_t i = 0; i < count; i++) {
		if (box_check_host(boxes[i], err) < 0 || check_pins(boxes[i], err) < 0 ||
		    box_uses_check(boxes[i], err) < 0 || taint_remove(boxes[i], store, err) < 0)
			return -1;
		bool has_network = boxes[i]->cell->network && !boxes[i]->clean;
		if (has_network && exposure_check(boxes[i], store, err) < 0)
			return -1;
		provision_list_missing(boxes[i], store, &missing);
	}
	if (missing.count && fetch_is_barred(store))
		return fetch_refuse_missing(&missing, err);
	if (!missing.count || !boxes[0]->isolation->needs_namespaces)
		return 0;
	/* A host that allows no box is to be found out before the download, not after. */
	struct sandbox_result result;
	return sandbox_probe(store->scratch.path, &result, err);
}

struct origin_call {
	const struct box *box;
	const struct store *store;
	size_t index;
};

static int origin_main(void *argument, struct error *err)
{
	const struct origin_call *call = argument;
	const struct cell *cell = call->box->cell;
	return origins_restore(call->store, cell, &cell->origins.items[call->index],
			       call->box->pins.of[SLOT_ORIGIN + call->index], err);
}

/* Of the runs that lack an origin, one downloads it, and the others then find it in the store. */
static int restore_origin(struct origin_call *call, struct error *err)
{
	int slot = SLOT_ORIGIN + (int)call->index;
	if (!lacks_tree(call->box, call->store, slot))
		return origin_main(call, err);
	const struct pin *pin = &call->box->pins.of[slot]->pins.items[0];
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	strvec_pushf(&names, "restore-%s", pin->sha256.hex);
	auto_free char *what = xasprintf("fetching %s", pin->name);
	return turns_run(call->store, &names, what, origin_main, call, err);
}

int provision_origins(const struct box *box, const struct store *store, struct error *err)
{
	struct origin_call call = {.box = box, .store = store};
	for (; call.index < box->cell->origins.count; call.index++)
		if (restore_origin(&call, err) < 0)
			return -1;
	return 0;
}

int provision_box(const struct box *box, const struct store *store, struct error *err)
{
	if (taint_remove(box, store, err) < 0 || provision_origins(box, store, err) < 0 ||
	    sdist_build_missing(box, store, err) < 0 || prepare_box(box, store, err) < 0 ||
	    box_uses_check(box, err) < 0)
		return -1;
	if (lacks_tree(box, store, SLOT_PREFETCH))
		return prefetch_restore(box, store, err);
	return 0;
}

int provision_work(struct scratch *work, struct store *store, struct error *err)
{
	if (store_begin(store, err) < 0)
		return -1;
	if (scratch_open(work, store->settings->work, NULL, err) == 0)
		return 0;
	if (err->kind == ERROR_DISK_FULL)
		return -1;
	return fail_advise(err, "Set CUDABOX_WORK to a folder that you may write.");
}
