#include "channel/mirror.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "store/checked.h"
#include "store/download.h"
#include "store/pack.h"
#include "store/publish.h"
#include "store/snapshot.h"
#include "store/unpack.h"
#include "util/file.h"
#include "util/replace.h"
#include "util/text.h"
#include "util/tree.h"

static char *place_of(const struct pin *pin)
{
	return xasprintf("sha256/%s%s", pin->sha256.hex, pin_is_snapshot(pin) ? ".tar" : "");
}

char *mirror_path(const char *base, const struct pin *pin)
{
	auto_free char *place = place_of(pin);
	return xasprintf("%s/%s", base, place);
}

char *mirror_url(const struct settings *settings, const struct pin *pin)
{
	auto_free char *place = place_of(pin);
	return settings_url_below(settings->mirror, place);
}

static int add_folder(void *tar, const void *dir, struct error *err)
{
	return tree_walk(dir, pack_entry, tar, err);
}

/* Unpacks a snapshot's tar, and fails with EXIT_FAILED unless that gives the pinned files. */
static int unpack_snapshot(const char *tar, const char *folder, const struct pin *pin,
			   struct error *err)
{
	if (unpack_archive(tar, path_name(tar), folder, UNPACK_LIMITS, err) < 0 ||
	    snapshot_refuse_old_pin(folder, pin, err) < 0)
		return -1;
	return snapshot_check(folder, pin, err);
}

static int check_tar(const struct store *store, const char *tar, const struct pin *pin,
		     struct error *err)
{
	struct error ignored = ERROR_INIT;
	auto_free char *folder = scratch_make_dir(&store->scratch, "snapshot", err);
	if (!folder)
		return -1;
	int result = unpack_snapshot(tar, folder, pin, err);
	tree_remove(folder, &ignored);
	return result;
}

/* It checks the copy, not the original, since the store's files may change while they are read. */
static int write_pin(const struct store *store, const struct pin *pin, int fd, const char *path,
		     struct error *err)
{
	auto_free char *from = store_path(
		store, pin_is_snapshot(pin) ? STORE_TREES : STORE_ARCHIVES, pin->sha256.hex);
	bool copied;
	if (pin_is_snapshot(pin))
		copied = pack_tar(fd, PACK_PLAIN, add_folder, from, err) == 0 &&
			 check_tar(store, path, pin, err) == 0;
	else
		copied = checked_copy(from, pin->sha256.hex, fd, err) == 0;
	if (copied)
		return 0;
	if (err->status != EXIT_FAILED)
		return -1;
	err->status = EXIT_HOST;
	error_prepend(err, "the store's copy, %s, is damaged", from);
	return fail_advise(err, "Run 'cudabox store check', and then 'cudabox mirror' again.");
}

static bool is_mirrored(const struct store *store, const char *path, const struct pin *pin)
{
	struct error ignored = ERROR_INIT;
	if (!pin_is_snapshot(pin))
		return checked_matches(path, pin->sha256.hex);
	return path_exists(path) && check_tar(store, path, pin, &ignored) == 0;
}

int mirror_put(const struct store *store, const char *dir, const struct pin *pin, bool *is_new,
	       struct error *err)
{
	auto_free char *path = mirror_path(dir, pin);
	auto_free char *parent = path_dir(path);
	*is_new = !is_mirrored(store, path, pin);
	if (!*is_new)
		return 0;

	auto_clear(replacement) struct replacement copy = REPLACEMENT_INIT;
	if (path_make_dirs(parent, err) < 0 || replacement_open(&copy, path, err) < 0)
		return -1;
	if (write_pin(store, pin, copy.fd, copy.path, err) < 0 ||
	    replacement_commit(&copy, path, 0644, err) < 0)
		return fail_wrap(err, "cannot mirror %s", pin->path);
	return 0;
}

int mirror_get_snapshot(const struct store *store, const struct pin *pin, struct error *err)
{
	auto_free char *dir = scratch_make_dir(&store->scratch, "snapshot", err);
	if (!dir)
		return -1;
	auto_free char *url = mirror_url(store->settings, pin);
	auto_free char *tar = xasprintf("%s/%s.tar", dir, pin->sha256.hex);
	auto_free char *folder = path_join(dir, "tree");
	if (download_one(url, tar, UNPACK_LIMITS.bytes, store->settings->timeout, err) < 0)
		return -1;
	if (unpack_snapshot(tar, folder, pin, err) < 0) {
		if (err->status != EXIT_FAILED)
			return -1;
		err->status = EXIT_HOST;
		return fail_wrap(err, "the mirror's %s does not hold the pinned files", pin->name);
	}
	if (store_sync(store, err) < 0 ||
	    store_publish(store, folder, STORE_TREES, pin->sha256.hex, err) < 0)
		return -1;
	return tree_remove(dir, err);
}
