#include "store/store.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "util/file.h"
#include "util/text.h"
#include "util/tree.h"

/* Unfinished downloads outlive their run, however it ended. */
static void rescue_downloads(const char *scratch)
{
	struct error ignored = ERROR_INIT;
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	path_list_at(AT_FDCWD, scratch, &names, &ignored);
	strvec_each (name, &names) {
		auto_free char *from = path_join(scratch, name);
		auto_free char *to = xasprintf("%s/../../" STORE_PARTIAL "/%.64s", scratch, name);
		auto_free char *whole =
			xasprintf("%s/../../" STORE_ARCHIVES "/%.64s", scratch, name);
		if (text_ends_with(name, STORE_PARTIAL_SUFFIX) && !path_exists(whole))
			rename(from, to);
	}
}

static int make_areas(struct store *store, struct error *err)
{
	static const char *const areas[] = {STORE_ARCHIVES, STORE_PARTIAL, STORE_TREES,
					    STORE_LAYERS,   STORE_CACHES,  STORE_RECORDS,
					    STORE_USED};
	if (path_make_own_dir(store->settings->store, err) < 0)
		return -1;
	for (size_t i = 0; i < COUNT(areas); i++) {
		auto_free char *path = path_join(store->settings->store, areas[i]);
		if (path_make_dirs(path, err) < 0)
			return -1;
	}
	auto_free char *staging = path_join(store->settings->store, "staging");
	return scratch_open(&store->scratch, staging, rescue_downloads, err);
}

int store_begin(struct store *store, struct error *err)
{
	if (store->scratch.path || make_areas(store, err) == 0)
		return 0;
	scratch_clear(&store->scratch);
	if (err->errnum == ENOSPC || err->errnum == EDQUOT)
		return -1;
	return fail_hint(err, "Set CUDABOX_STORE to a folder that you may write.");
}

int store_begin_removing(struct store *store, struct error *err)
{
	/* What is least missed makes the room that the rest of the work needs. */
	static const char *const spare[] = {STORE_PARTIAL, STORE_CACHES "/conda", STORE_USED};
	for (size_t i = 0; store_begin(store, err) < 0; i++) {
		auto_free char *path =
			i < COUNT(spare) ? path_join(store->settings->store, spare[i]) : NULL;
		if (!path || (err->errnum != ENOSPC && err->errnum != EDQUOT) ||
		    tree_remove(path, err) < 0)
			return -1;
	}
	return 0;
}

void store_clear(struct store *store)
{
	scratch_clear(&store->scratch);
}

char *store_locate(const struct settings *settings, const char *area, const char *name)
{
	bool is_fixed = !same(area, STORE_CACHES) && !same(area, STORE_PARTIAL);
	auto_free char *shared = settings->shared && is_fixed
					 ? xasprintf("%s/%s/%s", settings->shared, area, name)
					 : NULL;
	return shared && path_exists(shared) ? take_ptr(&shared)
					     : xasprintf("%s/%s/%s", settings->store, area, name);
}

char *store_path(const struct store *store, const char *area, const char *name)
{
	return store_locate(store->settings, area, name);
}

bool store_has(const struct store *store, const char *area, const char *name)
{
	auto_free char *path = store_path(store, area, name);
	return path_exists(path);
}

int store_sync(const struct store *store, struct error *err)
{
	return syncfs(store->scratch.lock_fd) < 0 ? fail_errno(err, "write to the store") : 0;
}

int store_publish(const struct store *store, const char *staged, const char *area, const char *name,
		  struct error *err)
{
	auto_free char *path = store_path(store, area, name);
	if (rename(staged, path) == 0)
		return 0;
	/* NFS may also report a failure for a rename that it has done. */
	int reason = errno;
	if (path_exists(path))
		return 0;
	errno = reason;
	return fail_errno(err, "cannot write %s", path);
}

int store_check_room(const struct store *store, uint64_t bytes, struct error *err)
{
	struct statvfs fs;
	if (statvfs(store->settings->store, &fs) < 0 || !fs.f_blocks)
		return 0;
	uint64_t free_bytes = (uint64_t)fs.f_bavail * fs.f_frsize;
	if (free_bytes >= bytes)
		return 0;
	fail(err, "the store %s needs about %s more, and its disk has %s free",
	     store->settings->store, text_size(bytes).text, text_size(free_bytes).text);
	err->errnum = ENOSPC;
	return -1;
}

bool store_first_time(const struct store *store, const char *topic)
{
	auto_free char *path = xasprintf("%s/said-%s", store->settings->store, topic);
	auto_close int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
	return fd >= 0 || errno != EEXIST;
}
