#include "cell/runtime_plan.h"

#include <fcntl.h>
#include <unistd.h>

#include "box/borrowed.h"
#include "box/prepare.h"
#include "cell/neighbours.h"
#include "cell/output_dirs.h"
#include "channel/fetch.h"
#include "inspect/facts.h"
#include "project/recorded.h"
#include "record/manifest.h"
#include "store/claim.h"
#include "util/console.h"
#include "util/file.h"

#define PLAN_FILE "plan.json"

void runtime_plan_clear(struct runtime_plan *plan)
{
	strvec_clear(&plan->program_dirs);
	strvec_clear(&plan->library_dirs);
	array_each (library, &plan->libraries) {
		cleanup_free(&library->name);
		cleanup_free(&library->path);
	}
	cleanup_free(&plan->libraries.items);
	plan->libraries.count = 0;
	hold_links_clear(&plan->links);
	strvec_clear(&plan->variables);
	strvec_clear(&plan->entries);
}

bool runtime_plan_is_whole(const struct runtime_plan *plan)
{
	array_each (library, &plan->libraries)
		if (access(library->path, F_OK) < 0)
			return false;
	array_each (link, &plan->links)
		if (access(link->target, F_OK) < 0)
			return false;
	return true;
}

/* A digest of all that a plan depends on; "" if the folder has no manifest. */
static struct sha256 key_of(const char *folder, const struct settings *settings)
{
	struct error ignored = ERROR_INIT;
	struct sha256 manifest;
	auto_free char *path = path_join(folder, MANIFEST_FILE);
	if (file_hash_at(AT_FDCWD, path, &manifest, &ignored) < 0)
		return (struct sha256){""};
	struct digest digest = DIGEST_INIT;
	digest_add_field(&digest, VERSION);
	digest_add_field(&digest, manifest.hex);
	digest_add_field(&digest, settings->store);
	digest_add_field(&digest, settings->shared ? settings->shared : "");
	return digest_finish(&digest);
}

/* Paths and names may hold any bytes. */
static json_t *bytes_to_json(const char *bytes)
{
	auto_free char *name = json_name(bytes);
	return json_string(name);
}

static char *bytes_of(const json_t *string)
{
	return json_name_to_bytes(json_is_string(string) ? json_string_value(string) : "");
}

static json_t *list_to_json(const struct strvec *list)
{
	json_t *array = json_array();
	strvec_each (item, list)
		json_array_append_new(array, bytes_to_json(item));
	return array;
}

static void read_list(struct strvec *list, const json_t *json, const char *key)
{
	size_t index;
	json_t *item;
	json_array_foreach (json_object_get(json, key), index, item)
		strvec_push_owned(list, bytes_of(item));
}

static json_t *plan_to_json(const struct runtime_plan *plan, struct sha256 key)
{
	json_t *libraries = json_array(), *links = json_array();
	array_each (library, &plan->libraries)
		json_array_append_new(libraries, json_pack("{s:o, s:o, s:b}", "name",
							   bytes_to_json(library->name), "path",
							   bytes_to_json(library->path), "systems",
							   library->is_systems));
	array_each (link, &plan->links)
		json_array_append_new(links, json_pack("[o, o]", bytes_to_json(link->name),
						       bytes_to_json(link->target)));
	return json_pack("{s:s, s:o, s:o, s:o, s:o, s:o, s:o}", "key", key.hex, "program_dirs",
			 list_to_json(&plan->program_dirs), "library_dirs",
			 list_to_json(&plan->library_dirs), "libraries", libraries, "links", links,
			 "variables", list_to_json(&plan->variables), "entries",
			 list_to_json(&plan->entries));
}

static void plan_from_json(struct runtime_plan *plan, const json_t *json)
{
	read_list(&plan->program_dirs, json, "program_dirs");
	read_list(&plan->library_dirs, json, "library_dirs");
	read_list(&plan->variables, json, "variables");
	read_list(&plan->entries, json, "entries");
	size_t index;
	json_t *item;
	json_array_foreach (json_object_get(json, "libraries"), index, item)
		*array_push(&plan->libraries) = (struct planned_library){
			.name = bytes_of(json_object_get(item, "name")),
			.path = bytes_of(json_object_get(item, "path")),
			.is_systems = json_is_true(json_object_get(item, "systems")),
		};
	json_array_foreach (json_object_get(json, "links"), index, item)
		*array_push(&plan->links) = (struct hold_link){bytes_of(json_array_get(item, 0)),
							       bytes_of(json_array_get(item, 1))};
}

bool runtime_plan_read(struct runtime_plan *plan, const char *folder,
		       const struct settings *settings)
{
	auto_free char *home = hold_home(settings, folder);
	auto_json json_t *json = record_read(home, PLAN_FILE);
	if (!json || !same(json_get_text(json, "key"), key_of(folder, settings).hex))
		return false;
	plan_from_json(plan, json);
	if (runtime_plan_is_whole(plan))
		return true;
	runtime_plan_clear(plan);
	return false;
}

static bool is_in_store(const struct box *box, enum layer layer)
{
	auto_free char *dir = box_layer_dir(box, layer);
	return path_exists(dir);
}

/* Leaves out what outputs take no library from. The rest is assembled without entering a box. */
static void keep_only_libraries(struct box *box)
{
	static const enum layer unused[] = {LAYER_BASELINE, LAYER_CCACHE,   LAYER_TEST_PIP,
					    LAYER_REPAIR,   LAYER_PATCHELF, LAYER_SUPPORT,
					    LAYER_ROOT};
	for (size_t i = 0; i < COUNT(unused); i++)
		box_leave_out(box, unused[i]);
	if (!is_in_store(box, LAYER_TOOLS))
		box_leave_out(box, LAYER_TOOLS);
}

