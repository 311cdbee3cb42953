#include "store/mirror.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "store/download.h"
#include "store/fetch.h"
#include "store/snapshot.h"
#include "store/unpack.h"
#include "util/file.h"
#include "util/libarchive.h"
#include "util/text.h"
#include "util/tree.h"

char *mirror_path(const char *base, const struct pin *pin)
{
	return xasprintf("%s/sha256/%s%s", base, pin->sha256.hex,
			 pin_is_snapshot(pin) ? ".tar" : "");
}

static int pack_entry(const struct tree_entry *entry, void *tar, struct error *err)
{
	auto_clear(mapping) struct bytes bytes = {0};
	auto_free char *target = path_read_link_at(entry->dir_fd, entry->name);
	if (S_ISREG(entry->st.st_mode) && file_map_at(entry->dir_fd, entry->name, &bytes, err) < 0)
		return -1;
	struct archive_entry *header = archive_entry_new();
	archive_entry_set_pathname(header, entry->path);
	archive_entry_set_mode(header, entry->st.st_mode);
	archive_entry_set_size(header, (la_int64_t)bytes.length);
	archive_entry_set_symlink(header, target);
	bool failed = archive_write_header(tar, header) < ARCHIVE_WARN;
	archive_entry_free(header);
	for (la_ssize_t done = 0, part = 0; !failed && (size_t)done < bytes.length; done += part)
		failed = (part = archive_write_data(tar, bytes.data + done, bytes.length - done)) <=
			 0;
	return failed ? fail_errno(err, "%s", entry->path) : 0;
}

static int pack(const char *dir, int fd, struct error *err)
{
	struct archive *tar = archive_write_new();
	archive_write_set_format_gnutar(tar);
	int result = archive_write_open_fd(tar, fd) != ARCHIVE_OK
			     ? fail_errno(err, "tar")
			     : tree_walk(dir, pack_entry, tar, err);
	if (archive_write_close(tar) != ARCHIVE_OK && result == 0)
		result = fail_errno(err, "tar");
	archive_write_free(tar);
	return result;
}

static int write_pin(const struct store *store, const struct pin *pin, int fd, struct error *err)
{
	auto_free char *from = store_path(
		store, pin_is_snapshot(pin) ? STORE_TREES : STORE_ARCHIVES, pin->sha256.hex);
	if (pin_is_snapshot(pin))
		return pack(from, fd, err);
	auto_close int archive = open(from, O_RDONLY | O_CLOEXEC);
	auto_clear(digest) struct digest digest = DIGEST_INIT;
	if (archive >= 0 && file_pump(archive, fd, &digest, err) < 0)
		return -1;
	return same(digest_finish(&digest).hex, pin->sha256.hex)
		       ? 0
		       : fail(err, "the store's copy is damaged; run 'cudabox store check'");
}

static int check_snapshot(const char *tar, const char *folder, const struct pin *pin,
			  struct error *err)
{
	struct sha256 sha256;
	uint64_t size;
	if (unpack_archive(tar, path_name(tar), folder, UNPACK_LIMITS, err) < 0 ||
	    snapshot_digest(folder, &sha256, &size, err) < 0 ||
	    snapshot_check_pack(folder, err) < 0)
		return -1;
	return same(sha256.hex, pin->sha256.hex)
		       ? 0
		       : fail(err, "the mirror's %s does not hold the pinned files", pin->name);
}

int mirror_put(const struct store *store, const char *dir, const struct pin *pin, struct error *err)
{
	auto_free char *path = mirror_path(dir, pin);
	auto_free char *parent = path_dir(path);
	auto_free char *trial = path_join(store->scratch.path, pin->sha256.hex);
	if (path_exists(path) && (pin_is_snapshot(pin) ? check_snapshot(path, trial, pin, err)
						       : fetch_check_archive(path, pin, err)) == 0)
		return tree_remove(trial, err);

	auto_free char *staged = path_join(parent, ".cudabox-XXXXXX");
	auto_close int fd = path_make_dirs(parent, err) < 0 ? -1 : mkostemp(staged, O_CLOEXEC);
	if (fd < 0)
		return fail_errno(err, "cannot write in %s", parent);
	int result = write_pin(store, pin, fd, err);
	if (result == 0 && (fchmod(fd, 0644) < 0 || fsync(fd) < 0 || rename(staged, path) < 0))
		result = fail_errno(err, "cannot write %s", path);
	unlink(staged);
	return result < 0 ? fail_wrap(err, "cannot mirror %s", pin->path) : 1;
}

int mirror_get_snapshot(const struct store *store, const struct pin *pin, struct error *err)
{
	auto_free char *dir = scratch_make_dir(&store->scratch, "snapshot", err);
	if (!dir)
		return -1;
	auto_free char *url = mirror_path(store->settings->mirror, pin);
	auto_free char *tar = path_join(dir, path_name(url));
	auto_free char *folder = path_join(dir, "tree");
	if (download_one(url, tar, UNPACK_LIMITS.bytes, store->settings->timeout, err) < 0 ||
	    check_snapshot(tar, folder, pin, err) < 0 || store_sync(store, err) < 0 ||
	    store_publish(store, folder, STORE_TREES, pin->sha256.hex, err) < 0)
		return -1;
	return tree_remove(dir, err);
}
