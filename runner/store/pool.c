#include "store/pool.h"

#include <unistd.h>

#include "store/ownership.h"

static char *inode_of(const struct stat *st)
{
	return xasprintf("%ju:%ju", (uintmax_t)st->st_dev, (uintmax_t)st->st_ino);
}

void pool_read(struct pool *pool, const struct settings *settings)
{
	auto_clear(ownership) struct ownership ownership = OWNERSHIP_INIT(settings);
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	ownership_list(&ownership, WORK_SOURCES, &names);
	pool->inodes = json_object();
	strvec_each (name, &names) {
		struct stat st;
		auto_free char *path = store_own_path(settings, WORK_SOURCES, name);
		if (lstat(path, &st) < 0)
			continue;
		auto_free char *inode = inode_of(&st);
		json_put(pool->inodes, inode, json_true());
		if (st.st_nlink == 1) {
			strvec_push(&pool->unused, path);
			pool->unused_bytes += st.st_blocks * 512;
		}
	}
}

bool pool_has(const struct pool *pool, const struct stat *st)
{
	auto_free char *inode = inode_of(st);
	return json_object_get(pool->inodes, inode);
}

void pool_clear(struct pool *pool)
{
	json_decref(take_ptr(&pool->inodes));
	strvec_clear(&pool->unused);
}

void pool_remove_unused(const struct settings *settings)
{
	auto_clear(pool) struct pool pool = {0};
	pool_read(&pool, settings);
	/* A tree that links to one meanwhile loses nothing: it keeps the file by its own link. */
	strvec_each (path, &pool.unused)
		unlink(path);
}
