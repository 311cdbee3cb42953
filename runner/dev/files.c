#include "dev/files.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <unistd.h>

#include "util/file.h"
#include "util/text.h"

#define CLOCK_FILE "clock"
#define NEW_NOTE ".cudabox-new"

static int64_t nanoseconds(struct timespec time)
{
	return time.tv_sec * SECOND + time.tv_nsec;
}

int64_t files_mtime(const struct stat *st)
{
	return nanoseconds(st->st_mtim);
}

int64_t files_ctime(const struct stat *st)
{
	return nanoseconds(st->st_ctim);
}

int files_set_time(const struct tree_entry *entry, int64_t time, struct error *err)
{
	const struct timespec spec = {.tv_sec = time / SECOND, .tv_nsec = time % SECOND};
	if (utimensat(entry->dir_fd, entry->name, (struct timespec[]){spec, spec},
		      AT_SYMLINK_NOFOLLOW) < 0)
		return fail_errno(err, "set the time of %s", entry->path);
	return 0;
}

int files_clock(const char *dir, int64_t after, int64_t *now, struct error *err)
{
	auto_free char *path = path_join(dir, CLOCK_FILE);
	auto_close int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0644);
	for (;;) {
		struct stat st;
		if (fd < 0 || futimens(fd, NULL) < 0 || fstat(fd, &st) < 0)
			return fail_errno(err, "cannot write %s", path);
		*now = files_mtime(&st);
		bool was_set_back = after - *now > COARSEST_TICK;
		if (*now > after || was_set_back)
			return 0;
		usleep(1000);
	}
}

struct walk {
	tree_visitor *visit;
	void *context;
};

static int visit_readable(const struct tree_entry *entry, void *context, struct error *err)
{
	const struct walk *walk = context;
	const mode_t readable = S_IRUSR | S_IXUSR;
	if (S_ISDIR(entry->st.st_mode) && (entry->st.st_mode & readable) != readable)
		return TREE_SKIP;
	return walk->visit(entry, walk->context, err);
}

int files_walk(const char *root, tree_visitor *visit, void *context, struct error *err)
{
	return tree_walk(root, visit_readable, &(struct walk){visit, context}, err);
}

int files_remove(const char *dir, const char *path, struct error *err)
{
	auto_clear(tree) struct tree tree = TREE_INIT;
	if (tree_open(&tree, dir, err) < 0)
		return -1;
	auto_free char *full = path_join(dir, path);
	return tree_has(&tree, path) ? tree_remove(full, err) : 0;
}

bool files_is_build_tree(const struct tree_entry *folder)
{
	static const char *const signs[] = {"CMakeCache.txt", "build.ninja", "meson-private",
					    ".rustc_info.json"};
	for (size_t i = 0; S_ISDIR(folder->st.st_mode) && i < COUNT(signs); i++) {
		auto_free char *path = path_join(folder->name, signs[i]);
		if (faccessat(folder->dir_fd, path, F_OK, 0) == 0)
			return true;
	}
	return false;
}

static bool has_ending(const char *path, const char *const *endings)
{
	const char *dot = strrchr(path_name(path), '.');
	for (; dot && *endings; endings++)
		if (strcasecmp(dot + 1, *endings) == 0)
			return true;
	return false;
}

bool files_is_compiled_source(const char *path)
{
	static const char *const endings[] = {"c", "cc",  "cpp", "cxx", "c++", "cu",  "s",
					      "f", "f90", "f95", "f03", "f08", "cuf", NULL};
	return has_ending(path, endings);
}

bool files_is_header(const char *path)
{
	static const char *const endings[] = {"h",   "hh",  "hpp", "hxx", "cuh",
					      "inc", "inl", "ipp", "tpp", NULL};
	return has_ending(path, endings);
}

bool files_is_bookkeeping(const char *path)
{
	static const char *const globs[] = {
		"*/.cudabox*", "*/.ninja_*",	 "*/CMakeFiles/*",
		"*/.deps/*",   "*/meson-logs/*", "*/__pycache__/*",
		"*/.git/*",    "*/Testing/*",	 "*/install_manifest.txt"};
	/* This is the one file that CMake writes whenever it configures, and only then. */
	if (same(path_name(path), "cmake.check_cache"))
		return false;
	for (size_t i = 0; i < COUNT(globs); i++)
		if (fnmatch(globs[i], path, 0) == 0)
			return true;
	return false;
}

int files_put_note(const char *dir, const char *name, const struct strbuf *bytes, struct error *err)
{
	auto_clear(tree) struct tree tree = TREE_INIT;
	if (tree_open(&tree, dir, err) < 0)
		return -1;
	auto_close int fd = tree_put_file(&tree, NEW_NOTE, 0644, err);
	if (fd < 0 || file_write_fd(fd, bytes->data, bytes->len, err) < 0)
		return fail_wrap(err, "%s/%s", dir, name);
	if (close(take_fd(&fd)) < 0 || renameat(tree.fd, NEW_NOTE, tree.fd, name) < 0)
		return fail_errno(err, "cannot write %s/%s", dir, name);
	return 0;
}

int files_put_json(const char *dir, const char *name, const json_t *json, struct error *err)
{
	auto_free char *text = json_format(json);
	auto_clear(strbuf) struct strbuf bytes = STRBUF_INIT;
	strbuf_adds(&bytes, text);
	return files_put_note(dir, name, &bytes, err);
}
