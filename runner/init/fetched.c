#include "init/fetched.h"

#include "channel/fetch.h"
#include "channel/local.h"
#include "channel/origins.h"
#include "util/console.h"
#include "util/file.h"
#include "util/url.h"

bool fetched_is_meant(const char *operand)
{
	return !path_is_dir(operand) && (url_is_remote(operand) || origin_names_archive(operand));
}

/* A channel is asked for a slot of a cell, so this makes up a cell that has only the origin. */
static int pin(struct pinset *set, struct origin *origin, struct store *store, struct error *err)
{
	auto_clear(resolver) struct resolver resolver = {.store = store};
	const struct cell cell = {.origins = {.items = origin, .count = 1}};
	const struct request request = {.resolver = &resolver, .cell = &cell, .slot = SLOT_ORIGIN};
	auto_free char *path = local_path(origin->address);
	if (store->settings->offline && !path)
		return fail_usage(err, "%s cannot be fetched offline", origin->shown);
	console_line("  fetch      %s", origin->shown);
	if (store_begin(store, err) < 0 ||
	    channel_of_origin(origin)->resolve(&request, set, err) < 0)
		return -1;
	return fetch_trees(store, &set->pins, err);
}

int fetched_get(struct fetched *fetched, const char *address, struct store *store,
		struct error *err)
{
	return fetched_get_at(fetched, address, NULL, store, err);
}

int fetched_get_at(struct fetched *fetched, const char *address, const char *rev,
		   struct store *store, struct error *err)
{
	auto_free char *quoted = xasprintf("\"%s\"", address);
	auto_free char *here = path_absolute(".");
	struct origin origin = {0};
	auto_clear(pinset) struct pinset set = {0};
	origin_set_address(&origin, quoted, here);
	int result = rev ? origin_set_rev(&origin, rev, err) : 0;
	if (result >= 0)
		result = origin_finish(&origin, err);
	if (result >= 0)
		result = pin(&set, &origin, store, err);
	cleanup_free(&origin.address);
	cleanup_free(&origin.shown);
	cleanup_free(&origin.rev);
	if (result < 0)
		return -1;
	fetched->dir = origins_dir(store, &set);
	if (channel_of_origin(&origin)->has_revisions)
		fetched->commit = xstrdup(set.pins.items[0].version);
	else
		fetched->sha256 = xstrdup(set.pins.items[0].sha256.hex);
	return 0;
}

void fetched_clear(struct fetched *fetched)
{
	cleanup_free(&fetched->dir);
	cleanup_free(&fetched->commit);
	cleanup_free(&fetched->sha256);
}
