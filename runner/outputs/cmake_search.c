#include "outputs/cmake_search.h"

#include <ctype.h>

#include "outputs/landmarks.h"
#include "outputs/text_file.h"
#include "util/file.h"

#define FIND_TOOLKIT "if(NOT CUDAToolkit_FOUND)\n  find_package(CUDAToolkit QUIET)\nendif()\n"
#define TOOLKIT_HINTS                                                      \
	"\n  HINTS ${CUDAToolkit_INCLUDE_DIRS} ${CUDAToolkit_LIBRARY_DIR}" \
	" ${CUDAToolkit_LIBRARY_ROOT} ${CUDAToolkit_BIN_DIR}/.."

void cmake_searches_clear(struct cmake_searches *searches)
{
	strvec_clear(&searches->commands);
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

/* A library is searched for as one, since that knows lib64 and Debian's folders. */
static struct search search_for_landmark(const char *rest, const char *file)
{
	auto_free char *option = strchr(file, '/') ? NULL : text_file_link_option(file);
	if (!option)
		return (struct search){
			.command = "find_path", .names = xstrdup(file), .dir = xstrdup(rest)};
	auto_free char *path = path_join(*rest ? rest : ".", file);
	struct search search = search_for_file(path);
	/* The folder is for -lNAME, which a static library serves too. */
	if (text_ends_with(file, ".so"))
		replace_text(&search.names, xasprintf("%s %s", file, text_after(option, "-l")));
	return search;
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

/* Returns the name of the cache variable that gets the result. */
static char *add_search(struct cmake_searches *searches, const struct place *place,
			const struct search *search)
{
	char *name = name_variable(place, search);
	auto_clear(strbuf) struct strbuf code = STRBUF_INIT;
	strbuf_addf(&code, "%s(%s NAMES %s", search->command, name, search->names);
	if (place->kind == PLACE_TOOLKIT) {
		strvec_push_new(&searches->commands, FIND_TOOLKIT);
		strbuf_adds(&code, TOOLKIT_HINTS);
	}
	add_suffixes(&code, search->dir);
	strbuf_addf(&code, ")\nmark_as_advanced(%s)\n", name);
	strvec_push_new(&searches->commands, code.data);
	return name;
}

static char *add_file(struct cmake_searches *searches, const struct place *place, const char *rest)
{
	auto_clear(search) struct search search = search_for_file(rest);
	auto_free char *name = add_search(searches, place, &search);
	auto_clear(strbuf) struct strbuf code = STRBUF_INIT;
	strbuf_addf(&code, "set(_%s \"${%s}\")\n", name, name);
	if (search.fallback)
		strbuf_addf(&code, "if(NOT %s)\n  set(_%s \"%s\")\nendif()\n", name, name,
			    search.fallback);
	strvec_push_new(&searches->commands, code.data);
	return xasprintf("${_%s}", name);
}

/* Stands for a folder's variable until that is named. */
#define FOLDERS "@FOLDERS@"

static void add_landmark(struct cmake_searches *searches, const struct place *place,
			 const struct search *search, const char *option, struct strbuf *code)
{
	auto_free char *name = add_search(searches, place, search);
	strbuf_addf(code, "if(%s)\n", name);
	if (same(search->command, "find_path"))
		strbuf_addf(code, "  list(APPEND " FOLDERS " \"%s${%s}\")\n", option, name);
	else
		strbuf_addf(code,
			    "  get_filename_component(_FOUND_IN \"${%s}\" DIRECTORY)\n"
			    "  list(APPEND " FOLDERS " \"%s${_FOUND_IN}\")\n",
			    name, option);
	strbuf_adds(code, "endif()\n");
}

/* Other packages are read in the same scope, so only the same code may have the same variable. */
static char *name_folders(struct cmake_searches *searches, struct strbuf *code)
{
	auto_free char *name = xasprintf("_FOLDERS_%.8s", digest_of(code->data, code->len).hex);
	strbuf_replace(code, FOLDERS, name);
	strvec_push_new(&searches->commands, code->data);
	return xasprintf("${%s}", name);
}

static char *add_folder(struct cmake_searches *searches, const struct place *place,
			const char *rest, const struct cmake_use *use)
{
	const struct text_file *file = searches->file;
	auto_clear(strvec) struct strvec landmarks = STRVEC_INIT;
	landmarks_list(file->places, place, file->text, &landmarks);
	bool has_libraries = landmarks_are_libraries(place, &landmarks);
	if (!landmarks.count && !has_libraries)
		return NULL;
	auto_clear(strbuf) struct strbuf code = STRBUF_INIT;
	strbuf_adds(&code, "set(" FOLDERS " \"\")\n");
	strvec_each (landmark, &landmarks) {
		auto_clear(search) struct search search = search_for_landmark(rest, landmark);
		add_landmark(searches, place, &search, use->option, &code);
		if (!use->takes_many)
			break;
	}
	/* CMake refuses a target whose folder of headers is not there, so one that is stands in. */
	if (!use->takes_none)
		strbuf_addf(&code, "if(NOT " FOLDERS ")\n  set(" FOLDERS " \"%s%s\")\nendif()\n",
			    use->option,
			    has_libraries ? "/nonexistent" : "${CMAKE_CURRENT_LIST_DIR}");
	return name_folders(searches, &code);
}

char *cmake_searches_add(struct cmake_searches *searches, const struct place *place,
			 const struct cmake_use *use)
{
	const struct places *places = searches->file->places;
	auto_free char *host = places_locate(places, place->path);
	if (!host || !text_is_made_of(place->path, LANDMARK_CHARACTERS))
		return NULL;
	const char *rest = below_prefix(place, places->box->cell->platform);
	if (path_is_dir(host))
		return add_folder(searches, place, rest, use);
	auto_free char *variable = add_file(searches, place, rest);
	return xasprintf("%s%s", use->option, variable);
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
