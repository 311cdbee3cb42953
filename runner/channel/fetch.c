#include "channel/fetch.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "channel/incoming.h"
#include "channel/mirror.h"
#include "store/checked.h"
#include "store/claim.h"
#include "store/ownership.h"
#include "store/publish.h"
#include "store/snapshot.h"
#include "store/unpack.h"
#include "util/console.h"
#include "util/file.h"
#include "util/libarchive.h"
#include "util/machine.h"
#include "util/text.h"

/* Toolkits and compilers unpack to between two and five times their size. */
enum { UNPACKED_FACTOR = 4 };
/* How much longer bzip2 takes than zstd to unpack a byte. */
enum { BZIP2_FACTOR = 20 };

enum goal { GOAL_TREES, GOAL_ARCHIVES };

/* A pin's turn lasts from the start of its download, or of its unpacking, until it is STORED. */
enum state {
	LACKING, /* Its archive is to be downloaded. */
	COMING,
	AWAITED, /* Another run had its turn. */
	READY,	 /* To be unpacked. */
	UNPACKING,
	STAGED, /* All is in the scratch folder, and may not be on the disk yet. */
	PUBLISHING,
	STORED,
};

struct item {
	const struct pin *pin;
	enum state state;
	bool is_urgent;
	bool is_incoming; /* This run has downloaded its archive; see incoming.h. */
};

struct items {
	struct item *items;
	size_t count;
};

struct fetch {
	const struct store *store;
	enum goal goal;
	struct ownership ownership;
	struct items wanted;   /* The urgent ones first, and then the slowest to unpack. */
	struct pins snapshots; /* Only a mirror has these. */
	char *staging;
	struct turns turns;
	struct workers workers;	 /* An unpacker's tag is its item. */
	size_t downloaders;	 /* Their tag is this member. */
	const struct item *next; /* For the unpacker being started. */
};

static void fetch_clear(struct fetch *fetch)
{
	cleanup_free(&fetch->wanted.items);
	pins_clear(&fetch->snapshots);
	cleanup_free(&fetch->staging);
	ownership_clear(&fetch->ownership);
}

/*
 * A folder of the user's that merely has the pin's hash for its name is not the pin's tree. A link
 * is taken at its word: it is how one store borrows from another.
 */
static bool has_tree(struct ownership *ownership, const struct pin *pin)
{
	struct error ignored = ERROR_INIT;
	struct stat st;
	auto_free char *tree = store_locate(ownership->settings, STORE_TREES, pin->sha256.hex);
	auto_free char *own = store_own_path(ownership->settings, STORE_TREES, pin->sha256.hex);
	if (lstat(tree, &st) < 0)
		return false;
	if (!same(tree, own) || S_ISLNK(st.st_mode) ||
	    ownership_of(ownership, STORE_TREES, pin->sha256.hex) == OWNER_CUDABOX)
		return true;
	return pin_is_snapshot(pin) && snapshot_check(tree, pin, &ignored) == 0;
}

bool fetch_has_tree(const struct store *store, const struct pin *pin)
{
	auto_clear(ownership) struct ownership ownership = OWNERSHIP_INIT(store->settings);
	return has_tree(&ownership, pin);
}

bool fetch_has_archive(const struct store *store, const char *sha256)
{
	auto_free char *archive = store_path(store, STORE_ARCHIVES, sha256);
	return checked_matches(archive, sha256);
}

bool fetch_is_missing(const struct store *store, const struct pin *pin)
{
	return !fetch_has_tree(store, pin) && !fetch_has_archive(store, pin->sha256.hex);
}

void fetch_list_missing(const struct store *store, const struct pins *pins, struct pins *missing)
{
	array_each (pin, pins)
		if (!channel_of(pin)->is_installed &&
		    !store_has(store, STORE_TREES, pin->sha256.hex) &&
		    !store_has(store, STORE_ARCHIVES, pin->sha256.hex))
			pins_add_copy(missing, pin);
}

bool fetch_is_barred(const struct store *store)
{
	const char *mirror = store->settings->mirror;
	return store->settings->offline && !(mirror && text_after(mirror, "file:"));
}

int fetch_refuse_missing(const struct pins *missing, struct error *err)
{
	array_each (pin, missing)
		console_line("  missing: %s/%s", pin->channel, pin->path);
	return fail(err, "the store lacks %zu archive%s (%s); run once without --offline",
		    missing->count, text_plural(missing->count),
		    text_size(pins_size(missing)).text);
}