static int get_layers(const struct box *box, struct store *store, bool may_fetch, struct error *err)
{
	if (store_begin(store, err) < 0)
		return -1;
	if (!prepare_is_needed(box, store))
		return 0;
	if (!may_fetch)
		return fail(err, "the store lacks the libraries of %s", box->cell->name);
	auto_clear(pins) struct pins missing = PINS_INIT;
	prepare_list_missing(box, store, &missing);
	if (missing.count && fetch_is_barred(store))
		return fetch_refuse_missing(&missing, err);
	console_line("The store lacks the libraries of %s; getting them by the manifest's pins.",
		     box->cell->name);
	if (prepare_box(box, store, err) == 0)
		return 0;
	return fail_advise(err, "Try it once where there is a network and the same store, or set "
				"CUDABOX_MIRROR.");
}

/* `store check` removes a layer whose trees are gone, so those are spared with it. */
static void list_layer(struct strvec *entries, const struct box *box, enum layer layer)
{
	const struct pinset *set = box->pins.of[layer];
	auto_free char *name = box_layer_name(box, layer);
	auto_free char *entry = xasprintf(STORE_LAYERS "/%s %s", name, set ? set->key : "");
	if (strvec_has(entries, entry))
		return;
	strvec_push(entries, entry);
	if (set)
		claim_list_pins(entries, &set->pins);
	auto_clear(pins) struct pins borrowed = PINS_INIT;
	if (layer == LAYER_CUDA)
		borrowed_list(box->cell, &box->pins, &borrowed);
	claim_list_pins(entries, &borrowed);
}

/* For a file that is in no layer: its AREA/NAME, if it is in the store at all. */
static void list_other_entry(struct strvec *entries, const struct settings *settings,
			     const char *path)
{
	auto_free char *store = path_absolute(settings->store);
	auto_clear(strvec) struct strvec parts = STRVEC_INIT;
	strvec_split(&parts, path_below(path, store), "/");
	if (parts.count < 2)
		return;
	auto_free char *entry = store_entry(parts.items[0], parts.items[1]);
	strvec_push_new(entries, entry);
}

static void add_library(struct runtime_plan *plan, const struct runtime_library *library,
			const struct box *box)
{
	*array_push(&plan->libraries) = (struct planned_library){
		.name = xstrdup(library->name),
		.path = xstrdup(library->path),
		.is_systems = library->is_compilers || library->layer == LAYER_BASE,
	};
	neighbours_add(&plan->links, &plan->variables, library, box);
	if (library->layer == LAYERS_ALL)
		list_other_entry(&plan->entries, box->settings, library->path);
	else
		list_layer(&plan->entries, box, library->layer);
}

/* One that the build lacked too is left to the host, and the run has named it. */
static int check_missing(const json_t *manifest, const struct strvec *missing, struct error *err)
{
	strvec_each (name, missing) {
		const json_t *facts = json_object_get(manifest_loads(manifest), name);
		if (facts_kind(facts) != BINARY_LIBRARY)
			continue;
		fail(err, "%s was built with %s, which is gone and cannot be downloaded",
		     json_get_text(manifest, "cell"), name);
		return fail_advise(err, "'cudabox run --force' builds all that it needs again.");
	}
	return 0;
}

static int add_libraries(struct runtime_plan *plan, const char *folder, const json_t *manifest,
			 const struct settings *settings, bool may_fetch, struct error *err)
{
	auto_free char *path = path_join(folder, MANIFEST_FILE);
	auto_free char *out = path_join(folder, OUTPUTS_DIR);
	auto_clear(recorded) struct recorded recorded = {0};
	bool needs_box = false;
	if (recorded_read(&recorded, manifest, path, settings, err) < 0 ||
	    runtime_may_need_box(manifest_audit(manifest), out, &recorded.box, &needs_box, err) < 0)
		return -1;
	if (!needs_box)
		return 0;

	keep_only_libraries(&recorded.box);
	auto_clear(store) struct store store = STORE_INIT(&recorded.settings);
	auto_clear(runtime) struct runtime runtime = {0};
	auto_clear(strvec) struct strvec missing = STRVEC_INIT;
	if (get_layers(&recorded.box, &store, may_fetch, err) < 0 ||
	    runtime_find(&runtime, manifest_audit(manifest), out, &recorded.box, NULL, &missing,
			 err) < 0)
		return -1;
	if (check_missing(manifest, &missing, err) < 0)
		return -1;
	array_each (library, &runtime)
		add_library(plan, library, &recorded.box);
	return 0;
}

int runtime_plan_make(struct runtime_plan *plan, const char *folder,
		      const struct settings *settings, bool may_fetch, struct error *err)
{
	struct sha256 key = key_of(folder, settings);
	auto_json json_t *manifest = manifest_read_in(folder, err);
	if (!manifest)
		return -1;
	if (json_object_get(manifest, "wheel")) {
		auto_free char *out = path_join(folder, OUTPUTS_DIR);
		auto_free char *quoted = text_quoted(out);
		fail_usage(err, "%s makes a wheel, whose libraries pip brings",
			   json_get_text(manifest, "cell"));
		return fail_advise(err, "Install it:  pip install %s/*.whl", quoted);
	}
	output_dirs_of_programs(manifest, &plan->program_dirs);
	output_dirs_of_libraries(manifest, &plan->library_dirs);
	if (add_libraries(plan, folder, manifest, settings, may_fetch, err) < 0)
		return -1;

	struct error ignored = ERROR_INIT;
	auto_free char *home = hold_home(settings, folder);
	auto_json json_t *json = plan_to_json(plan, key);
	record_write(home, PLAN_FILE, json, &ignored);
	return 0;
}
