#include "outputs/removals.h"

#include <fcntl.h>

#include "inspect/soname.h"

/* The file that a binary loads for one of its needs. */
struct choice {
	const struct dynamic_file *binary;
	const char *name;
	const char
		*cause; /* The entry or the need that leads to it; NULL for the box's usual one. */
	char *file;	/* On this host. */
};

struct choices {
	struct choice *items;
	size_t count;
};

static void choices_clear(struct choices *choices)
{
	array_each (choice, choices)
		cleanup_free(&choice->file);
	cleanup_free(&choices->items);
}

/* Where an entry or a need leads, if that is a place of the box other than /out. */
static struct place place_of(const struct places *places, const struct dynamic_file *binary,
			     const char *entry)
{
	const char *way = linkage_after_origin(entry);
	auto_free char *out = places_seen_as(places, "/out");
	auto_free char *dir = path_dir(binary->path);
	auto_free char *path = way ? xasprintf("%s/%s%s", out, dir, way) : xstrdup(entry);
	struct place place = places_identify(places, path);
	/* Once the outputs are installed, a way out of them may well lead to /usr/lib64. */
	bool is_in_layer = place.kind == PLACE_TOOLKIT || place.kind == PLACE_PACKAGES;
	if (place.kind == PLACE_OUT || (way && !is_in_layer))
		place_clear(&place);
	return place;
}

static char *locate_in(const struct places *places, const char *dir, const char *name)
{
	auto_free char *path = path_join(dir, name);
	return places_locate(places, path);
}

static struct choice choice_for(const struct places *places, const struct dynamic_file *binary,
				const char *need)
{
	struct choice choice = {.binary = binary, .name = path_name(need)};
	if (strchr(need, '/')) {
		auto_clear(place) struct place place = place_of(places, binary, need);
		choice.cause = need;
		choice.file = place.path ? places_locate(places, place.path) : NULL;
		return choice;
	}
	strvec_each (entry, &binary->linkage.rpath) {
		/* Such an entry stays in any case, so this choice needs no other to stay. */
		auto_free char *sites = places_is_in_used_folder(places, entry)
						? locate_in(places, entry, need)
						: NULL;
		if (sites)
			return choice;
		auto_clear(place) struct place place = place_of(places, binary, entry);
		choice.file = place.path ? locate_in(places, place.path, need) : NULL;
		if (choice.file) {
			choice.cause = entry;
			return choice;
		}
	}
	/* A library may go by the RPATH of its program. */
	if (binary->linkage.is_program)
		choice.file = places_locate_library(places, need);
	return choice;
}

static void list_choices(const struct dynamic_files *outputs, const struct places *places,
			 struct choices *choices)
{
	array_each (binary, &outputs->binaries) {
		strvec_each (need, &binary->linkage.needs) {
			const char *name = path_name(need);
			if (soname_is_versioned(outputs->platform, name) ||
			    soname_is_drivers(name) || dynamic_files_nearest(outputs, ".", name))
				continue;
			struct choice choice = choice_for(places, binary, need);
			auto_free char *usual = places_locate_library(places, name);
			if (same(choice.file, usual))
				choice.cause = NULL;
			if (choice.file)
				*array_push(choices) = choice;
		}
	}
}

/* Whether the entry or need gives the binary another library than some output gets by that name. */
static bool tells_apart(const struct choices *choices, const struct dynamic_file *binary,
			const char *cause)
{
	array_each (choice, choices) {
		if (choice->binary != binary || !same(choice->cause, cause))
			continue;
		array_each (other, choices)
			if (same(other->name, choice->name) && !same(other->file, choice->file))
				return true;
	}
	return false;
}

static bool is_plugin(const struct dynamic_files *outputs, const struct file_name *library)
{
	array_each (name, &outputs->names)
		if (name->binary == library->binary &&
		    dynamic_files_is_needed(outputs, path_name(name->path)))
			return false;
	return true;
}

/* Notes what the folder has given the binary. Of a build tree, the installed copies stand in. */
static void note_folder(const struct dynamic_files *outputs, const struct places *places,
			struct dynamic_file *binary, const struct place *folder)
{
	struct error ignored = ERROR_INIT;
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	auto_free char *host = places_locate(places, folder->path);
	if (host && folder->kind != PLACE_SYSTEM)
		path_list_at(AT_FDCWD, host, &names, &ignored);
	strvec_each (name, &names) {
		if (!text_ends_with(name, ".so") && !strstr(name, ".so."))
			continue;
		const struct file_name *installed =
			folder->kind == PLACE_WORK ? dynamic_files_nearest(outputs, ".", name)
						   : NULL;
		if (!installed || dynamic_files_rival(outputs, ".", installed))
			strvec_push_new(&binary->removal.folders, folder->path);
		else if (&outputs->binaries.items[installed->binary] != binary &&
			 is_plugin(outputs, installed))
			strvec_push_new(&binary->removal.plugins, name);
	}
}

static void plan_needs(const struct places *places, const struct choices *choices,
		       struct dynamic_file *binary)
{
	strvec_each (need, &binary->linkage.needs) {
		auto_clear(place) struct place place = place_of(places, binary, need);
		if (!place.path || tells_apart(choices, binary, need))
			continue;
		auto_free char *dir = path_dir(place.path);
		strvec_push_new(&binary->removal.needs, need);
		if (place.kind != PLACE_SYSTEM && places_have(places, place.path))
			strvec_push_new(&binary->removal.folders, dir);
	}
}

static void plan_entries(const struct dynamic_files *outputs, const struct places *places,
			 const struct choices *choices, struct dynamic_file *binary)
{
	strvec_each (entry, &binary->linkage.rpath) {
		auto_clear(place) struct place place = place_of(places, binary, entry);
		if (!place.path || tells_apart(choices, binary, entry))
			continue;
		bool is_stubs = same(path_name(place.path), "stubs");
		if (is_stubs && place.kind != PLACE_WORK)
			continue;
		strvec_push_new(&binary->removal.entries, entry);
		if (!is_stubs)
			note_folder(outputs, places, binary, &place);
	}
}

static bool has_dead_box_path(const struct places *places, const struct dynamic_file *binary)
{
	auto_clear(strvec) struct strvec entries = STRVEC_INIT;
	strvec_each (string, &binary->linkage.dead_paths)
		strvec_split(&entries, string, ":");
	strvec_each (entry, &entries) {
		auto_clear(place) struct place place = places_identify(places, entry);
		if (place.path)
			return true;
	}
	return false;
}

void removals_plan(struct dynamic_files *outputs, const struct places *places)
{
	auto_clear(choices) struct choices choices = {0};
	list_choices(outputs, places, &choices);
	array_each (binary, &outputs->binaries) {
		if (dynamic_file_nvidia_group(binary))
			continue;
		plan_needs(places, &choices, binary);
		plan_entries(outputs, places, &choices, binary);
		binary->removal.has_dead_string = has_dead_box_path(places, binary);
	}
}
