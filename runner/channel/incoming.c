#include "channel/incoming.h"

#include <fcntl.h>
#include <stdio.h>

#include "channel/mirror.h"
#include "store/download.h"
#include "store/ownership.h"
#include "util/file.h"
#include "util/text.h"
#include "util/tree.h"

char *incoming_path(const struct store *store, const struct pin *pin)
{
	return xasprintf("%s/%s" STORE_PARTIAL_SUFFIX, store->scratch.path, pin->sha256.hex);
}

bool incoming_needs_program(const struct store *store, const struct pin *pin)
{
	const struct channel *channel = channel_of(pin);
	return !store->settings->mirror && channel->download && !channel->base_url(store);
}

/*
 * Whether a failure to get a pin from the mirror may be the mirror's fault: it lacks the file, or
 * sent a wrong or damaged one. An error that has an errno, such as "Permission denied", is this
 * machine's. The exception is ENOENT: a tar causes it with a hard link to a file that it lacks.
 */
static bool may_be_mirrors_fault(const struct error *err)
{
	if (err->kind == ERROR_OTHER)
		return !err->errnum || err->errnum == ENOENT;
	return err->kind == ERROR_NOT_FOUND || err->kind == ERROR_WRONG_CONTENTS;
}

int incoming_blame_mirror(struct error *err)
{
	if (!may_be_mirrors_fault(err))
		return -1;
	return fail_advise(err, "CUDABOX_MIRROR is the only source. Run 'cudabox mirror' on this "
				"recipe again, where there is a network.");
}

/* Takes over an earlier run's unfinished download. The rename keeps other runs from it. */
static void take_partial(const struct store *store, const struct download *download)
{
	auto_clear(ownership) struct ownership ownership = OWNERSHIP_INIT(store->settings);
	auto_free char *partial = store_path(store, STORE_PARTIAL, download->sha256);
	if (ownership_of(&ownership, STORE_PARTIAL, path_name(partial)) == OWNER_CUDABOX)
		rename(partial, download->path);
}

static bool on_beginning(const struct download *download, void *context)
{
	const struct incoming *incoming = context;
	if (!incoming->may_begin(download->tag, incoming->context))
		return false;
	take_partial(incoming->store, download);
	return true;
}

static void on_downloaded(const struct download *download, void *context)
{
	(void)context;
	worker_signal(download->sha256);
}

static char *url_of(const struct store *store, const struct pin *pin)
{
	if (store->settings->mirror)
		return mirror_url(store->settings, pin);
	return settings_url_below(channel_of(pin)->base_url(store), pin->path);
}

int incoming_by_curl(void *argument, struct error *err)
{
	struct incoming *incoming = argument;
	const struct store *store = incoming->store;
	auto_clear(downloads) struct downloads downloads = {0};
	array_each (pin, incoming->pins)
		*array_push(&downloads) = (struct download){
			.url = url_of(store, pin),
			.path = incoming_path(store, pin),
			.size = pin->size,
			.sha256 = pin->sha256.hex,
			.tag = pin,
		};
	struct progress progress = progress_start(pins_size(incoming->pins));
	progress.turns = incoming->turns;
	const struct download_options options = {
		.timeout = store->settings->timeout,
		.progress = &progress,
		.may_begin = on_beginning,
		.finished = on_downloaded,
		.context = incoming,
	};
	const struct download *failed;
	if (download_all(&downloads, &options, &failed, err) == 0)
		return 0;
	if (store->settings->mirror)
		return incoming_blame_mirror(err);
	return failed ? channel_cure(channel_of(failed->tag), err) : -1;
}

int incoming_check(const char *path, const struct pin *pin, struct error *err)
{
	struct sha256 got;
	if (file_hash_at(AT_FDCWD, path, &got, err) < 0) {
		/* The program that was to download it ended well, but did not get this file. */
		return path_exists(path) ? -1 : fail_as(err, ERROR_NOT_FOUND);
	}
	if (same(got.hex, pin->sha256.hex))
		return 0;
	fail(err, "%s has the sha256 %s, not the pinned %s", pin->path, got.hex, pin->sha256.hex);
	return fail_as(err, ERROR_WRONG_CONTENTS);
}

int incoming_by_program(void *argument, struct error *err)
{
	const struct incoming *incoming = argument;
	const struct store *store = incoming->store;
	auto_clear(pins) struct pins pins = PINS_INIT;
	array_each (pin, incoming->pins)
		if (incoming->may_begin(pin, incoming->context))
			pins_add_copy(&pins, pin);
	if (!pins.count)
		return 0;
	const struct channel *channel = channel_of(&pins.items[0]);
	auto_free char *folder = scratch_make_dir(&store->scratch, "archives", err);
	if (!folder)
		return -1;
	struct progress progress = progress_start(pins_size(&pins));
	progress.turns = incoming->turns;
	if (channel->download(store, &pins, folder, &progress, err) < 0)
		return channel_cure(channel, err);
	array_each (pin, &pins) {
		auto_free char *path = path_join(folder, path_name(pin->path));
		auto_free char *whole = incoming_path(store, pin);
		turns_keep(incoming->turns);
		if (incoming_check(path, pin, err) < 0)
			return channel_cure(channel, err);
		if (tree_move(path, whole, err) < 0)
			return -1;
		worker_signal(pin->sha256.hex);
	}
	return 0;
}
