#include "store/inventory.h"

#include <stdlib.h>
#include <time.h>

#include "store/claim.h"
#include "store/hold.h"
#include "store/integrity.h"
#include "store/ownership.h"
#include "store/pool.h"
#include "store/receipt.h"
#include "store/removal.h"
#include "util/file.h"
#include "util/text.h"
#include "util/tree.h"

/* All the pooled files that no tree holds any more count as this one entry. */
#define UNUSED_SOURCES WORK_SOURCES "/unused"

struct weighing {
	const struct pool *pool;
	uint64_t bytes;
};

static int weigh(const struct tree_entry *entry, void *context, struct error *err)
{
	(void)err;
	struct weighing *weighing = context;
	const struct stat *st = &entry->st;
	nlink_t sharers = S_ISDIR(st->st_mode) || !st->st_nlink ? 1 : st->st_nlink;
	/* The pool's link is not charged: its file is removed with the last tree that holds it. */
	if (sharers > 1 && pool_has(weighing->pool, st))
		sharers--;
	weighing->bytes += st->st_blocks * 512 / sharers;
	return 0;
}

static void add_area(struct inventory *inventory, struct ownership *ownership,
		     const struct pool *pool, const char *area)
{
	struct error ignored = ERROR_INIT;
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	ownership_list(ownership, area, &names);
	strvec_each (name, &names) {
		auto_free char *path = store_own_path(ownership->settings, area, name);
		struct tree_entry itself;
		if (lstat(path, &itself.st) < 0)
			continue;
		struct holding *holding = array_push(inventory);
		holding->entry = store_entry(area, name);
		const json_t *known = ownership_history(ownership, area, name);
		holding->label = xstrdup(json_get_text(known, "label"));
		holding->used = known ? json_number_value(json_object_get(known, "used"))
				      : (double)itself.st.st_ctime;
		bool is_tree = same(area, WORK_FAILED) || same(area, WORK_BUILT);
		holding->by_hand = same(area, WORK_SHELL) || (is_tree && ownership_is_edited(path));
		struct weighing weighing = {pool, 0};
		weigh(&itself, &weighing, &ignored);
		if (S_ISDIR(itself.st.st_mode))
			tree_walk(path, weigh, &weighing, &ignored);
		holding->bytes = weighing.bytes;
		holding->path = take_ptr(&path);
	}
}

static int compare_use(const void *a, const void *b)
{
	const struct holding *first = a, *second = b;
	if (first->used != second->used)
		return first->used < second->used ? -1 : 1;
	return strcmp(first->entry, second->entry);
}

void inventory_take(struct inventory *inventory, const struct settings *settings)
{
	static const char *const areas[] = {STORE_ARCHIVES, STORE_TREES, STORE_LAYERS, STORE_CACHES,
					    STORE_PARTIAL,  WORK_FAILED, WORK_BUILT,   WORK_SHELL};
	auto_clear(ownership) struct ownership ownership = OWNERSHIP_INIT(settings);
	auto_clear(pool) struct pool pool = {0};
	pool_read(&pool, settings);
	for (size_t i = 0; i < COUNT(areas); i++)
		add_area(inventory, &ownership, &pool, areas[i]);
	if (pool.unused.count)
		*array_push(inventory) = (struct holding){
			.entry = xstrdup(UNUSED_SOURCES),
			.path = path_join(settings->work, WORK_SOURCES),
			.label = xstrdup(""),
			.bytes = pool.unused_bytes,
		};
	if (inventory->count)
		qsort(inventory->items, inventory->count, sizeof(struct holding), compare_use);
}

uint64_t inventory_bytes(const struct inventory *inventory)
{
	uint64_t bytes = 0;
	array_each (holding, inventory)
		bytes += holding->bytes;
	return bytes;
}

static void holding_clear(struct holding *holding)
{
	cleanup_free(&holding->entry);
	cleanup_free(&holding->path);
	cleanup_free(&holding->label);
}

void inventory_clear(struct inventory *inventory)
{
	array_each (holding, inventory)
		holding_clear(holding);
	cleanup_free(&inventory->items);
	inventory->count = 0;
}

enum which { LISTED, UNLISTED };