static size_t count_at(const struct fetch *fetch, enum state state)
{
	size_t count = 0;
	array_each (item, &fetch->wanted)
		count += item->state == state;
	return count;
}

static void move_all(struct fetch *fetch, enum state from, enum state to)
{
	array_each (item, &fetch->wanted)
		if (item->state == from)
			item->state = to;
}

/* Where a pin stands by what the store has now: STORED, READY or LACKING. */
static enum state state_in_store(struct fetch *fetch, const struct pin *pin)
{
	if (fetch->goal == GOAL_TREES && has_tree(&fetch->ownership, pin))
		return STORED;
	if (!fetch_has_archive(fetch->store, pin->sha256.hex))
		return LACKING;
	return fetch->goal == GOAL_TREES ? READY : STORED;
}

static uint64_t effort(const struct pin *pin)
{
	return pin->size * (text_ends_with(pin->path, ".bz2") ? BZIP2_FACTOR : 1);
}

static int compare_items(const void *left, const void *right)
{
	const struct item *a = left, *b = right;
	if (a->is_urgent != b->is_urgent)
		return a->is_urgent ? -1 : 1;
	if (effort(a->pin) == effort(b->pin))
		return 0;
	return effort(a->pin) > effort(b->pin) ? -1 : 1;
}

static void sort_out(struct fetch *fetch, const struct pins *pins, size_t urgent)
{
	array_each (pin, pins) {
		if (pin_is_snapshot(pin)) {
			if (!has_tree(&fetch->ownership, pin))
				pins_add_copy(&fetch->snapshots, pin);
			continue;
		}
		const struct item item = {.pin = pin,
					  .state = state_in_store(fetch, pin),
					  .is_urgent = (size_t)(pin - pins->items) < urgent};
		if (item.state != STORED)
			*array_push(&fetch->wanted) = item;
	}
	if (fetch->wanted.count)
		qsort(fetch->wanted.items, fetch->wanted.count, sizeof(struct item), compare_items);
}

/* Fails, before any download, unless all that is lacking can be had and has room. */
static int check_lacking(const struct fetch *fetch, struct pins *missing, struct error *err)
{
	uint64_t to_unpack = 0;
	array_each (item, &fetch->wanted) {
		if (item->state == LACKING)
			pins_add_copy(missing, item->pin);
		if (fetch->goal == GOAL_TREES && (item->state == LACKING || item->state == READY))
			to_unpack += item->pin->size;
	}
	array_each (pin, &fetch->snapshots)
		pins_add_copy(missing, pin);
	if (missing->count && fetch_is_barred(fetch->store))
		return fetch_refuse_missing(missing, err);
	array_each (pin, missing)
		if (!fetch->store->settings->mirror && !channel_of(pin)->base_url)
			return fail(err,
				    "the store's copy of %s is damaged or gone; run 'cudabox store "
				    "check'",
				    pin->path);
	return store_check_room(fetch->store, pins_size(missing) + UNPACKED_FACTOR * to_unpack,
				err);
}

/* Runs in a downloader, which so takes each turn only when it has a connection to spare. */
static bool may_download(const struct pin *pin, void *context)
{
	struct fetch *fetch = context;
	if (!turns_take(&fetch->turns, pin->sha256.hex))
		return false;
	if (state_in_store(fetch, pin) == LACKING)
		return true;
	turns_give_back(&fetch->turns, pin->sha256.hex);
	return false;
}

static int start_downloader(struct fetch *fetch, worker_main *run, const struct pins *pins,
			    struct error *err)
{
	struct incoming incoming = {.store = fetch->store,
				    .pins = pins,
				    .turns = &fetch->turns,
				    .may_begin = may_download,
				    .context = fetch};
	fetch->downloaders++;
	return workers_start(&fetch->workers, run, &incoming, &fetch->downloaders, err);
}

