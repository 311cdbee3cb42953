#include "cell/runtime_plan.h"

#include <fcntl.h>
#include <unistd.h>

#include "box/borrowed.h"
#include "box/prepare.h"
#include "cell/neighbours.h"
#include "cell/output_dirs.h"
#include "cell/runtime_record.h"
#include "channel/fetch.h"
#include "inspect/facts.h"
#include "project/recorded.h"
#include "record/cpu_record.h"
#include "record/manifest.h"
#include "store/claim.h"
#include "util/console.h"
#include "util/file.h"

#define PLAN_FILE "plan.json"

void runtime_plan_clear(struct runtime_plan *plan)
{
	strvec_clear(&plan->program_dirs);
	strvec_clear(&plan->library_dirs);
	used_folders_clear(&plan->folders);
	array_each (library, &plan->libraries) {
		cleanup_free(&library->name);
		cleanup_free(&library->path);
	}
	cleanup_free(&plan->libraries.items);
	plan->libraries.count = 0;
	hold_links_clear(&plan->links);
	strvec_clear(&plan->variables);
	strvec_clear(&plan->entries);
	cpu_need_clear(&plan->cpu);
	plan->cpu.level = NULL;
}

bool runtime_plan_is_whole(const struct runtime_plan *plan)
{
	array_each (library, &plan->libraries)
		if (access(library->path, F_OK) < 0)
			return false;
	array_each (link, &plan->links)
		if (access(link->target, F_OK) < 0)
			return false;
	return used_folders_are_in_place(&plan->folders);
}

