#include "cell/runtime_uses.h"

#include <fcntl.h>
#include <unistd.h>

#include "inspect/facts.h"
#include "inspect/host_fit.h"
#include "util/file.h"

static bool is_named_as_library(const char *name)
{
	return text_ends_with(name, ".so") || strstr(name, ".so.");
}

static void list_names(const char *dir, struct strvec *names)
{
	struct error ignored = ERROR_INIT;
	path_list_at(AT_FDCWD, dir, names, &ignored);
}

static bool has_programs(const char *dir)
{
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	list_names(dir, &names);
	strvec_each (name, &names) {
		auto_free char *path = path_join(dir, name);
		if (!is_named_as_library(name) && !path_is_dir(path) && access(path, X_OK) == 0)
			return true;
	}
	return false;
}

/* Not if the host's programs would load one of its libraries. The needed ones then get links. */
static bool suits_library_path(const struct platform *platform, const char *dir)
{
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	list_names(dir, &names);
	bool has_libraries = false;
	strvec_each (name, &names) {
		if (host_fit_is_shared(platform, name))
			return false;
		if (is_named_as_library(name))
			has_libraries = true;
	}
	return has_libraries;
}

static char *dir_in(const struct box_use *use, const char *dir)
{
	return same(dir, ".") ? xstrdup(use->dir) : path_join(use->dir, dir);
}

static void add_dirs(struct used_folders *folders, const struct box_use *use,
		     const struct platform *platform)
{
	static const char *const program_dirs[] = {"bin", "."};
	for (size_t i = 0; i < COUNT(program_dirs); i++) {
		auto_free char *dir = dir_in(use, program_dirs[i]);
		if (has_programs(dir))
			strvec_push_new(&folders->program_dirs, dir);
	}
	for (size_t i = 0; box_use_library_dirs[i]; i++) {
		auto_free char *dir = dir_in(use, box_use_library_dirs[i]);
		if (suits_library_path(platform, dir))
			strvec_push_new(&folders->library_dirs, dir);
	}
}

static char *real_dir(const char *location)
{
	return path_is_dir(location) ? path_absolute(location) : xstrdup("");
}

void used_folders_list(struct used_folders *folders, const struct box *box)
{
	auto_clear(box_uses) struct box_uses uses = {0};
	box_list_uses(box, &uses);
	array_each (use, &uses) {
		if (use->kind != USE_FOLDER)
			continue;
		*array_push(folders) = (struct used_folder){
			.name = xstrdup(use->name),
			.location = xstrdup(use->mount_point),
			.dir = real_dir(use->mount_point),
			.sha256 = xstrdup(use->pins->pins.items[0].sha256.hex),
		};
		add_dirs(folders, use, box->cell->platform);
	}
}

void used_folders_clear(struct used_folders *folders)
{
	array_each (folder, folders) {
		cleanup_free(&folder->name);
		cleanup_free(&folder->location);
		cleanup_free(&folder->dir);
		cleanup_free(&folder->sha256);
	}
	cleanup_free(&folders->items);
	folders->count = 0;
	strvec_clear(&folders->program_dirs);
	strvec_clear(&folders->library_dirs);
}

bool used_folders_are_in_place(const struct used_folders *folders)
{
	array_each (folder, folders) {
		auto_free char *dir = real_dir(folder->location);
		if (!same(dir, folder->dir))
			return false;
	}
	return true;
}

bool used_folders_lead_to(const struct used_folders *folders, const struct runtime_library *library)
{
	strvec_each (dir, &folders->library_dirs) {
		auto_free char *path = path_join(dir, library->name);
		auto_free char *real = path_absolute(path);
		if (path_exists(real))
			return same(real, library->path);
	}
	return false;
}

static bool has_shared_library(const json_t *audit)
{
	const char *path;
	json_t *facts;
	json_each (audit, path, facts)
		if (facts_kind(facts) == BINARY_LIBRARY)
			return true;
	return false;
}

int runtime_uses_check_builds(const struct box *box, struct error *err)
{
	auto_clear(box_uses) struct box_uses uses = {0};
	box_list_uses(box, &uses);
	array_each (use, &uses)
		if (has_shared_library(use->audit) &&
		    box_use_check(box, uses_find(&box->cell->uses, use->name), err) < 0)
			return -1;
	return 0;
}

void runtime_uses_list_entry(struct strvec *entries, const struct box *box, const char *path)
{
	auto_clear(box_uses) struct box_uses uses = {0};
	box_list_uses(box, &uses);
	const struct box_use *holder = box_uses_holding(&uses, path);
	if (!holder || holder->kind != USE_RECIPE)
		return;
	const struct use *use = uses_find(&box->cell->uses, holder->name);
	auto_free char *entry = xasprintf(STORE_TREES "/%s [use %s]", use->outputs.hex, use->name);
	strvec_push_new(entries, entry);
}