static int start_downloads(struct fetch *fetch, struct error *err)
{
	auto_clear(pins) struct pins missing = PINS_INIT;
	if (check_lacking(fetch, &missing, err) < 0)
		return -1;
	array_each (pin, &fetch->snapshots)
		if (mirror_get_snapshot(fetch->store, pin, err) < 0)
			return incoming_blame_mirror(err);
	pins_clear(&fetch->snapshots);
	if (missing.count)
		console_line("  download   %zu archive%s, %s", missing.count,
			     text_plural(missing.count), text_size(pins_size(&missing)).text);

	auto_clear(pins) struct pins by_curl = PINS_INIT;
	auto_clear(by_channel) struct by_channel by_program = {0};
	array_each (item, &fetch->wanted) {
		if (item->state != LACKING)
			continue;
		item->state = COMING;
		if (incoming_needs_program(fetch->store, item->pin))
			by_channel_add(&by_program, item->pin);
		else
			pins_add_copy(&by_curl, item->pin);
	}
	if (by_curl.count && start_downloader(fetch, incoming_by_curl, &by_curl, err) < 0)
		return -1;
	array_each (group, &by_program)
		if (start_downloader(fetch, incoming_by_program, &group->pins, err) < 0)
			return -1;
	return 0;
}

static int unpack_main(void *argument, struct error *err)
{
	const struct fetch *fetch = argument;
	const struct pin *pin = fetch->next->pin;
	auto_free char *folder = path_join(fetch->staging, pin->sha256.hex);
	auto_free char *incoming = incoming_path(fetch->store, pin);
	if (fetch->next->is_incoming)
		return unpack_archive(incoming, path_name(pin->path), folder, UNPACK_LIMITS, err);
	if (checked_unpack(fetch->store, pin->sha256.hex, path_name(pin->path), folder, err) == 0)
		return 0;
	if (err->status != EXIT_FAILED)
		return -1;
	err->status = EXIT_HOST;
	return fail_advise(err,
			   "It was sound a moment ago, and nothing of it was used. Run again.");
}

static int start_unpackers(struct fetch *fetch, size_t cores, struct error *err)
{
	size_t running = count_at(fetch, UNPACKING);
	array_each (item, &fetch->wanted) {
		if (item->state != READY || running >= cores)
			continue;
		if (!item->is_incoming && (!turns_take(&fetch->turns, item->pin->sha256.hex) ||
					   has_tree(&fetch->ownership, item->pin))) {
			item->state = AWAITED;
			continue;
		}
		fetch->next = item;
		item->state = UNPACKING;
		running++;
		if (workers_start(&fetch->workers, unpack_main, fetch, item, err) < 0)
			return -1;
	}
	return 0;
}

static int publish_main(void *argument, struct error *err)
{
	const struct fetch *fetch = argument;
	const struct store *store = fetch->store;
	if (store_sync(store, err) < 0)
		return -1;
	array_each (item, &fetch->wanted) {
		if (item->state != PUBLISHING)
			continue;
		const char *name = item->pin->sha256.hex;
		auto_free char *archive = incoming_path(store, item->pin);
		auto_free char *tree = path_join(fetch->staging, name);
		if (item->is_incoming &&
		    store_publish(store, archive, STORE_ARCHIVES, name, err) < 0)
			return -1;
		if (fetch->goal == GOAL_TREES &&
		    store_publish(store, tree, STORE_TREES, name, err) < 0)
			return -1;
		turns_give_back(&fetch->turns, name);
	}
	return 0;
}

/*
 * One sync serves many pins. So they are published when the last urgent one is unpacked, and when
 * there is nothing to unpack: other runs may be waiting for them, as we may be for theirs.
 */
static bool is_time_to_publish(const struct fetch *fetch)
{
	if (!count_at(fetch, STAGED) || count_at(fetch, PUBLISHING))
		return false;
	bool has_urgent = false, awaits_urgent = false;
	array_each (item, &fetch->wanted) {
		has_urgent |= item->is_urgent && item->state == STAGED;
		awaits_urgent |= item->is_urgent && item->state < STAGED && item->state != AWAITED;
	}
	return !count_at(fetch, UNPACKING) || (has_urgent && !awaits_urgent);
}

/* Finds what other runs have done meanwhile, and takes over what they have given up. */
static void look_at_awaited(struct fetch *fetch)
{
	array_each (item, &fetch->wanted) {
		if (item->state != AWAITED || !turns_take(&fetch->turns, item->pin->sha256.hex))
			continue;
		item->state = state_in_store(fetch, item->pin);
		if (item->state == STORED)
			turns_give_back(&fetch->turns, item->pin->sha256.hex);
	}
}

static int start_work(struct fetch *fetch, size_t cores, struct error *err)
{
	if (!fetch->downloaders) {
		look_at_awaited(fetch);
		if (count_at(fetch, LACKING) && start_downloads(fetch, err) < 0)
			return -1;
	}
	if (start_unpackers(fetch, cores, err) < 0)
		return -1;
	if (!is_time_to_publish(fetch))
		return 0;
	move_all(fetch, STAGED, PUBLISHING);
	return workers_start(&fetch->workers, publish_main, fetch, NULL, err);
}

