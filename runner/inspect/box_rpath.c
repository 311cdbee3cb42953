#include "inspect/box_rpath.h"

#include <fcntl.h>

#include "box/driver.h"
#include "box/loader.h"
#include "box/places.h"
#include "box/translate.h"
#include "inspect/audit.h"
#include "inspect/soname.h"
#include "util/pathset.h"
#include "util/replace.h"

#define BOX_CACHE BOX_DRIVER "/ld.so.cache"

enum { CACHE_BYTES_MAX = 1 << 26 };

void box_rpath_list_whole(const struct box *box, const json_t *facts, struct strvec *dirs)
{
	auto_clear(strvec) struct strvec removed = STRVEC_INIT;
	facts_list(facts, FACT_RPATH, dirs);
	facts_list(facts, FACT_BOX_RPATH, &removed);
	strvec_each (dir, &removed)
		strvec_push_owned(dirs, translate_paths(box, dir));
}

static bool is_plugin_folder(const char *dir)
{
	const char *name = path_name(dir);
	bool has_usual_name = same(name, "lib") || same(name, "lib64");
	const char *in_uses = path_below(dir, BOX_USES);
	if (in_uses) {
		const char *slash = strchr(in_uses, '/');
		return slash && !(has_usual_name && slash + 1 == name);
	}
	/* Each wheel has a lib folder of its own, as torch/lib is. */
	static const enum layer layers[] = {LAYER_PACKAGES, LAYER_PIP};
	for (size_t i = 0; i < COUNT(layers); i++) {
		auto_free char *prefix = box_layer_mount_point(layers[i]);
		if (path_below(dir, prefix))
			return !has_usual_name && !same(dir, prefix);
	}
	return false;
}

void box_rpath_list_plugin_folders(const struct box *box, const json_t *facts, struct strvec *dirs)
{
	auto_clear(strvec) struct strvec removed = STRVEC_INIT;
	facts_list(facts, FACT_BOX_RPATH, &removed);
	strvec_each (dir, &removed)
		if (is_plugin_folder(dir))
			strvec_push_owned(dirs, translate_paths(box, dir));
}

/* A used recipe had a workspace of its own, so its box RPATH holds here only within the layers. */
static void copy_from_used(json_t *facts, const json_t *recorded)
{
	auto_clear(strvec) struct strvec dirs = STRVEC_INIT;
	facts_list(recorded, FACT_BOX_RPATH, &dirs);
	strvec_each (dir, &dirs)
		if (path_below(dir, BOX_LAYERS) || path_below(dir, BOX_CUDA))
			facts_append(facts, FACT_BOX_RPATH, dir);
}

void box_rpath_recall(const struct box *box, const char *path, json_t *facts)
{
	auto_clear(box_uses) struct box_uses uses = {0};
	box_list_uses(box, &uses);
	const struct box_use *use = box_uses_holding(&uses, path);
	if (!use)
		return;
	auto_free char *name = json_name(path_below(path, use->dir));
	copy_from_used(facts, json_object_get(use->audit, name));
}

/* Appends the facts of each binary of a used recipe that has a box RPATH. */
static void list_used_binaries(const struct box_uses *uses, json_t *binaries)
{
	array_each (use, uses) {
		auto_clear(strvec) struct strvec paths = STRVEC_INIT;
		json_get_keys(use->audit, &paths);
		strvec_each (path, &paths) {
			const json_t *recorded = json_object_get(use->audit, path);
			auto_json json_t *facts = json_deep_copy(recorded);
			facts_drop_list(facts, FACT_BOX_RPATH);
			copy_from_used(facts, recorded);
			if (facts_count(facts, FACT_BOX_RPATH))
				json_array_append(binaries, facts);
		}
	}
}

/* One library for each name, since what is supplied serves the whole box. */
struct supply {
	struct places places;
	struct pathset settled; /* Names. */
	struct strvec needed;	/* Box paths of the libraries that outputs need. */
	struct strvec offered;	/* Of the others in those folders, which outputs may open. */
};

static void supply_clear(struct supply *supply)
{
	places_clear(&supply->places);
	pathset_clear(&supply->settled);
	strvec_clear(&supply->needed);
	strvec_clear(&supply->offered);
}

