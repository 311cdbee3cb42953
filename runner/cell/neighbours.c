#include "cell/neighbours.h"

#include "box/uses.h"
#include "inspect/named_folders.h"
#include "util/file.h"

static void add_folders(struct hold_links *links, const char *path, const char *prefix)
{
	auto_free char *top = prefix ? path_absolute(prefix) : NULL;
	auto_clear(named_folders) struct named_folders folders = {0};
	named_folders_list(&folders, path, top);
	array_each (folder, &folders) {
		auto_free char *way = path_join(HOLD_LIBRARIES, folder->way);
		auto_free char *link = path_normalize(way);
		if (!path_below(link, "..") && !same(link, HOLD_PREFIX))
			hold_links_put(links, link, folder->path);
	}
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
