#include "outputs/landmarks.h"

#include <ctype.h>
#include <fcntl.h>
#include <fnmatch.h>

#include "util/file.h"
#include "util/tree.h"

enum { LANDMARK_DEPTH_MAX = 8, LANDMARKS_MAX = 16, HEADER_BYTES_MAX = 1 << 20 };

/* The first file in or below a folder, the nearest first; or NULL. */
static char *first_file(const struct places *places, const char *dir, int depth)
{
	struct error ignored = ERROR_INIT;
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	auto_clear(strvec) struct strvec folders = STRVEC_INIT;
	auto_free char *host = places_locate(places, dir);
	if (host && depth < LANDMARK_DEPTH_MAX)
		path_list_at(AT_FDCWD, host, &names, &ignored);
	strvec_each (name, &names) {
		auto_free char *path = path_join(dir, name);
		auto_free char *found = places_locate(places, path);
		if (!found || *name == '.' || !text_is_made_of(name, LANDMARK_CHARACTERS))
			continue;
		if (!path_is_dir(found))
			return xstrdup(name);
		strvec_push(&folders, name);
	}
	strvec_each (name, &folders) {
		auto_free char *path = path_join(dir, name);
		auto_free char *inner = first_file(places, path, depth + 1);
		if (inner)
			return path_join(name, inner);
	}
	return NULL;
}

struct survey {
	const struct places *places;
	const char *dir;
	struct strvec *files;
};

/* The headers in one subfolder are of one package, so the first of them will do. */
static bool is_covered(const struct survey *survey, const char *name)
{
	size_t top = strcspn(name, "/") + 1;
	strvec_each (file, survey->files)
		if (strncmp(file, name, top) == 0)
			return true;
	return false;
}

/* Returns whether the folder has that file. */
static bool try_file(const struct survey *survey, const char *name)
{
	auto_free char *path = xasprintf("%s/%s", survey->dir, name);
	auto_free char *host = places_locate(survey->places, path);
	if (!host || path_is_dir(host))
		return false;
	if (survey->files->count < LANDMARKS_MAX && !is_covered(survey, name))
		strvec_push(survey->files, name);
	return true;
}

static int search_header(const struct tree_entry *entry, void *context, struct error *err)
{
	(void)err;
	const struct survey *survey = context;
	struct error unreadable = ERROR_INIT;
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	if (S_ISREG(entry->st.st_mode))
		file_read_at(entry->dir_fd, entry->name, HEADER_BYTES_MAX, &text, &unreadable);
	for (const char *at = text.data; (at = strstr(at, "include"));) {
		at += strlen("include");
		at += strspn(at, " \t");
		if (*at != '<' && *at != '"')
			continue;
		auto_free char *name = xstrndup(at + 1, strspn(at + 1, LANDMARK_CHARACTERS));
		if (isalnum((unsigned char)*name) && !is_covered(survey, name))
			try_file(survey, name);
	}
	return 0;
}

static void add_included(struct survey *survey)
{
	struct error unreadable = ERROR_INIT;
	auto_free char *own = places_locate(survey->places, "/out/include");
	if (own)
		tree_walk(own, search_header, survey, &unreadable);
}

/* Pushes each word outside the comments as the name of a library: z for z, -lz and /lib/libz.so. */
static void list_library_names(const char *code, struct strvec *names)
{
	for (const char *at = code; *at;) {
		size_t length = strspn(at, LANDMARK_CHARACTERS);
		if (!length) {
			at += *at == '#' ? strcspn(at, "\n") : 1;
			continue;
		}
		auto_free char *word = xstrndup(at, length);
		at += length;
		const char *file = path_name(word);
		if (fnmatch("lib*.so*", file, 0) == 0 || fnmatch("lib*.a", file, 0) == 0) {
			const char *stem = text_after(file, "lib"), *suffix = strstr(stem, ".so");
			auto_free char *name =
				xstrndup(stem, (suffix ? suffix : strrchr(stem, '.')) - stem);
			strvec_push_new(names, name);
		} else if (!strchr(word, '/')) {
			strvec_push_new(names,
					text_after(word, "-l") ? text_after(word, "-l") : word);
		}
	}
}

/* Returns whether the folder has that library. */
static bool try_library(const struct survey *survey, const char *name)
{
	auto_free char *shared = xasprintf("lib%s.so", name);
	auto_free char *archive = xasprintf("lib%s.a", name);
	return try_file(survey, shared) || try_file(survey, archive);
}

/* A library's headers are mostly called after it: fmt/args.h, lz4.h, zlib.h. */
static void try_header_of(const struct survey *survey, const char *name)
{
	auto_free char *library = xasprintf("%s/../lib/lib%s.so", survey->dir, name);
	if (!places_have(survey->places, library))
		return;
	auto_free char *folder = path_join(survey->dir, name);
	auto_free char *inner = first_file(survey->places, folder, 0);
	auto_clear(strvec) struct strvec headers = STRVEC_INIT;
	strvec_pushf(&headers, "%s.h", name);
	strvec_pushf(&headers, "%slib.h", name);
	if (inner)
		strvec_push_owned(&headers, path_join(name, inner));
	strvec_each (header, &headers)
		if (try_file(survey, header))
			return;
}

static bool is_for_linker(const struct place *folder)
{
	const char *name = path_name(folder->rest);
	return same(name, "lib") || same(name, "lib64") || same(name, "stubs");
}

static void add_used(struct survey *survey, const char *cmake_code)
{
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	list_library_names(cmake_code, &names);
	strvec_each (name, &names)
		try_library(survey, name);
	if (survey->files->count)
		return;
	add_included(survey);
	if (survey->files->count)
		return;
	strvec_each (name, &names)
		try_header_of(survey, name);
}

static bool add_of_toolkit(const struct survey *survey)
{
	static const char *const files[] = {"bin/nvcc",	    "nvcc",	  "cuda_runtime.h",
					    "libcudart.so", "libcuda.so", "cuda/version"};
	for (size_t i = 0; i < COUNT(files); i++)
		if (try_file(survey, files[i]))
			return true;
	return false;
}

static void add_first_file(const struct survey *survey)
{
	char *file = first_file(survey->places, survey->dir, 0);
	if (file)
		strvec_push_owned(survey->files, file);
}

/* A prefix is known by its headers. */
static void add_of_prefix(const struct survey *prefix, const char *cmake_code)
{
	auto_clear(strvec) struct strvec headers = STRVEC_INIT;
	auto_free char *dir = path_join(prefix->dir, "include");
	struct survey survey = {prefix->places, dir, &headers};
	add_used(&survey, cmake_code);
	if (!headers.count)
		add_first_file(&survey);
	strvec_each (header, &headers)
		strvec_push_owned(prefix->files, path_join("include", header));
}

void landmarks_list(const struct places *places, const struct place *folder, const char *cmake_code,
		    struct strvec *files)
{
	struct survey survey = {places, folder->path, files};
	if (folder->kind == PLACE_TOOLKIT && add_of_toolkit(&survey))
		return;
	if (*folder->rest)
		add_used(&survey, cmake_code);
	else
		add_of_prefix(&survey, cmake_code);
	bool is_of_all_packages = folder->kind == PLACE_PACKAGES && same(folder->rest, "lib") &&
				  !path_below(folder->path, BOX_USES);
	if (!files->count && !is_of_all_packages)
		add_first_file(&survey);
}

bool landmarks_are_libraries(const struct place *folder, const struct strvec *files)
{
	const char *first = files->count ? files->items[0] : "";
	return is_for_linker(folder) || text_ends_with(first, ".so") || text_ends_with(first, ".a");
}