static bool may_be_supplied(const struct box *box, const char *name)
{
	if (soname_is_drivers(name) || groups_have_library(&box->withheld, name))
		return false;
	/* A box has the newest C++ runtime of all its layers, unless it is to have the baseline. */
	if (same(name, "libstdc++.so.6") || same(name, "libgcc_s.so.1"))
		return box->clean && box->cxx_runtime != CXX_FULL;
	return !soname_is_versioned(box->cell->platform, name);
}

static void settle(struct supply *supply, const char *dir, const char *name, struct strvec *paths)
{
	auto_free char *path = path_join(dir, name);
	if (pathset_has(&supply->settled, name) || !may_be_supplied(supply->places.box, name) ||
	    !places_have(&supply->places, path))
		return;
	pathset_add(&supply->settled, name);
	if (paths)
		strvec_push(paths, path);
}

/* `paths` is NULL for libraries that the loader finds by itself. */
static void settle_needs(struct supply *supply, const json_t *facts, const struct strvec *dirs,
			 struct strvec *paths)
{
	auto_clear(strvec) struct strvec needs = STRVEC_INIT;
	facts_list(facts, FACT_NEEDS, &needs);
	strvec_each (name, &needs)
		strvec_each (dir, dirs)
			if (!strchr(name, '/'))
				settle(supply, dir, name, paths);
}

static void offer_folder(struct supply *supply, const char *dir)
{
	struct error ignored = ERROR_INIT;
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	auto_free char *host = places_locate(&supply->places, dir);
	if (host)
		path_list_at(AT_FDCWD, host, &names, &ignored);
	strvec_each (name, &names)
		if (text_ends_with(name, ".so") || strstr(name, ".so."))
			settle(supply, dir, name, &supply->offered);
}

/* A clean box has no `pip`. The test's own wheels stand in for it, as a user's would. */
static void list_box_rpath(const struct supply *supply, const json_t *facts, struct strvec *dirs)
{
	auto_clear(strvec) struct strvec recorded = STRVEC_INIT;
	auto_free char *pip = box_layer_mount_point(LAYER_PIP);
	auto_free char *test_pip = box_layer_mount_point(LAYER_TEST_PIP);
	facts_list(facts, FACT_BOX_RPATH, &recorded);
	strvec_each (dir, &recorded) {
		if (path_below(dir, pip) && !box_shows(supply->places.box, LAYER_PIP))
			strvec_push_owned(dirs, path_join(test_pip, path_below(dir, pip)));
		else
			strvec_push(dirs, dir);
	}
}

/* What a file still finds through its RPATH into a folder of [use] must not be displaced. */
static void settle_from_used_folders(struct supply *supply, const json_t *facts)
{
	auto_clear(strvec) struct strvec rpath = STRVEC_INIT;
	auto_clear(strvec) struct strvec dirs = STRVEC_INIT;
	facts_list(facts, FACT_RPATH, &rpath);
	strvec_each (dir, &rpath)
		if (places_is_in_used_folder(&supply->places, dir))
			strvec_push(&dirs, dir);
	settle_needs(supply, facts, &dirs, NULL);
}

/* What a file needs comes before what merely lies in another file's folder. */
static void choose(struct supply *supply, const json_t *audit)
{
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	auto_json json_t *binaries = json_array();
	json_get_keys(audit, &paths);
	strvec_each (path, &paths)
		json_array_append(binaries, json_object_get(audit, path));
	list_used_binaries(&supply->places.uses, binaries);

	auto_clear(strvec) struct strvec all_dirs = STRVEC_INIT;
	size_t index;
	json_t *facts;
	json_array_foreach (binaries, index, facts) {
		auto_clear(strvec) struct strvec dirs = STRVEC_INIT;
		list_box_rpath(supply, facts, &dirs);
		settle_from_used_folders(supply, facts);
		settle_needs(supply, facts, &dirs, &supply->needed);
		strvec_each (dir, &dirs)
			strvec_push_new(&all_dirs, dir);
	}
	if (!all_dirs.count)
		return;
	auto_clear(strvec) struct strvec usual = STRVEC_INIT;
	strvec_push(&usual, "/usr/lib64");
	strvec_each (path, &paths)
		if (facts_kind(json_object_get(audit, path)) == BINARY_PROGRAM)
			settle_needs(supply, json_object_get(audit, path), &usual, NULL);
	strvec_each (dir, &all_dirs)
		offer_folder(supply, dir);
}

