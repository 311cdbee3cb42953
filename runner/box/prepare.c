#include "box/prepare.h"

#include "box/borrowed.h"
#include "box/cuda.h"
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

static void list_wanted(const struct box *box, const struct store *store, struct pins *wanted)
{
	array_each (row, &all_layers)
		if (layer_is_pinned(row->layer) && is_missing(box, store, row->layer))
			array_each (pin, &box->pins.of[row->layer]->pins)
				pins_add_copy(wanted, pin);
	if (is_missing(box, store, LAYER_CUDA))
		borrowed_list(box->cell, &box->pins, wanted);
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
		      owners_write(&assembly, err) < 0 || tree_settle(dir, err) < 0;
	tree_clear(&assembly.tree);
	return failed ? fail_wrap(err, "the %s layer", row->name) : 0;
}

enum layer_state { MISSING, BEGUN, THERE };

struct making {
	const struct box *box;
	const struct store *store;
	enum layer layer; /* For the worker being started. */
	enum layer_state states[LAYERS_ALL];
};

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

static bool can_begin(const struct making *making, enum layer layer)
{
	array_each (below, &all_layers)
		if (layer_stands_on(layer, below->layer) && making->states[below->layer] != THERE)
			return false;
	return making->states[layer] == MISSING;
}

/* NULL if no layer can begin now. */
static const struct layer_row *next_layer(const struct making *making)
{
	array_each (row, &all_layers)
		if (row->is_slow && can_begin(making, row->layer))
			return row;
	array_each (row, &all_layers)
		if (can_begin(making, row->layer))
			return row;
	return NULL;
}

static int make_layers(const struct box *box, const struct store *store, struct error *err)
{
	struct making making = {.box = box, .store = store};
	array_each (row, &all_layers)
		making.states[row->layer] = is_missing(box, store, row->layer) ? MISSING : THERE;
	/* One more than the cores, since each waits for the disk at its end. */
	size_t at_once = machine_measure().cores + 1;
	auto_clear(workers) struct workers workers = WORKERS_INIT;
	for (;;) {
		while (workers.count < at_once) {
			const struct layer_row *next = next_layer(&making);
			if (!next)
				break;
			making.layer = next->layer;
			console_status("  assemble   %s", next->name);
			making.states[making.layer] = BEGUN;
			if (workers_start(&workers, layer_main, &making,
					  &making.states[making.layer], err) < 0)
				return -1;
		}
		if (!workers.count)
			return 0;
		struct worker_event event;
		if (workers_wait(&workers, &event, err) < 0)
			return -1;
		worker_relay(&event);
		if (event.news == WORKER_FAILED) {
			*err = event.error;
			return -1;
		}
		if (event.news == WORKER_DONE)
			*(enum layer_state *)event.tag = THERE;
	}
}

static void mention_licence(const struct store *store)
{
	if (store_first_time(store, "nvidia-licence"))
		console_line("  licence    NVIDIA's licence applies to CUDA: %s\n"
			     "             The box has copies in " BOX_CUDA "/share/licenses.",
			     profile_value(profile("sources", CHANNEL_NVIDIA), "licence"));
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
	const struct restoring restoring = {
		.store = store, .cell = box->cell, .locked = &box->pins};
	array_each (group, &groups)
		if (group->channel->restore(&restoring, &group->pins, err) < 0)
			return -1;
	return 0;
}

int prepare_box(const struct box *box, const struct store *store, struct error *err)
{
	auto_clear(pins) struct pins wanted = PINS_INIT;
	claim(box, store);
	list_wanted(box, store, &wanted);
	if (is_missing(box, store, LAYER_CUDA))
		mention_licence(store);
	bool failed = box_check_host(box, err) < 0 ||
		      prepare_restore(box, store, &wanted, err) < 0 ||
		      fetch_trees(store, &wanted, err) < 0 || make_layers(box, store, err) < 0;
	console_status("%s", "");
	return failed ? -1 : 0;
}
