#include "box/prepare.h"

#include "box/borrowed.h"
#include "box/cuda.h"
#include "box/downloads.h"
#include "box/owners.h"
#include "box/packages.h"
#include "box/root.h"
#include "box/support.h"
#include "box/toolchain.h"
#include "box/wheels.h"
#include "channel/channel.h"
#include "channel/fetch.h"
#include "store/claim.h"
#include "store/integrity.h"
#include "store/publish.h"
#include "store/turns.h"
#include "util/console.h"
#include "util/file.h"
#include "util/machine.h"
#include "util/worker.h"

static bool is_missing(const struct box *box, const struct store *store, enum layer layer)
{
	auto_free char *name = box_layer_name(box, layer);
	return box_has(box, layer) && !store_has(store, STORE_LAYERS, name);
}

/* Claims each layer together with its archives and trees, against which the layer is checked. */
static void claim(const struct box *box, const struct store *store)
{
	auto_clear(strvec) struct strvec entries = STRVEC_INIT;
	for (int position = 0; position < SLOTS; position++) {
		int slot = slot_at(position);
		const struct pinset *set = box->pins.of[slot];
		if (slot_is_layer(slot)) {
			if (!box_has(box, slot))
				continue;
			auto_free char *name = box_layer_name(box, slot);
			strvec_pushf(&entries, STORE_LAYERS "/%s %s", name, set ? set->key : "");
		}
		if (set && !slot_is_use(slot))
			claim_list_pins(&entries, &set->pins);
	}
	array_each (use, &box->cell->uses)
		if (*use->outputs.hex)
			strvec_pushf(&entries, STORE_TREES "/%s [use %s]", use->outputs.hex,
				     use->name);
	claim_entries(store, &entries);
}

bool prepare_is_needed(const struct box *box, const struct store *store)
{
	claim(box, store);
	array_each (row, &all_layers)
		if (is_missing(box, store, row->layer))
			return true;
	return false;
}

/* Adds the pins whose trees a layer is assembled from. */
static void list_pins(const struct box *box, enum layer layer, struct pins *pins)
{
	if (layer_is_pinned(layer))
		array_each (pin, &box->pins.of[layer]->pins)
			pins_add_copy(pins, pin);
	if (layer == LAYER_CUDA)
		borrowed_list(box->cell, &box->pins, pins);
}

/* Whether a slow layer has to wait for this one. */
static bool is_urgent(enum layer layer)
{
	array_each (row, &all_layers)
		if (row->is_slow && layer_stands_on(row->layer, layer))
			return true;
	return false;
}

/* Returns how many are urgent. Those come first. */
static size_t list_wanted(const struct box *box, const struct store *store, struct pins *wanted)
{
	array_each (row, &all_layers)
		if (is_urgent(row->layer) && is_missing(box, store, row->layer))
			list_pins(box, row->layer, wanted);
	size_t urgent = wanted->count;
	array_each (row, &all_layers)
		if (!is_urgent(row->layer) && is_missing(box, store, row->layer))
			list_pins(box, row->layer, wanted);
	return urgent;
}

void prepare_list_missing(const struct box *box, const struct store *store, struct pins *missing)
{
	auto_clear(pins) struct pins wanted = PINS_INIT;
	list_wanted(box, store, &wanted);
	fetch_list_missing(store, &wanted, missing);
}

static int (*const assemblers[ASSEMBLY_METHODS])(struct assembly *, struct error *) = {
	[ASSEMBLE_PACKAGES] = packages_assemble,
	[ASSEMBLE_PACKAGES_BY_ROLE] = packages_assemble_by_role,
	[ASSEMBLE_WHEELS] = wheels_assemble,
	[ASSEMBLE_COMPILER] = toolchain_assemble,
	[ASSEMBLE_TOOLKIT] = cuda_assemble,
	[ASSEMBLE_SUPPORT] = support_assemble,
	[ASSEMBLE_ROOT] = root_assemble,
};