/*
 * The loader's cache is asked after the outputs' own search paths and before /usr/lib64, as the
 * removed folders were. Unlike a variable, it outlasts a test that sets LD_LIBRARY_PATH.
 */
static int supply_by_cache(const struct supply *supply, const char *work, struct sandbox_plan *plan,
			   struct error *err)
{
	auto_clear(strbuf) struct strbuf cache = STRBUF_INIT;
	const char *drivers = NULL;
	array_each (mount, plan)
		if (same(mount->target, BOX_CACHE))
			drivers = mount->source;
	if (drivers && file_read(drivers, CACHE_BYTES_MAX, &cache, err) < 0)
		return -1;
	loader_extend_cache(&cache, &supply->needed);
	loader_extend_cache(&cache, &supply->offered);
	auto_free char *path = drivers ? xstrdup(drivers) : path_join(work, "ld.so.cache");
	if (!drivers)
		sandbox_add(plan, MOUNT_READ_ONLY, path, BOX_CACHE);
	return file_replace(path, cache.data, cache.len, err);
}

enum standing { STANDING_NEW, STANDING_SAME, STANDING_RIVAL };

/* How a library stands to the one of its name that the folders of LD_LIBRARY_PATH have. */
static enum standing standing_of(const struct places *places, const struct strvec *variable,
				 const char *path)
{
	auto_free char *ours = places_locate(places, path);
	strvec_each (dir, variable) {
		auto_clear(place) struct place place = places_identify(places, dir);
		const char *known = places_is_in_used_folder(places, dir) ? dir : place.path;
		auto_free char *other = known ? path_join(known, path_name(path)) : NULL;
		auto_free char *theirs = other ? places_locate(places, other) : NULL;
		if (theirs)
			return same(ours, theirs) ? STANDING_SAME : STANDING_RIVAL;
	}
	return STANDING_NEW;
}

static void list_folders(const struct places *places, const struct strvec *variable,
			 const struct strvec *paths, enum standing standing, struct strvec *dirs)
{
	strvec_each (path, paths) {
		auto_free char *dir = path_dir(path);
		auto_free char *seen = places_seen_as(places, dir);
		if (standing_of(places, variable, path) == standing)
			strvec_push_new(dirs, seen);
	}
}

/* The variable serves the box's own programs too, so a folder goes first only if it has to. */
static void supply_by_variable(const struct supply *supply, bool has_cache,
			       struct sandbox_plan *plan)
{
	auto_clear(strvec) struct strvec old = STRVEC_INIT;
	auto_clear(strvec) struct strvec dirs = STRVEC_INIT;
	strvec_split(&old, strvec_get(&plan->env, "LD_LIBRARY_PATH"), ":");
	list_folders(&supply->places, &old, &supply->needed, STANDING_RIVAL, &dirs);
	strvec_extend(&dirs, &old);
	if (!has_cache) {
		list_folders(&supply->places, &old, &supply->needed, STANDING_NEW, &dirs);
		list_folders(&supply->places, &old, &supply->offered, STANDING_NEW, &dirs);
	}
	auto_free char *value = strvec_join(&dirs, ":");
	if (dirs.count > old.count)
		strvec_set(&plan->env, "LD_LIBRARY_PATH", value);
}

int box_rpath_supply(const struct box *box, const json_t *audit, const char *work,
		     struct sandbox_plan *plan, struct error *err)
{
	auto_clear(supply) struct supply supply = {0};
	places_read(&supply.places, box, plan);
	choose(&supply, audit);
	if (!supply.needed.count && !supply.offered.count)
		return 0;
	bool has_cache = box->isolation->can_mount;
	supply_by_variable(&supply, has_cache, plan);
	return has_cache ? supply_by_cache(&supply, work, plan, err) : 0;
}
