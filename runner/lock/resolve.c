#include "lock/resolve.h"

#include "channel/cuda_from.h"
#include "channel/local.h"
#include "channel/origins.h"
#include "lock/toolkit.h"
#include "util/console.h"

/* The key of the recipe that asked for what could not be pinned. */
static enum key key_at_fault(const struct request *request, const struct error *err)
{
	const struct cell *cell = request->cell;
	int slot = request->slot;
	if (slot_is_origin(slot))
		return request_origin(request)->name ? KEY_FETCH_SOURCE : KEY_SOURCE;
	if (slot == SLOT_PREFETCH)
		return KEY_PREFETCH;
	if (slot_is_use(slot))
		return KEY_USE_PATH;
	if (slot == LAYER_PACKAGES && !cell->packages.count)
		return KEY_PYTHON;
	enum key key;
	if (lock_toolkit_find_fault(request, err, &key))
		return key;
	return layer_row(slot)->blamed;
}

static int blame(const struct recipe *recipe, const struct request *request, struct error *err)
{
	if (err->status != EXIT_USAGE)
		return -1;
	const char *name = slot_is_origin(request->slot) ? request_origin(request)->name : NULL;
	if (slot_is_use(request->slot))
		name = request->cell->uses.items[request->slot - SLOT_USE].name;
	enum key key = key_at_fault(request, err);
	if (request->cell->user)
		return cell_blame(request->cell, key, name, err);
	return recipe_blame(recipe, recipe_find(recipe, key, name, request->cell->name), err);
}

static int ask_channel(const struct lock *lock, const struct lock_update *update,
		       const struct request *request, struct pinset *set, struct error *err)
{
	int slot = request->slot;
	if (slot_is_origin(slot))
		return channel_of_origin(request_origin(request))->resolve(request, set, err);
	if (slot == SLOT_PREFETCH)
		return update->prefetch(request->cell, lock, request->resolver->store, set, err);
	if (slot_is_use(slot))
		return update->pin_folder(request->cell, slot, request->resolver->store, set, err);
	switch (layer_row(slot)->pinned_from) {
	case PINNED_FROM_CONDA:
		return channel_conda.resolve(request, set, err);
	case PINNED_FROM_PYPI:
		return channel_pypi.resolve(request, set, err);
	case PINNED_FROM_CUDA_CHANNELS:
		return cuda_from_resolve(request, set, err);
	case PINNED_NOWHERE:
		break;
	}
	bug("the %s layer has no pins", layer_name(slot));
}

static bool is_on_this_machine(const struct request *request)
{
	if (slot_is_use(request->slot))
		return true;
	if (!slot_is_origin(request->slot))
		return lock_toolkit_is_local(request);
	auto_free char *path = local_origin(request_origin(request));
	return path;
}

static void say_why(const struct request *request, const char *change)
{
	auto_clear(strvec) struct strvec reasons = STRVEC_INIT;
	if (*change)
		strvec_push(&reasons, change);
	lock_toolkit_list_replaced(&reasons, request);
	strvec_each (reason, &reasons)
		console_line("  lock       %s", reason);
}

int lock_resolve(struct lock *lock, const struct lock_update *update, const struct request *request,
		 const char *key, const char *change, struct error *err)
{
	const struct cell *cell = request->cell;
	int slot = request->slot;
	const struct settings *settings = request->resolver->store->settings;
	const char *obstacle = settings->offline ? "--offline" : "CUDABOX_MIRROR";
	if ((settings->offline || settings->mirror) && !is_on_this_machine(request)) {
		if (*change)
			return fail(err, "%s; run 'cudabox lock' without %s", change, obstacle);
		return fail(err, "the lock lacks \"%s\"; run 'cudabox lock' without %s", key,
			    obstacle);
	}
	say_why(request, change);
	if (store_begin(request->resolver->store, err) < 0)
		return -1;

	console_status("  lock       %s", key);
	auto_clear(pinset) struct pinset set = {.key = xstrdup(key),
						.asked = lock_key_fields(cell, slot)};
	if (ask_channel(lock, update, request, &set, err) < 0)
		return blame(update->recipe, request, err);
	set.for_key_only = lock_toolkit_is_for_key_only(lock, update, request, key);
	lock_put(lock, &set);
	return 0;
}
