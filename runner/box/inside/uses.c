/* From the paths that a compile used, and what is there now, to its key. */
#include "cache.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "layers.h"
#include "spelling.h"

enum { LARGE_BYTES = 4 << 20 };

/* In sorted order, like every listing in the box. */
static bool add_listing(struct hash *hash, const char *path)
{
	DIR *dir = opendir(path);
	if (!dir)
		return false;
	for (const struct dirent *entry; (entry = readdir(dir));)
		hash_text(hash, format("%d %s", entry->d_type, entry->d_name));
	closedir(dir);
	return true;
}

/* Some programs write through a link and others replace it, so a hit could not do as they do. */
static bool is_plain_output(const char *path)
{
	struct stat st;
	if (lstat(path, &st) < 0)
		return errno == ENOENT;
	return S_ISREG(st.st_mode) && st.st_nlink == 1 && (st.st_mode & S_IWUSR);
}

/* The state of a path that has just failed to resolve; NULL if the failure may be a passing one. */
static char *absence(const char *link)
{
	bool is_lasting = errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == EACCES;
	return is_lasting ? format("error %d %s", errno, link) : NULL;
}

bool use_is_of_toolchain(const char *real)
{
	/* The only files in /usr/bin are the shim's copies. */
	return layers_of(real) != LAYERS_NONE || listed(real, "/usr/bin/*");
}

bool use_is_absent(const char *state)
{
	return strncmp(state, "error ", strlen("error ")) == 0;
}

static const char *state_without_path(enum use use)
{
	switch (use) {
	case USE_TIMES:
		return "times";
	case USE_TOOLKIT:
		return cache_setting("toolkit");
	case USE_PYTHON:
		return format("python %s", cache_setting("python_minor"));
	case USE_EVERYTHING:
		return cacheable_hash_everything();
	default:
		return NULL;
	}
}

static void add_contents(struct hash *hash, const char *path)
{
	/* A probe's list of objects names its target. */
	size_t length = 0;
	const char *text = spelling_of_probe() ? read_file(path, &length) : NULL;
	if (text && strlen(text) == length)
		hash_text(hash, spelling_without_probe(text));
	else
		hash_file(hash, path);
}

/* A compiler or linker reads only parts of such a file, so hashing it would cost more than a hit
 * saves. */
static bool is_quick_to_use(const char *path)
{
	return strstr(path, ".gch") || strstr(path, ".so.") || has_ending(path, ".pch .a .so");
}

const char *use_state(const char *use)
{
	const char *path = use + 1;
	if (!*path)
		return state_without_path(*use);
	if (*use == USE_WRITTEN)
		return is_plain_output(path) ? "output" : NULL;

	struct stat st;
	if (lstat(path, &st) < 0)
		return absence("");
	char link[PATH_MAX];
	ssize_t link_length = S_ISLNK(st.st_mode) ? readlink(path, link, sizeof(link) - 1) : 0;
	if (link_length < 0)
		return NULL;
	link[link_length] = '\0';
	if (link_length && stat(path, &st) < 0)
		return absence(link);
	/* Compilers put real paths into their outputs. */
	const char *real = realpath(path, NULL);
	if (!real || listed(real, "/proc/* /sys/* /dev/*"))
		return NULL;

	struct hash hash = hash_start_anywhere();
	hash_text(&hash, spelling_neutral(link));
	hash_text(&hash, spelling_neutral(real));
	hash_text(&hash, format("%o", st.st_mode & (S_IFMT | S_IRWXU)));
	if (S_ISDIR(st.st_mode)) {
		if (*use == USE_LISTED && !add_listing(&hash, path))
			return NULL;
		return hash_finish(&hash);
	}
	if (!S_ISREG(st.st_mode))
		return NULL;
	hash_add(&hash, &st.st_size, sizeof(st.st_size));
	/* record.c has the key cover the toolchain's layers. */
	if (*use != USE_READ || use_is_of_toolchain(real))
		return hash_finish(&hash);
	bool is_large = st.st_size > LARGE_BYTES;
	if (is_large &&
	    listed(real, "/opt/cudabox/tools/* /opt/cudabox/packages/* /opt/cudabox/pip/*"))
		hash_text(&hash, cache_setting("box"));
	else if (is_large && is_quick_to_use(real))
		return NULL;
	else
		add_contents(&hash, path);
	return hash_finish(&hash);
}

struct file {
	const char *path;
	struct stat st;
};

static bool have_same_bytes(const struct file *a, const struct file *b)
{
	if (a->st.st_size != b->st.st_size)
		return false;
	size_t a_length = 0, b_length = 0;
	char *a_bytes = read_file(a->path, &a_length), *b_bytes = read_file(b->path, &b_length);
	bool same = a_bytes && b_bytes && a_length == b_length &&
		    memcmp(a_bytes, b_bytes, a_length) == 0;
	free(a_bytes);
	free(b_bytes);
	return same;
}

/*
 * #pragma once takes two paths for one file: with clang if they have one inode, and with gcc if
 * they have the same bytes and time. `file` is the last in an array that starts at `first`.
 */
static void add_twins(struct hash *hash, const struct file *first, const struct file *file)
{
	const struct file *other = first;
	while (other->st.st_ino != file->st.st_ino || other->st.st_dev != file->st.st_dev)
		other++;
	hash_text(hash, spelling_neutral(other->path));
	other = first;
	while (other < file &&
	       (other->st.st_mtime != file->st.st_mtime || !have_same_bytes(other, file)))
		other++;
	hash_text(hash, spelling_neutral(other->path));
}

char *uses_key(const char *command_hash, const struct words *uses, const struct words *states)
{
	bool covers_times = false;
	for (size_t i = 0; i < uses->count; i++)
		if (*uses->items[i] == USE_TIMES)
			covers_times = true;

	struct hash hash = hash_start();
	hash_text(&hash, command_hash);
	struct file *files = allocate((uses->count + 1) * sizeof(*files)), *file = files;
	for (size_t i = 0; i < uses->count; i++) {
		const char *use = uses->items[i], *state = states->items[i];
		hash_text(&hash, spelling_neutral(use));
		hash_text(&hash, state);
		file->path = use + 1;
		if (*use != USE_READ || use_is_absent(state) || stat(file->path, &file->st) < 0 ||
		    !S_ISREG(file->st.st_mode))
			continue;
		if (covers_times)
			hash_add(&hash, &file->st.st_mtime, sizeof(file->st.st_mtime));
		add_twins(&hash, files, file++);
	}
	return hash_finish(&hash);
}

char *uses_key_now(const char *command_hash, const struct words *uses)
{
	struct words states = {0};
	for (size_t i = 0; i < uses->count; i++) {
		const char *state = use_state(uses->items[i]);
		if (!state)
			return NULL;
		words_add(&states, state);
	}
	return uses_key(command_hash, uses, &states);
}