static void keep_only(struct inventory *inventory, enum which which, const json_t *entries)
{
	size_t kept = 0;
	array_each (holding, inventory) {
		enum which found = json_object_get(entries, holding->entry) ? LISTED : UNLISTED;
		if (found == which)
			inventory->items[kept++] = *holding;
		else
			holding_clear(holding);
	}
	inventory->count = kept;
}

/* Entries that one run used last are removed together, since they share their files. */
static void choose_victims(struct inventory *inventory, const json_t *held,
			   const struct gc_options *options)
{
	auto_json json_t *victims = json_object();
	uint64_t bytes = inventory_bytes(inventory);
	double last = -1, now = (double)time(NULL) + 1;
	array_each (holding, inventory) {
		bool due =
			holding->used == last || bytes > options->max_bytes ||
			(options->older_than >= 0 && now - holding->used > options->older_than) ||
			same(holding->entry, UNUSED_SOURCES);
		if (!due || holding->by_hand || json_object_get(held, holding->entry))
			continue;
		json_put(victims, holding->entry, json_true());
		bytes -= holding->bytes;
		last = holding->used;
	}
	keep_only(inventory, LISTED, victims);
}

static void copy_kept(const struct inventory *inventory, struct inventory *kept)
{
	array_each (holding, inventory) {
		if (!holding->by_hand)
			continue;
		struct holding *copy = array_push(kept);
		*copy = *holding;
		copy->entry = xstrdup(holding->entry);
		copy->path = xstrdup(holding->path);
		copy->label = xstrdup(holding->label);
	}
}

/* Spares the victims that runs have claimed, and those edited in a shell that has ended since. */
static void spare_latecomers(struct inventory *victims, json_t *held)
{
	array_each (holding, victims) {
		bool is_tree = path_below(holding->entry, WORK_FAILED) ||
			       path_below(holding->entry, WORK_BUILT);
		if (is_tree && ownership_is_edited(holding->path))
			json_put(held, holding->entry, json_true());
	}
	keep_only(victims, UNLISTED, held);
}

static int set_aside_one(const struct holding *holding, const struct store *store,
			 struct error *err)
{
	if (same(holding->entry, UNUSED_SOURCES))
		return 0;
	auto_free char *area = path_dir(holding->entry);
	return removal_set_aside(store->settings, area, path_name(holding->path), err);
}

/* Archives go last: a tree that a kill left without its archive would count as damaged. */
static int set_aside(const struct inventory *victims, const struct store *store, struct error *err)
{
	array_each (holding, victims)
		if (!path_below(holding->entry, STORE_ARCHIVES) &&
		    set_aside_one(holding, store, err) < 0)
			return -1;
	array_each (holding, victims)
		if (path_below(holding->entry, STORE_ARCHIVES) &&
		    set_aside_one(holding, store, err) < 0)
			return -1;
	return 0;
}

int inventory_collect(struct inventory *removed, struct inventory *kept, const struct store *store,
		      const struct gc_options *options, struct error *err)
{
	inventory_take(removed, store->settings);
	array_each (holding, removed)
		if (path_below(holding->entry, WORK_FAILED) && options->is_edited(holding->path))
			holding->by_hand = true;
	copy_kept(removed, kept);
	auto_json json_t *held = claim_list_held(store);
	choose_victims(removed, held, options);
	if (options->dry_run)
		return 0;

	struct error ignored = ERROR_INIT;
	auto_clear(strvec) struct strvec victims = STRVEC_INIT;
	array_each (holding, removed)
		strvec_push(&victims, holding->entry);
	auto_json json_t *held_now = claim_announce(store, &victims, &ignored);
	/*
	 * On a full disk gc cannot announce, yet is needed most. It then goes by the claims alone.
	 */
	if (!held_now)
		held_now = claim_list_held(store);
	spare_latecomers(removed, held_now);
	int result = set_aside(removed, store, err);
	/* The slow part comes after this, so that no run has to wait for it. */
	claim_end_announcement(store);
	if (removal_finish(store->settings, err) < 0)
		result = -1;
	pool_remove_unused(store->settings);
	hold_forget(store->settings);
	claim_forget(store);
	integrity_forget(store->settings);
	receipt_forget(store->settings);
	return result;
}
