#include "project/taint.h"

#include <sys/param.h>
#include <sys/stat.h>

#include "step/attempt.h"
#include "store/damage.h"
#include "store/ownership.h"
#include "store/removal.h"
#include "util/file.h"

/* Each damage_*() here returns when a check last found damage, or 0 if none ever has. */
static time_t damage_in_trees(const struct box *box, int slot)
{
	const struct pinset *set = box->pins.of[slot];
	time_t latest = 0;
	for (size_t i = 0; set && i < set->pins.count; i++) {
		time_t found =
			damage_time(box->settings, STORE_TREES, set->pins.items[i].sha256.hex);
		latest = MAX(latest, found);
	}
	return latest;
}

/* In the layer itself, or in the trees that it is assembled from. */
static time_t damage_in_layer(const struct box *box, enum layer layer)
{
	if (!box_has(box, layer))
		return 0;
	auto_free char *name = box_layer_name(box, layer);
	time_t own = damage_time(box->settings, STORE_LAYERS, name);
	time_t trees = damage_in_trees(box, layer);
	return MAX(own, trees);
}

static time_t damage_in_layers(const struct box *box)
{
	time_t latest = 0;
	array_each (row, &all_layers) {
		time_t found = damage_in_layer(box, row->layer);
		latest = MAX(latest, found);
	}
	return latest;
}

bool taint_is_in_build(const struct box *box, time_t started)
{
	if (!damage_is_known(box->settings))
		return false;
	time_t latest = damage_in_layers(box);
	for (int slot = 0; slot < SLOTS; slot++) {
		time_t found = slot_is_layer(slot) ? 0 : damage_in_trees(box, slot);
		latest = MAX(latest, found);
	}
	array_each (use, &box->cell->uses) {
		time_t found = *use->outputs.hex
				       ? damage_time(box->settings, STORE_TREES, use->outputs.hex)
				       : 0;
		latest = MAX(latest, found);
	}
	return latest && started <= latest;
}

/* The last damage in anything that goes into the layer. */
static time_t damage_behind(const struct box *box, enum layer layer)
{
	const struct layer_row *row = layer_row(layer);
	if (row->is_made_from_all)
		return damage_in_layers(box);
	time_t latest = damage_in_trees(box, layer);
	array_each (below, &all_layers) {
		time_t found =
			row->made_from[below->layer] ? damage_in_layer(box, below->layer) : 0;
		latest = MAX(latest, found);
	}
	return latest;
}

static bool is_in_own_store(const struct settings *settings, const char *path)
{
	auto_free char *dir = store_own_path(settings, STORE_LAYERS, "");
	return text_after(path, dir) != NULL;
}

/* The path of the layer if it was made before damage was found in what goes into it, else NULL. */
static char *tainted_layer(const struct box *box, enum layer layer)
{
	const struct settings *settings = box->settings;
	time_t found = box_has(box, layer) ? damage_behind(box, layer) : 0;
	if (!found)
		return NULL;
	auto_free char *name = box_layer_name(box, layer);
	auto_free char *path = store_locate(settings, STORE_LAYERS, name);
	auto_clear(ownership) struct ownership ownership = OWNERSHIP_INIT(settings);
	bool is_own = is_in_own_store(settings, path);
	if (is_own && ownership_of(&ownership, STORE_LAYERS, path_name(path)) != OWNER_CUDABOX)
		return NULL;

	/* A layer's own mtime is fixed, and a site may share its layers without their records. */
	auto_free char *record = is_own ? store_own_path(settings, STORE_RECORDS, name)
					: store_site_path(settings, STORE_RECORDS, name);
	struct stat st;
	bool is_older = false;
	if (record && stat(record, &st) == 0)
		is_older = st.st_mtime <= found;
	else if (stat(path, &st) == 0)
		is_older = st.st_ctime <= found;
	return is_older ? take_ptr(&path) : NULL;
}

/*
 * A compile cache knows a layer's files by the layer's name, not by their bytes, so it would go on
 * serving what a damaged layer compiled. The cache's own damage note says when it was last emptied.
 * Returns the cache's path if it must be emptied, else NULL.
 */
static char *tainted_cache(const struct box *box, const struct store *store)
{
	time_t found = damage_in_layers(box);
	auto_free char *cache = found ? attempt_cache_dir(box->cell, store) : NULL;
	if (!cache)
		return NULL;
	/* Notes in the site's store are about the caches of that store's owner, not this user's. */
	struct settings own = *box->settings;
	own.shared = NULL;
	return damage_time(&own, STORE_CACHES, path_name(cache)) <= found ? take_ptr(&cache) : NULL;
}

bool taint_is_in_store(const struct box *box, const struct store *store)
{
	if (!damage_is_known(box->settings))
		return false;
	array_each (row, &all_layers) {
		auto_free char *path = tainted_layer(box, row->layer);
		if (path)
			return true;
	}
	auto_free char *cache = tainted_cache(box, store);
	return cache != NULL;
}

static int remove_layer(const struct box *box, enum layer layer, struct error *err)
{
	const struct settings *settings = box->settings;
	auto_free char *path = tainted_layer(box, layer);
	if (path && is_in_own_store(settings, path)) {
		if (removal_set_aside(settings, STORE_LAYERS, path_name(path), err) < 0)
			return -1;
		/* Now the site's copy of the layer would be used, and that may be tainted too. */
		replace_text(&path, tainted_layer(box, layer));
	}
	auto_free char *name = box_layer_name(box, layer);
	return path ? store_shun(settings, STORE_LAYERS, name, err) : 0;
}

int taint_remove(const struct box *box, const struct store *store, struct error *err)
{
	const struct settings *settings = box->settings;
	if (!taint_is_in_store(box, store))
		return 0;
	array_each (row, &all_layers)
		if (remove_layer(box, row->layer, err) < 0)
			return -1;
	auto_free char *cache = tainted_cache(box, store);
	if (cache) {
		if (removal_set_aside(settings, STORE_CACHES, path_name(cache), err) < 0 ||
		    damage_note(settings, STORE_CACHES, path_name(cache), err) < 0)
			return -1;
	}
	/* Whatever this fails to delete is out of sight, and the next gc deletes it. */
	struct error ignored = ERROR_INIT;
	removal_finish(settings, &ignored);
	return 0;
}
