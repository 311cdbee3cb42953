#include "store/compile_cache.h"

#include <fcntl.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "util/file.h"
#include "util/tree.h"

#define STAMP "trimmed"

enum { SECONDS_BETWEEN = 3600 };

struct cached_files {
	struct cached_file {
		char *path;
		time_t used;
		uint64_t size;
	} * items;
	size_t count;
	uint64_t size;
};

static int note_file(const struct tree_entry *entry, void *context, struct error *err)
{
	(void)err;
	struct cached_files *files = context;
	if (S_ISDIR(entry->st.st_mode))
		return 0;
	/* A small file takes a whole block. */
	uint64_t size = (uint64_t)entry->st.st_blocks * 512;
	*array_push(files) = (struct cached_file){xstrdup(entry->path), entry->st.st_mtime, size};
	files->size += size;
	return 0;
}

static int compare_last_use(const void *a, const void *b)
{
	time_t first = ((const struct cached_file *)a)->used;
	time_t second = ((const struct cached_file *)b)->used;
	return (first > second) - (first < second);
}

/* Builds can write the folder, so all goes through `tree`, which follows no link. */
static void remove_file(struct tree *tree, const char *path)
{
	struct error ignored = ERROR_INIT;
	struct tree_entry entry;
	if (tree_find(tree, path, &entry, &ignored) == 0)
		unlinkat(entry.dir_fd, entry.name, 0);
	/* Each command has a folder, which goes with its last list. */
	auto_free char *folder = path_dir(path);
	if (path_below(folder, "lists") && tree_find(tree, folder, &entry, &ignored) == 0)
		unlinkat(entry.dir_fd, entry.name, AT_REMOVEDIR);
}

/* If it is, this also notes that the cache is being trimmed now. */
static bool is_due(struct tree *tree)
{
	struct error ignored = ERROR_INIT;
	struct tree_entry stamp;
	time_t now = time(NULL);
	if (tree_find(tree, STAMP, &stamp, &ignored) == 0 &&
	    labs(now - stamp.st.st_mtime) < SECONDS_BETWEEN)
		return false;
	int fd = tree_put_file(tree, STAMP, 0644, &ignored);
	if (fd >= 0)
		tree_close_file(fd, now, &ignored);
	return true;
}

void compile_cache_trim(const char *dir, uint64_t limit)
{
	struct error ignored = ERROR_INIT;
	auto_clear(tree) struct tree tree = TREE_INIT;
	if (tree_open(&tree, dir, &ignored) < 0 || !is_due(&tree))
		return;
	struct cached_files files = {0};
	tree_walk(dir, note_file, &files, &ignored);
	if (files.count)
		qsort(files.items, files.count, sizeof(*files.items), compare_last_use);
	array_each (file, &files) {
		if (files.size > limit) {
			remove_file(&tree, file->path);
			files.size -= file->size;
		}
		free(file->path);
	}
	free(files.items);
}
