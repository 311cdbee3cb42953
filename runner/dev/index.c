#include "dev/index.h"

#include <fcntl.h>
#include <stdlib.h>

#include "dev/files.h"
#include "util/file.h"
#include "util/text.h"

/*
 * Each entry is its facts as they lie in memory, its path and a NUL. JSON would take longer to read
 * than the files take to stamp.
 */
#define INDEX_FILE "index"

static char *heading(void)
{
	return xasprintf("cudabox " VERSION " index %zu\n", sizeof(struct index_facts));
}

bool index_read(struct index *index, const char *tree)
{
	struct error absent = ERROR_INIT;
	auto_free char *path = path_join(tree, INDEX_FILE);
	auto_free char *start = heading();
	auto_clear(mapping) struct bytes file = {0};
	if (file_map_at(AT_FDCWD, path, &file, &absent) < 0 || file.length < strlen(start) ||
	    memcmp(file.data, start, strlen(start)) != 0)
		return false;
	const char *end = file.data + file.length;
	for (const char *at = file.data + strlen(start); at < end;) {
		if ((size_t)(end - at) <= sizeof(struct index_facts))
			return false;
		const char *name = at + sizeof(struct index_facts);
		const char *name_end = memchr(name, '\0', end - name);
		if (!name_end)
			return false;
		struct index_entry *entry = array_push(index);
		memcpy(&entry->facts, at, sizeof(entry->facts));
		entry->path = xstrdup(name);
		at = name_end + 1;
	}
	return true;
}

static int compare_entries(const void *a, const void *b)
{
	return strcmp(((const struct index_entry *)a)->path, ((const struct index_entry *)b)->path);
}

static void tidy(struct index *index)
{
	size_t kept = 0;
	bool is_sorted = true;
	array_each (entry, index) {
		if (!entry->path)
			continue;
		if (kept && compare_entries(&index->items[kept - 1], entry) > 0)
			is_sorted = false;
		index->items[kept++] = *entry;
	}
	index->count = kept;
	if (!is_sorted)
		qsort(index->items, index->count, sizeof(*index->items), compare_entries);
}

int index_write(struct index *index, const char *tree, struct error *err)
{
	if (!index->is_changed)
		return 0;
	tidy(index);
	auto_free char *start = heading();
	auto_clear(strbuf) struct strbuf bytes = STRBUF_INIT;
	strbuf_adds(&bytes, start);
	array_each (entry, index) {
		strbuf_add(&bytes, &entry->facts, sizeof(entry->facts));
		strbuf_add(&bytes, entry->path, strlen(entry->path) + 1);
	}
	if (files_put_note(tree, INDEX_FILE, &bytes, err) < 0)
		return -1;
	index->is_changed = false;
	return 0;
}

void index_clear(struct index *index)
{
	array_each (entry, index)
		cleanup_free(&entry->path);
	cleanup_free(&index->items);
	*index = (struct index){0};
}

struct index_entry *index_find(const struct index *index, const char *path)
{
	const struct index_entry wanted = {.path = (char *)path};
	if (!index->count)
		return NULL;
	return bsearch(&wanted, index->items, index->count, sizeof(wanted), compare_entries);
}

json_t *index_list_files(const struct index *index)
{
	json_t *files = json_object();
	array_each (entry, index)
		if (S_ISREG(entry->facts.live.mode))
			json_put(files, entry->path, json_text(entry->facts.text.hex));
	return files;
}

struct file_stamp file_stamp_of_copy(const struct stat *st)
{
	if (S_ISDIR(st->st_mode))
		return (struct file_stamp){.mode = S_IFDIR};
	return (struct file_stamp){.mode = st->st_mode & (S_IFMT | S_IXUSR),
				   .size = st->st_size,
				   .mtime = files_mtime(st)};
}

struct file_stamp file_stamp_of_live(const struct stat *st)
{
	struct file_stamp stamp = file_stamp_of_copy(st);
	if (!S_ISDIR(st->st_mode)) {
		stamp.inode = (int64_t)st->st_ino;
		stamp.ctime = files_ctime(st);
	}
	return stamp;
}

bool file_stamp_equal(const struct file_stamp *a, const struct file_stamp *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

int index_hash(const struct tree_entry *file, struct sha256 *text, struct error *err)
{
	*text = (struct sha256){""};
	if (S_ISREG(file->st.st_mode))
		return file_hash_at(file->dir_fd, file->name, text, err);
	if (!S_ISLNK(file->st.st_mode))
		return 0;
	auto_free char *target = path_read_link_at(file->dir_fd, file->name);
	if (!target)
		return fail_errno(err, "cannot read %s", file->path);
	*text = digest_of(target, strlen(target));
	return 0;
}
