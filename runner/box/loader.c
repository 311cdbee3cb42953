#include "box/loader.h"

#include <ctype.h>
#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "config/platform.h"
#include "util/file.h"
#include "util/text.h"

#define SEPARATORS ":;"

/* Where loaders look last. */
static char *usual_folders(void)
{
	return xasprintf("/usr/lib64:/lib64:/usr/lib/%s:/usr/lib", platform_host()->multiarch);
}

bool loader_takes(const char *path)
{
	Elf64_Ehdr header;
	auto_close int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	return fd >= 0 && read(fd, &header, sizeof(header)) == sizeof(header) &&
	       header.e_machine == platform_host()->elf_machine;
}

/* In every format of the cache, the paths are plain strings. */
static void list_cached(struct strvec *paths)
{
	struct error ignored = ERROR_INIT;
	auto_clear(strbuf) struct strbuf cache = STRBUF_INIT;
	file_read("/etc/ld.so.cache", 1 << 26, &cache, &ignored);
	for (const char *text = cache.data; text < cache.data + cache.len; text += strlen(text) + 1)
		if (*text == '/' && strstr(text, ".so"))
			strvec_push(paths, text);
}

void loader_list_folders(struct strvec *folders)
{
	auto_clear(strvec) struct strvec cached = STRVEC_INIT;
	auto_clear(strvec) struct strvec all = STRVEC_INIT;
	list_cached(&cached);
	strvec_split(&all, getenv("LD_LIBRARY_PATH"), SEPARATORS);
	strvec_each (path, &cached)
		strvec_push_owned(&all, path_dir(path));
	auto_free char *usual = usual_folders();
	strvec_split(&all, usual, SEPARATORS);
	strvec_each (folder, &all)
		strvec_push_new(folders, folder);
}

static void add_from(struct strvec *paths, const char *folders, const char *name)
{
	auto_clear(strvec) struct strvec dirs = STRVEC_INIT;
	strvec_split(&dirs, folders, SEPARATORS);
	strvec_each (dir, &dirs) {
		auto_free char *path = path_join(dir, name);
		if (loader_takes(path))
			strvec_push_new(paths, path);
	}
}

void loader_list(const char *name, struct strvec *paths)
{
	auto_clear(strvec) struct strvec cached = STRVEC_INIT;
	list_cached(&cached);
	add_from(paths, getenv("LD_LIBRARY_PATH"), name);
	strvec_each (path, &cached)
		if (same(path_name(path), name) && loader_takes(path))
			strvec_push_new(paths, path);
	auto_free char *usual = usual_folders();
	add_from(paths, usual, name);
}

char *loader_find(const char *name)
{
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	loader_list(name, &paths);
	return paths.count ? xstrdup(paths.items[0]) : NULL;
}

/* A header, the entries, and then the strings, which entries name by their offsets in the file. */
struct cache_header {
	char magic[20];
	uint32_t entries, string_bytes, unused[5];
};

struct cache_entry {
	uint32_t flags, name, path, unused[3];
};

/* The order of the loader's binary search: numbers go by value, and after other characters. */
static int compare_names(const char *a, const char *b)
{
	while (*a && *b) {
		bool a_is_digit = isdigit((unsigned char)*a),
		     b_is_digit = isdigit((unsigned char)*b);
		if (a_is_digit != b_is_digit)
			return a_is_digit ? 1 : -1;
		if (!a_is_digit && *a != *b)
			break;
		if (a_is_digit && strtol(a, NULL, 10) != strtol(b, NULL, 10))
			return strtol(a, NULL, 10) > strtol(b, NULL, 10) ? 1 : -1;
		a += a_is_digit ? strspn(a, DIGITS) : 1;
		b += b_is_digit ? strspn(b, DIGITS) : 1;
	}
	return *a - *b;
}

static int last_name_first(const void *a, const void *b)
{
	return compare_names(path_name(*(const char *const *)b),
			     path_name(*(const char *const *)a));
}

static void write_cache(struct strbuf *cache, struct strvec *paths)
{
	if (paths->count)
		qsort(paths->items, paths->count, sizeof(*paths->items), last_name_first);

	auto_clear(strbuf) struct strbuf entries = STRBUF_INIT;
	auto_clear(strbuf) struct strbuf strings = STRBUF_INIT;
	size_t start = sizeof(struct cache_header) + paths->count * sizeof(struct cache_entry);
	strvec_each (path, paths) {
		struct cache_entry entry = {.flags = platform_host()->loader_cache_flags,
					    .path = start + strings.len};
		entry.name = entry.path + (path_name(path) - path);
		strbuf_add(&strings, path, strlen(path) + 1);
		strbuf_add(&entries, (const char *)&entry, sizeof(entry));
	}
	struct cache_header header = {.entries = paths->count, .string_bytes = strings.len};
	memcpy(header.magic, "glibc-ld.so.cache1.1", sizeof(header.magic));
	strbuf_add(cache, (const char *)&header, sizeof(header));
	strbuf_add(cache, entries.data, entries.len);
	strbuf_add(cache, strings.data, strings.len);
}

void loader_make_cache(struct strbuf *cache, const char *dir, const struct strvec *names)
{
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	strvec_each (name, names)
		strvec_push_owned(&paths, path_join(dir, name));
	write_cache(cache, &paths);
}

void loader_extend_cache(struct strbuf *cache, const struct strvec *paths)
{
	auto_clear(strvec) struct strvec all = STRVEC_INIT;
	struct cache_header header = {0};
	if (cache->len >= sizeof(header))
		memcpy(&header, cache->data, sizeof(header));
	size_t at = sizeof(header) + header.entries * sizeof(struct cache_entry);
	for (; at < cache->len; at += strlen(cache->data + at) + 1)
		strvec_push(&all, cache->data + at);
	strvec_extend(&all, paths);
	strbuf_truncate(cache, 0);
	write_cache(cache, &all);
}
