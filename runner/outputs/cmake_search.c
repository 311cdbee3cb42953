#include "outputs/cmake_search.h"

#include <ctype.h>
#include <fcntl.h>

#include "outputs/text_file.h"
#include "util/file.h"
#include "util/tree.h"

#define PLAIN_CHARACTERS LETTERS DIGITS "._+-/"
#define FIND_TOOLKIT "if(NOT CUDAToolkit_FOUND)\n  find_package(CUDAToolkit QUIET)\nendif()\n"
#define TOOLKIT_HINTS                                                      \
	"\n  HINTS ${CUDAToolkit_INCLUDE_DIRS} ${CUDAToolkit_LIBRARY_DIR}" \
	" ${CUDAToolkit_LIBRARY_ROOT} ${CUDAToolkit_BIN_DIR}/.."

enum { LANDMARK_DEPTH_MAX = 8, HEADER_BYTES_MAX = 1 << 20 };

void cmake_searches_clear(struct cmake_searches *searches)
{
	strvec_clear(&searches->paths);
	strvec_clear(&searches->variables);
	strvec_clear(&searches->commands);
}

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
		if (!found || *name == '.' || !text_is_made_of(name, PLAIN_CHARACTERS))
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

struct header_search {
	const struct places *places;
	const char *dir;
	char *found;
};

static int search_header(const struct tree_entry *entry, void *context, struct error *err)
{
	(void)err;
	struct header_search *search = context;
	struct error unreadable = ERROR_INIT;
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	if (!search->found && S_ISREG(entry->st.st_mode))
		file_read_at(entry->dir_fd, entry->name, HEADER_BYTES_MAX, &text, &unreadable);
	for (const char *at = text.data; !search->found && (at = strstr(at, "include"));) {
		at += strlen("include");
		at += strspn(at, " \t");
		if (*at != '<' && *at != '"')
			continue;
		auto_free char *name = xstrndup(at + 1, strspn(at + 1, PLAIN_CHARACTERS));
		auto_free char *path = xasprintf("%s/%s", search->dir, name);
		auto_free char *host = places_locate(search->places, path);
		if (host && !path_is_dir(host) && isalnum((unsigned char)*name))
			search->found = take_ptr(&name);
	}
	return search->found ? TREE_SKIP : 0;
}

/* The first header of the folder that the outputs' own headers include; or NULL. */
static char *first_included(const struct places *places, const char *dir)
{
	struct error unreadable = ERROR_INIT;
	struct header_search search = {.places = places, .dir = dir};
	auto_free char *own = places_locate(places, "/out/include");
	if (own)
		tree_walk(own, search_header, &search, &unreadable);
	return search.found;
}

/* A file by which the folder is known on another machine, as a path from the folder. */
static char *landmark_of(const struct places *places, const struct place *place)
{
	static const char *const of_toolkit[] = {"bin/nvcc",	 "nvcc",       "cuda_runtime.h",
						 "libcudart.so", "libcuda.so", "cuda/version"};
	for (size_t i = 0; place->kind == PLACE_TOOLKIT && i < COUNT(of_toolkit); i++) {
		auto_free char *path = path_join(place->path, of_toolkit[i]);
		if (places_have(places, path))
			return xstrdup(of_toolkit[i]);
	}
	auto_free char *dir =
		*place->rest ? xstrdup(place->path) : path_join(place->path, "include");
	auto_free char *file = first_included(places, dir);
	if (!file)
		file = first_file(places, dir, 0);
	if (*place->rest)
		return take_ptr(&file);
	return file ? path_join("include", file) : first_file(places, place->path, 0);
}

/* The path from the folder that the box has on CMAKE_PREFIX_PATH, or from the toolkit's target. */
static const char *below_prefix(const struct place *place, const struct platform *platform)
{
	const char *wheels = strstr(place->rest, "site-packages/");
	if (wheels)
		return wheels + strlen("site-packages/");
	if (place->kind == PLACE_TOOLKIT && path_below(place->rest, platform->cuda_target))
		return path_below(place->rest, platform->cuda_target);
	return place->rest;
}

/* Another machine may have the folder's lower part elsewhere, as in lib/x86_64-linux-gnu/PART. */
static void add_suffixes(struct strbuf *command, const char *dir)
{
	if (!*dir || same(dir, "."))
		return;
	strbuf_addf(command, "\n  PATH_SUFFIXES %s", dir);
	if (strchr(dir, '/'))
		strbuf_addf(command, " %s", strchr(dir, '/') + 1);
}