static int prepare_layer(const struct box *box, const struct store *store, enum layer layer,
			 const char *dir, struct error *err)
{
	const struct layer_row *row = layer_row(layer);
	auto_json json_t *owners = row->keeps_owners ? json_object() : NULL;
	struct assembly assembly = {.box = box,
				    .store = store,
				    .layer = layer,
				    .dir = dir,
				    .tree = TREE_INIT,
				    .owners = owners};
	bool failed = tree_create(&assembly.tree, dir, err) < 0 ||
		      assemblers[row->assembly](&assembly, err) < 0 ||
		      downloads_alter(&assembly, err) < 0 || owners_write(&assembly, err) < 0 ||
		      tree_settle(dir, err) < 0;
	tree_clear(&assembly.tree);
	return failed ? fail_wrap(err, "the %s layer", row->name) : 0;
}

enum layer_state { MISSING, BEGUN, THERE };

/* Each layer is begun as soon as it can be, while the trees of others are still being fetched. */
struct making {
	const struct box *box;
	const struct store *store;
	struct pins wanted;
	size_t urgent; /* How many of `wanted`. */
	bool is_fetching;
	enum layer_state states[LAYERS_ALL];
	struct pins unseen[LAYERS_ALL]; /* Each layer's pins, until their trees have been seen. */
	struct turns turns;
	struct workers workers; /* The tag of the one that fetches is NULL, of another its row. */
	enum layer layer;	/* For the worker being started. */
};

static void making_clear(struct making *making)
{
	workers_clear(&making->workers);
	turns_clear(&making->turns);
	pins_clear(&making->wanted);
	array_each (row, &all_layers)
		pins_clear(&making->unseen[row->layer]);
}

static int fetch_main(void *argument, struct error *err)
{
	const struct making *making = argument;
	return fetch_trees_in_order(making->store, &making->wanted, making->urgent, err);
}

static int layer_main(void *argument, struct error *err)
{
	const struct making *making = argument;
	const struct store *store = making->store;
	auto_free char *name = box_layer_name(making->box, making->layer);
	auto_free char *staging = scratch_make_dir(&store->scratch, "layer", err);
	auto_free char *dir = staging ? path_join(staging, name) : NULL;
	if (!dir || prepare_layer(making->box, store, making->layer, dir, err) < 0 ||
	    integrity_record(store, dir, name, err) < 0 || store_sync(store, err) < 0)
		return -1;
	return store_publish(store, dir, STORE_LAYERS, name, err);
}

static bool can_begin(struct making *making, enum layer layer)
{
	if (making->states[layer] != MISSING)
		return false;
	array_each (below, &all_layers)
		if (layer_stands_on(layer, below->layer) && making->states[below->layer] != THERE)
			return false;
	struct pins *unseen = &making->unseen[layer];
	while (unseen->count && fetch_has_tree(making->store, &unseen->items[0]))
		pins_remove(unseen, 0);
	return !unseen->count || !making->is_fetching;
}

static void note_made(struct making *making, enum layer layer)
{
	auto_free char *name = box_layer_name(making->box, layer);
	turns_give_back(&making->turns, name);
	making->states[layer] = THERE;
}

/* Does nothing if the layer cannot begin, or another run has its turn. */
static int try_layer(struct making *making, const struct layer_row *row, struct error *err)
{
	if (!can_begin(making, row->layer))
		return 0;
	auto_free char *name = box_layer_name(making->box, row->layer);
	if (!turns_take(&making->turns, name))
		return 0;
	if (!is_missing(making->box, making->store, row->layer)) {
		note_made(making, row->layer);
		return 0;
	}
	if (!making->is_fetching)
		console_status("  assemble   %s", row->name);
	making->layer = row->layer;
	making->states[row->layer] = BEGUN;
	return workers_start(&making->workers, layer_main, making, (void *)row, err);
}

static int start_layers(struct making *making, size_t at_once, struct error *err)
{
	array_each (row, &all_layers)
		if (row->is_slow && making->workers.count < at_once &&
		    try_layer(making, row, err) < 0)
			return -1;
	array_each (row, &all_layers)
		if (making->workers.count < at_once && try_layer(making, row, err) < 0)
			return -1;
	return 0;
}

