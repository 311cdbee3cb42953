#include "cell/neighbours.h"

#include <fcntl.h>

#include "box/uses.h"
#include "util/file.h"

/* Folders that a library may have its plug-ins or data in. */
struct place {
	const char *dir;	/* On this host. */
	const char *written_as; /* What stands before the name of one in the library's strings. */
	const char *in_hold;
};

static bool is_wanted(const char *name)
{
	static const char *const never[] = {HOLD_LIBRARIES, HOLD_PROGRAMS, HOLD_PREFIX, "stubs",
					    "include",	    "cmake",	   "pkgconfig"};
	for (size_t i = 0; i < COUNT(never); i++)
		if (same(name, never[i]))
			return false;
	return true;
}

static void link_named_folders(struct hold_links *links, struct bytes library, struct place place)
{
	struct error ignored = ERROR_INIT;
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	path_list_at(AT_FDCWD, place.dir, &names, &ignored);
	strvec_each (name, &names) {
		auto_free char *path = path_join(place.dir, name);
		auto_free char *text = xasprintf("%s%s", place.written_as, name);
		if (!is_wanted(name) || !path_is_dir(path) ||
		    !memmem(library.data, library.length, text, strlen(text)))
			continue;
		auto_free char *link = path_join(place.in_hold, name);
		hold_links_put(links, link, path);
	}
}

/* Those in and beside its own folder that it names, in an RPATH or in any other string. */
static void add_folders(struct hold_links *links, const char *path, const char *prefix)
{
	struct error ignored = ERROR_INIT;
	auto_clear(mapping) struct bytes library = {0};
	if (file_map_at(AT_FDCWD, path, &library, &ignored) < 0)
		return;
	auto_free char *dir = path_dir(path);
	auto_free char *parent = path_dir(dir);
	link_named_folders(links, library, (struct place){dir, "/", HOLD_LIBRARIES});
	if (!same(dir, prefix))
		link_named_folders(links, library, (struct place){parent, "../", "."});
}

static void add_package(struct hold_links *links, struct strvec *variables,
			const struct ini_section *package, const char *prefix)
{
	auto_clear(strvec) struct strvec programs = STRVEC_INIT;
	profile_list(&programs, package, "programs");
	strvec_each (program, &programs) {
		auto_free char *link = path_join(HOLD_PROGRAMS, program);
		auto_free char *path = xasprintf("%s/bin/%s", prefix, program);
		if (path_exists(path))
			hold_links_put(links, link, path);
	}
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	profile_list(&names, package, "prefix");
	strvec_each (variable, &names) {
		strvec_push_new(variables, variable);
		hold_links_put(links, HOLD_PREFIX, prefix);
	}
}

/* Where the library is installed, if that is `packages` or a used recipe; else NULL. */
static char *prefix_of(const struct runtime_library *library, const struct box *box)
{
	if (library->layer == LAYER_PACKAGES)
		return box_layer_dir(box, LAYER_PACKAGES);
	auto_clear(box_uses) struct box_uses uses = {0};
	box_list_uses(box, &uses);
	const struct box_use *use = box_uses_holding(&uses, library->path);
	return use && use->kind == USE_RECIPE ? xstrdup(use->dir) : NULL;
}

void neighbours_add(struct hold_links *links, struct strvec *variables,
		    const struct runtime_library *library, const struct box *box)
{
	auto_free char *prefix = prefix_of(library, box);
	/* NVIDIA's libraries are large, and open their parts by name alone. */
	if (!library->is_compilers && !groups_find_nvidias(library->name))
		add_folders(links, library->path, prefix);
	if (!prefix)
		return;
	array_each (section, profile_file("running"))
		if (text_after(section->name, "package ") &&
		    profile_matches(section, "libraries", library->name))
			add_package(links, variables, section, prefix);
}