static void note_event(struct fetch *fetch, const struct worker_event *event)
{
	array_each (item, &fetch->wanted) {
		if (event->news != WORKER_SIGNAL || !same(item->pin->sha256.hex, event->text))
			continue;
		item->is_incoming = true;
		item->state = fetch->goal == GOAL_TREES ? READY : STAGED;
	}
	if (event->news != WORKER_DONE)
		return;
	if (!event->tag)
		move_all(fetch, PUBLISHING, STORED);
	else if (event->tag != &fetch->downloaders)
		((struct item *)event->tag)->state = STAGED;
	else if (--fetch->downloaders == 0)
		move_all(fetch, COMING, AWAITED);
}

/* A downloader shows its own progress. */
static void show_progress(struct fetch *fetch)
{
	size_t left = 0;
	const struct item *awaited = NULL;
	array_each (item, &fetch->wanted) {
		left += item->state < STAGED;
		if (!awaited && item->state == AWAITED)
			awaited = item;
	}
	if (awaited && !fetch->workers.count) {
		auto_free char *what = xasprintf("fetching %s", path_name(awaited->pin->path));
		turns_say_waiting(&fetch->turns, what);
	} else if (!fetch->downloaders) {
		console_status("  unpack     %zu of %zu archives", fetch->wanted.count - left,
			       fetch->wanted.count);
	}
}

static int store_all(struct fetch *fetch, struct error *err)
{
	size_t cores = machine_measure().cores;
	/* libarchive is loaded here once, so that each of many workers need not load it. */
	if (start_downloads(fetch, err) < 0 || libarchive_load(err) < 0)
		return -1;
	for (;;) {
		if (start_work(fetch, cores, err) < 0)
			return -1;
		if (count_at(fetch, STORED) == fetch->wanted.count)
			return 0;
		if (fetch->workers.count > fetch->downloaders)
			turns_keep(&fetch->turns);
		show_progress(fetch);
		struct worker_event event;
		if (workers_attend(&fetch->workers, &event, err) < 0)
			return -1;
		note_event(fetch, &event);
	}
}

/* After a failure, so that no whole download is lost. */
static void keep_incoming(const struct fetch *fetch)
{
	struct error ignored = ERROR_INIT;
	array_each (item, &fetch->wanted) {
		if (!item->is_incoming)
			continue;
		auto_free char *path = incoming_path(fetch->store, item->pin);
		auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
		if (fd >= 0 && fsync(fd) == 0)
			store_publish(fetch->store, path, STORE_ARCHIVES, item->pin->sha256.hex,
				      &ignored);
	}
}

static int run_fetch(struct fetch *fetch, struct error *err)
{
	fetch->staging = scratch_make_dir(&fetch->store->scratch, "trees", err);
	if (!fetch->staging)
		return -1;
	fetch->turns = turns_open(fetch->store);
	int result = store_all(fetch, err);
	workers_clear(&fetch->workers);
	if (result < 0)
		keep_incoming(fetch);
	turns_clear(&fetch->turns);
	return result;
}

static int fetch_all(const struct store *store, const struct pins *pins, size_t urgent,
		     enum goal goal, struct error *err)
{
	auto_clear(strvec) struct strvec entries = STRVEC_INIT;
	claim_list_pins(&entries, pins);
	claim_entries(store, &entries);
	auto_clear(pins) struct pins distinct = PINS_INIT;
	array_each (pin, pins)
		pins_add_copy(&distinct, pin);
	auto_clear(fetch) struct fetch fetch = {
		.store = store, .ownership = OWNERSHIP_INIT(store->settings), .goal = goal};
	sort_out(&fetch, &distinct, urgent);
	int result = fetch.wanted.count || fetch.snapshots.count ? run_fetch(&fetch, err) : 0;
	console_status("%s", "");
	return result;
}

int fetch_trees(const struct store *store, const struct pins *pins, struct error *err)
{
	return fetch_all(store, pins, 0, GOAL_TREES, err);
}

int fetch_trees_in_order(const struct store *store, const struct pins *pins, size_t urgent,
			 struct error *err)
{
	return fetch_all(store, pins, urgent, GOAL_TREES, err);
}

int fetch_archives(const struct store *store, const struct pins *pins, struct error *err)
{
	return fetch_all(store, pins, 0, GOAL_ARCHIVES, err);
}