/* What to search for, and what stands in if that is not found. */
struct search {
	const char *command;
	char *names, *dir;
	char *fallback; /* NULL to leave it at NOTFOUND. */
};

static void search_clear(struct search *search)
{
	cleanup_free(&search->names);
	cleanup_free(&search->dir);
	cleanup_free(&search->fallback);
}

static struct search search_for_file(const char *rest)
{
	const char *name = path_name(rest);
	struct search search = {.command = path_below(rest, "bin") ? "find_program" : "find_file",
				.names = xstrdup(name),
				.dir = path_dir(rest),
				.fallback = text_file_link_option(rest)};
	if (!search.fallback)
		return search;
	search.command = "find_library";
	/* Another machine may have only the shared library, or another release of it. */
	if (text_ends_with(name, ".a"))
		replace_text(&search.fallback,
			     xasprintf("-l%.*s", (int)(strlen(name) - strlen("lib.a")),
				       name + strlen("lib")));
	if (!text_ends_with(name, ".so"))
		replace_text(&search.names,
			     xasprintf("%s %s", name, text_after(search.fallback, "-l")));
	return search;
}

/* CMake refuses a target whose folder of headers is not there, so one that is there stands in. */
static struct search search_for_folder(const struct places *places, const struct place *place,
				       const char *rest)
{
	bool is_for_linker = text_after(path_name(rest), "lib") || same(path_name(rest), "stubs");
	return (struct search){
		.command = "find_path",
		.names = landmark_of(places, place),
		.dir = xstrdup(rest),
		.fallback = xstrdup(is_for_linker ? "/nonexistent" : "${CMAKE_CURRENT_LIST_DIR}")};
}

/* The landmark is part of the name, since two packages may know one folder by different files. */
static char *name_variable(const struct place *place, const struct search *search)
{
	struct strbuf name = STRBUF_INIT;
	strbuf_addf(&name, "%s_%s_%s_%.*s", place->kind == PLACE_TOOLKIT ? "TOOLKIT" : "DEPENDENCY",
		    search->dir, same(search->command, "find_path") ? "WITH" : "FILE",
		    (int)strcspn(search->names, " "), search->names);
	for (size_t i = 0; i < name.len; i++)
		if (!isalnum((unsigned char)name.data[i]) && name.data[i] != '+')
			name.data[i] = '_';
	return strbuf_take(&name);
}

static char *write_search(const struct place *place, const struct search *search, const char *name)
{
	struct strbuf code = STRBUF_INIT;
	strbuf_addf(&code, "%s(%s NAMES %s", search->command, name, search->names);
	if (place->kind == PLACE_TOOLKIT)
		strbuf_adds(&code, TOOLKIT_HINTS);
	add_suffixes(&code, search->dir);
	strbuf_addf(&code, ")\nmark_as_advanced(%s)\nset(_%s \"${%s}\")\n", name, name, name);
	if (search->fallback)
		strbuf_addf(&code, "if(NOT %s)\n  set(_%s \"%s\")\nendif()\n", name, name,
			    search->fallback);
	return strbuf_take(&code);
}

char *cmake_searches_add(struct cmake_searches *searches, const struct places *places,
			 const struct place *place)
{
	for (size_t i = 0; i < searches->paths.count; i++)
		if (same(searches->paths.items[i], place->path))
			return xasprintf("${_%s}", searches->variables.items[i]);
	auto_free char *host = places_locate(places, place->path);
	if (!host || !text_is_made_of(place->path, PLAIN_CHARACTERS))
		return NULL;
	const char *rest = below_prefix(place, places->box->cell->platform);
	auto_clear(search) struct search search =
		path_is_dir(host) ? search_for_folder(places, place, rest) : search_for_file(rest);
	if (!search.names)
		return NULL;

	auto_free char *name = name_variable(place, &search);
	auto_free char *code = write_search(place, &search, name);
	if (place->kind == PLACE_TOOLKIT)
		strvec_push_new(&searches->commands, FIND_TOOLKIT);
	strvec_push_new(&searches->commands, code);
	strvec_push(&searches->paths, place->path);
	strvec_push(&searches->variables, name);
	return xasprintf("${_%s}", name);
}

void cmake_searches_write(const struct cmake_searches *searches, struct strbuf *text)
{
	if (!searches->commands.count)
		return;
	strbuf_adds(text, "# What this was built against is looked for where it is used.\n");
	strvec_each (command, &searches->commands)
		strbuf_adds(text, command);
	strbuf_addc(text, '\n');
}