/* NULL once the box is whole. */
static const struct layer_row *first_unmade(const struct making *making)
{
	array_each (row, &all_layers)
		if (making->states[row->layer] != THERE)
			return row;
	return NULL;
}

static int make_layers(struct making *making, struct error *err)
{
	/* One more than the cores, since each waits for the disk at its end. */
	size_t at_once = machine_measure().cores + 1;
	making->is_fetching = true;
	if (workers_start(&making->workers, fetch_main, making, NULL, err) < 0)
		return -1;
	for (;;) {
		if (start_layers(making, at_once + making->is_fetching, err) < 0)
			return -1;
		const struct layer_row *unmade = first_unmade(making);
		if (!unmade && !making->is_fetching)
			return 0;
		if (making->workers.count) {
			turns_keep(&making->turns);
		} else {
			auto_free char *what = xasprintf("assembling the %s layer", unmade->name);
			turns_say_waiting(&making->turns, what);
		}
		struct worker_event event;
		if (workers_attend(&making->workers, &event, err) < 0)
			return -1;
		const struct layer_row *row = event.tag;
		if (event.news == WORKER_DONE && row)
			note_made(making, row->layer);
		else if (event.news == WORKER_DONE)
			making->is_fetching = false;
	}
}

static void mention_licence(const struct store *store)
{
	if (store_first_time(store, "nvidia-licence"))
		console_line("  licence    NVIDIA's licence applies to CUDA: %s\n"
			     "             The box has copies in " BOX_CUDA "/share/licenses.",
			     profile_value(profile("sources", CHANNEL_NVIDIA), "licence"));
}

struct restore_call {
	struct restoring restoring;
	const struct channel_pins *group;
};

static int restore_main(void *argument, struct error *err)
{
	const struct restore_call *call = argument;
	return call->group->channel->restore(&call->restoring, &call->group->pins, err);
}

/* A channel restores only what the store lacks, so a run that had to wait finds little to do. */
static int restore_in_turn(struct restore_call *call, struct error *err)
{
	const struct store *store = call->restoring.store;
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	array_each (pin, &call->group->pins)
		if (!fetch_has_tree(store, pin))
			strvec_pushf(&names, "restore-%s", pin->sha256.hex);
	if (!names.count)
		return restore_main(call, err);
	strvec_sort(&names);
	auto_free char *what = xasprintf("fetching from %s", call->group->channel->name);
	return turns_run(store, &names, what, restore_main, call, err);
}

int prepare_restore(const struct box *box, const struct store *store, const struct pins *pins,
		    struct error *err)
{
	if (store->settings->mirror)
		return 0;
	auto_clear(by_channel) struct by_channel groups = {0};
	array_each (pin, pins)
		if (channel_of(pin)->restore)
			by_channel_add(&groups, pin);
	struct restore_call call = {
		.restoring = {.store = store, .cell = box->cell, .locked = &box->pins}};
	array_each (group, &groups) {
		call.group = group;
		if (restore_in_turn(&call, err) < 0)
			return -1;
	}
	return 0;
}

int prepare_box(const struct box *box, const struct store *store, struct error *err)
{
	if (!prepare_is_needed(box, store))
		return box_check_host(box, err);
	auto_clear(making) struct making making = {
		.box = box, .store = store, .turns = turns_open(store)};
	array_each (row, &all_layers) {
		making.states[row->layer] = is_missing(box, store, row->layer) ? MISSING : THERE;
		if (making.states[row->layer] == MISSING)
			list_pins(box, row->layer, &making.unseen[row->layer]);
	}
	making.urgent = list_wanted(box, store, &making.wanted);
	if (making.states[LAYER_CUDA] == MISSING)
		mention_licence(store);
	bool failed = box_check_host(box, err) < 0 ||
		      prepare_restore(box, store, &making.wanted, err) < 0 ||
		      make_layers(&making, err) < 0;
	console_status("%s", "");
	return failed ? -1 : 0;
}