/* A digest of all that a plan depends on; "" if the folder has no manifest. */
static struct sha256 key_of(const char *folder, const struct settings *settings)
{
	struct error ignored = ERROR_INIT;
	struct sha256 manifest;
	auto_free char *path = runtime_record_path(folder);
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

static json_t *library_to_json(const struct planned_library *library)
{
	return json_pack("{s:o, s:o, s:b, s:b, s:b}", "name", bytes_to_json(library->name), "path",
			 bytes_to_json(library->path), "systems", library->is_systems, "on_path",
			 library->is_on_path, "in_reach", library->is_in_reach);
}

static struct planned_library library_from_json(const json_t *json)
{
	return (struct planned_library){
		.name = bytes_of(json_object_get(json, "name")),
		.path = bytes_of(json_object_get(json, "path")),
		.is_systems = json_is_true(json_object_get(json, "systems")),
		.is_on_path = json_is_true(json_object_get(json, "on_path")),
		.is_in_reach = json_is_true(json_object_get(json, "in_reach")),
	};
}

static json_t *folder_to_json(const struct used_folder *folder)
{
	return json_pack("{s:s, s:o, s:o, s:s}", "name", folder->name, "location",
			 bytes_to_json(folder->location), "dir", bytes_to_json(folder->dir),
			 "sha256", folder->sha256);
}

static struct used_folder folder_from_json(const json_t *json)
{
	return (struct used_folder){
		.name = xstrdup(json_get_text(json, "name")),
		.location = bytes_of(json_object_get(json, "location")),
		.dir = bytes_of(json_object_get(json, "dir")),
		.sha256 = xstrdup(json_get_text(json, "sha256")),
	};
}

static json_t *cpu_to_json(const struct runtime_plan *plan)
{
	const struct cpu_level *level = plan->cpu.level;
	if (!level)
		return json_null();
	return json_pack("{s:s, s:s, s:o, s:b}", "platform", level->platform->name, "level",
			 level->name, "extras", json_texts(&plan->cpu.extras), "may_pick_code",
			 plan->may_pick_code);
}

static void read_cpu(struct runtime_plan *plan, const json_t *json)
{
	const struct platform *platform = platform_find(json_get_text(json, "platform"));
	plan->cpu.level = platform ? cpu_level(platform, json_get_text(json, "level")) : NULL;
	json_get_texts(json_object_get(json, "extras"), &plan->cpu.extras);
	plan->may_pick_code = json_is_true(json_object_get(json, "may_pick_code"));
}

static json_t *plan_to_json(const struct runtime_plan *plan, struct sha256 key)
{
	json_t *folders = json_array(), *libraries = json_array(), *links = json_array();
	array_each (folder, &plan->folders)
		json_array_append_new(folders, folder_to_json(folder));
	array_each (library, &plan->libraries)
		json_array_append_new(libraries, library_to_json(library));
	array_each (link, &plan->links)
		json_array_append_new(links, json_pack("[o, o]", bytes_to_json(link->name),
						       bytes_to_json(link->target)));
	json_t *json = json_pack("{s:s, s:o, s:o, s:o, s:o}", "key", key.hex, "folders", folders,
				 "libraries", libraries, "links", links, "cpu", cpu_to_json(plan));
	json_put(json, "program_dirs", list_to_json(&plan->program_dirs));
	json_put(json, "library_dirs", list_to_json(&plan->library_dirs));
	json_put(json, "used_program_dirs", list_to_json(&plan->folders.program_dirs));
	json_put(json, "used_library_dirs", list_to_json(&plan->folders.library_dirs));
	json_put(json, "variables", list_to_json(&plan->variables));
	json_put(json, "entries", list_to_json(&plan->entries));
	return json;
}

static void plan_from_json(struct runtime_plan *plan, const json_t *json)
{
	read_list(&plan->program_dirs, json, "program_dirs");
	read_list(&plan->library_dirs, json, "library_dirs");
	read_list(&plan->folders.program_dirs, json, "used_program_dirs");
	read_list(&plan->folders.library_dirs, json, "used_library_dirs");
	read_list(&plan->variables, json, "variables");
	read_list(&plan->entries, json, "entries");
	read_cpu(plan, json_object_get(json, "cpu"));
	size_t index;
	json_t *item;
	json_array_foreach (json_object_get(json, "folders"), index, item)
		*array_push(&plan->folders) = folder_from_json(item);
	json_array_foreach (json_object_get(json, "libraries"), index, item)
		*array_push(&plan->libraries) = library_from_json(item);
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
	static const enum layer unused[] = {LAYER_BASELINE, LAYER_TEST_PIP, LAYER_REPAIR,
					    LAYER_PATCHELF, LAYER_SUPPORT,  LAYER_ROOT};
	for (size_t i = 0; i < COUNT(unused); i++)
		box_leave_out(box, unused[i]);
	if (!is_in_store(box, LAYER_TOOLS))
		box_leave_out(box, LAYER_TOOLS);
}

static int get_layers(const struct box *box, struct store *store, bool may_fetch, struct error *err)
{
	if (runtime_uses_check_builds(box, err) < 0 || store_begin(store, err) < 0)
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

static void add_library(struct runtime_plan *plan, const struct runtime_library *library,
			const struct box *box)
{
	bool is_on_path = used_folders_lead_to(&plan->folders, library);
	*array_push(&plan->libraries) = (struct planned_library){
		.name = xstrdup(library->name),
		.path = xstrdup(library->path),
		.is_systems = library->is_compilers || library->layer == LAYER_BASE,
		.is_on_path = is_on_path,
		.is_in_reach = library->is_in_reach,
	};
	if (!is_on_path)
		neighbours_add(&plan->links, &plan->variables, library, box);
	if (library->layer == LAYERS_ALL)
		runtime_uses_list_entry(&plan->entries, box, library->path);
	else
		list_layer(&plan->entries, box, library->layer);
}

/* One that the build lacked too is left to the host, and the run has named it. */
static int check_missing(const json_t *manifest, const struct box *box,
			 const struct strvec *missing, struct error *err)
{
	strvec_each (name, missing) {
		const json_t *facts = json_object_get(manifest_loads(manifest), name);
		if (facts_kind(facts) != BINARY_LIBRARY)
			continue;
		if (box_uses_check(box, err) < 0)
			return fail_wrap(err, "the outputs need %s", name);
		fail(err, "%s was built with %s, which is gone and cannot be downloaded",
		     json_get_text(manifest, "cell"), name);
		return fail_advise(err, "'cudabox run --force' builds all that it needs again.");
	}
	return 0;
}

static int add_libraries(struct runtime_plan *plan, const char *folder, const json_t *manifest,
			 const struct settings *settings, bool may_fetch, struct error *err)
{
	auto_free char *path = runtime_record_path(folder);
	auto_free char *out = path_join(folder, OUTPUTS_DIR);
	auto_clear(recorded) struct recorded recorded = {0};
	bool needs_box = false;
	if (recorded_read(&recorded, manifest, path, settings, err) < 0 ||
	    runtime_may_need_box(manifest_audit(manifest), out, &recorded.box, &needs_box, err) < 0)
		return -1;
	used_folders_list(&plan->folders, &recorded.box);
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
	if (check_missing(manifest, &recorded.box, &missing, err) < 0)
		return -1;
	array_each (library, &runtime)
		add_library(plan, library, &recorded.box);
	return 0;
}

static void add_cpu(struct runtime_plan *plan, const json_t *manifest)
{
	auto_clear(cpu_record) struct cpu_record record = {0};
	if (!cpu_record_read(&record, manifest))
		return;
	plan->cpu.level = record.need.level;
	strvec_extend(&plan->cpu.extras, &record.need.extras);
	plan->may_pick_code = cpu_need_exceeds(&record.need, record.of_recipe);
}

int runtime_plan_make(struct runtime_plan *plan, const char *folder,
		      const struct settings *settings, bool may_fetch, struct error *err)
{
	struct sha256 key = key_of(folder, settings);
	auto_json json_t *manifest = runtime_record_read(folder, err);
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
	add_cpu(plan, manifest);
	if (add_libraries(plan, folder, manifest, settings, may_fetch, err) < 0)
		return -1;

	struct error ignored = ERROR_INIT;
	auto_free char *home = hold_home(settings, folder);
	auto_json json_t *json = plan_to_json(plan, key);
	record_write(home, PLAN_FILE, json, &ignored);
	return 0;
}
