#include "store/inventory.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "store/claim.h"
#include "store/integrity.h"
#include "util/file.h"
#include "util/text.h"
#include "util/tree.h"

static int weigh(const struct tree_entry *entry, void *bytes, struct error *err)
{
	(void)err;
	const struct stat *st = &entry->st;
	*(uint64_t *)bytes +=
		st->st_blocks * 512 / (S_ISDIR(st->st_mode) || !st->st_nlink ? 1 : st->st_nlink);
	return 0;
}

static void add_area(struct inventory *inventory, const char *top, const char *area,
		     const json_t *history)
{
	struct error ignored = ERROR_INIT;
	auto_free char *dir = path_join(top, area);
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	path_list_at(AT_FDCWD, dir, &names, &ignored);
	strvec_each (name, &names) {
		auto_free char *path = path_join(dir, name);
		struct tree_entry itself;
		if (lstat(path, &itself.st) < 0)
			continue;
		struct holding *holding = array_push(inventory);
		holding->entry = path_join(area, name);
		const json_t *known = json_object_get(history, holding->entry);
		holding->label = xstrdup(json_get_text(known, "label"));
		holding->used = known ? json_number_value(json_object_get(known, "used"))
				      : (double)itself.st.st_ctime;
		weigh(&itself, &holding->bytes, &ignored);
		if (S_ISDIR(itself.st.st_mode))
			tree_walk(path, weigh, &holding->bytes, &ignored);
		holding->path = take_ptr(&path);
	}
}

static int compare_use(const void *a, const void *b)
{
	const struct holding *first = a, *second = b;
	return first->used != second->used
		       ? (first->used > second->used) - (first->used < second->used)
		       : strcmp(first->entry, second->entry);
}

void inventory_take(struct inventory *inventory, const struct settings *settings)
{
	static const char *const areas[] = {STORE_ARCHIVES, STORE_TREES, STORE_LAYERS, STORE_CACHES,
					    STORE_PARTIAL};
	auto_json json_t *history = claim_history(settings);
	for (size_t i = 0; i < COUNT(areas); i++)
		add_area(inventory, settings->store, areas[i], history);
	add_area(inventory, settings->work, "failed", history);
	add_area(inventory, settings->work, "shell", history);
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

static void keep_only(struct inventory *inventory, const json_t *entries, bool listed)
{
	size_t kept = 0;
	array_each (holding, inventory) {
		if (!json_object_get(entries, holding->entry) == !listed)
			inventory->items[kept++] = *holding;
		else
			holding_clear(holding);
	}
	inventory->count = kept;
}

/* What was last used together goes together, since it shares its files. */
static void choose_victims(struct inventory *inventory, const json_t *held,
			   const struct gc_options *options)
{
	auto_json json_t *victims = json_object();
	uint64_t bytes = inventory_bytes(inventory);
	double last = -1, now = (double)time(NULL) + 1;
	array_each (holding, inventory) {
		bool due = holding->used == last || bytes > options->max_bytes ||
			   (options->older_than >= 0 && now - holding->used > options->older_than);
		/* What a shell left in its /out was made by hand, and cannot be fetched again. */
		if (!due || json_object_get(held, holding->entry) ||
		    path_below(holding->entry, "shell"))
			continue;
		json_put(victims, holding->entry, json_true());
		bytes -= holding->bytes;
		last = holding->used;
	}
	keep_only(inventory, victims, true);
}

/* Out of sight at once, by rename, so that no run ever sees half an entry, or has to wait long. */
static int set_aside(const struct inventory *victims, const struct store *store, struct error *err)
{
	array_each (holding, victims) {
		auto_free char *to = xasprintf("%s/removed-%zu", store->scratch.path,
					       (size_t)(holding - victims->items));
		if (rename(holding->path, to) < 0 && tree_remove(holding->path, err) < 0)
			return -1;
	}
	return 0;
}

int inventory_collect(struct inventory *inventory, const struct store *store,
		      const struct gc_options *options, struct error *err)
{
	inventory_take(inventory, store->settings);
	auto_json json_t *held = claim_list_held(store);
	choose_victims(inventory, held, options);
	if (options->dry_run)
		return 0;

	auto_clear(strvec) struct strvec victims = STRVEC_INIT;
	array_each (holding, inventory)
		strvec_push(&victims, holding->entry);
	auto_json json_t *held_now = claim_announce(store, &victims, err);
	/* A full disk is when gc is needed most; then the claims that we can see must do. */
	held_now = held_now ? held_now : claim_list_held(store);
	keep_only(inventory, held_now, false);
	int result = set_aside(inventory, store, err);
	claim_announce(store, NULL, err);
	claim_forget(store->settings);
	integrity_forget(store->settings);
	return result;
}
