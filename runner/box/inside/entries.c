/*
 * The cache's files: lists/COMMAND/DIGEST holds a list of uses in its neutral form, and results/KEY
 * what a compile wrote. A file's time is that of its last use, by which cudabox trims the cache.
 */
#include "cache.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utime.h>

#include "compiles.h"
#include "spelling.h"

/* Each list that is tried takes a look at all of its paths. */
enum { LISTS_TRIED = 8, DIGEST_LENGTH = 64 };

static const char *in_cache(const char *name)
{
	return format(CACHE_DIR "/%s", name);
}

/* A seal ties the bytes to their name. */
static const char *seal_of(const char *name, struct bytes bytes)
{
	struct hash hash = hash_start_anywhere();
	hash_text(&hash, name);
	hash_add(&hash, bytes.data, bytes.length);
	return hash_finish(&hash);
}

static struct bytes read_sealed(const char *name)
{
	struct bytes bytes = {0};
	bytes.data = read_file(in_cache(name), &bytes.length);
	if (!bytes.data)
		return bytes;
	if (bytes.length >= DIGEST_LENGTH) {
		bytes.length -= DIGEST_LENGTH;
		if (strcmp(bytes.data + bytes.length, seal_of(name, bytes)) == 0)
			return bytes;
	}
	unlink(in_cache(name));
	return (struct bytes){0};
}

static bool write_sealed(const char *name, struct bytes bytes)
{
	char draft[] = CACHE_DIR "/draft-XXXXXX";
	int fd = mkstemp(draft);
	FILE *file = fd >= 0 ? fdopen(fd, "wb") : NULL;
	if (!file)
		return false;
	bool is_whole = fchmod(fd, 0644) == 0 &&
			fwrite(bytes.data, 1, bytes.length, file) == bytes.length &&
			fputs(seal_of(name, bytes), file) >= 0;
	if (fclose(file) == 0 && is_whole && rename(draft, in_cache(name)) == 0)
		return true;
	unlink(draft);
	return false;
}

/* cudabox reads the names, to know what to give to a shared cache. */
static void note_used(const char *list, const char *result)
{
	struct words names = {0};
	words_add(&names, list);
	words_add(&names, result);
	compiles_append("cache-files", &names);
}

struct words entries_lists(const char *command_hash)
{
	/* Each word starts with a time that counts down, so that sorting puts the newest first. */
	struct words dated = {0}, names = {0};
	DIR *dir = opendir(format(CACHE_DIR "/lists/%s", command_hash));
	if (!dir)
		return names;
	for (const struct dirent *entry; (entry = readdir(dir));) {
		const char *name = format("lists/%s/%s", command_hash, entry->d_name);
		struct stat st;
		if (stat(in_cache(name), &st) == 0 && S_ISREG(st.st_mode))
			words_add(&dated, format("%016lx%016lx %s", ~st.st_mtim.tv_sec,
						 ~st.st_mtim.tv_nsec, name));
	}
	closedir(dir);
	words_sort(&dated);
	for (size_t i = 0; i < dated.count && i < LISTS_TRIED; i++)
		words_add(&names, strchr(dated.items[i], ' ') + 1);
	return names;
}

struct words entries_read_list(const char *name)
{
	struct words uses = {0};
	const struct bytes list = read_sealed(name);
	for (size_t at = 0; list.data && at < list.length; at += strlen(list.data + at) + 1)
		words_add(&uses, spelling_own(list.data + at));
	return uses;
}

struct bytes entries_read_result(const char *key, const char *list_name)
{
	const char *name = format("results/%s", key);
	struct bytes result = read_sealed(name);
	if (result.data) {
		utime(in_cache(name), NULL);
		utime(in_cache(list_name), NULL);
		note_used(list_name, name);
	}
	return result;
}

bool entries_add(const char *command_hash, const struct words *uses, const char *key,
		 struct bytes result)
{
	struct words neutral = {0};
	for (size_t i = 0; i < uses->count; i++)
		words_add(&neutral, spelling_neutral(uses->items[i]));
	struct bytes list = {0};
	list.data = words_pack(&neutral, &list.length);
	const char *list_name = format("lists/%s/%s", command_hash, seal_of("", list));
	const char *result_name = format("results/%s", key);
	mkdir(CACHE_DIR "/results", 0755);
	mkdir(CACHE_DIR "/lists", 0755);
	mkdir(format(CACHE_DIR "/lists/%s", command_hash), 0755);
	if (!write_sealed(result_name, result) || !write_sealed(list_name, list))
		return false;
	note_used(list_name, result_name);
	return true;
}
