#include "cell/debug_plan.h"

#include <fcntl.h>

#include "box/borrowed.h"
#include "box/prepare.h"
#include "box/uses.h"
#include "cell/gdb_script.h"
#include "cell/runtime_record.h"
#include "channel/fetch.h"
#include "channel/layout.h"
#include "inspect/elf.h"
#include "inspect/facts.h"
#include "project/recorded.h"
#include "record/manifest.h"
#include "store/claim.h"
#include "util/console.h"
#include "util/embedded.h"
#include "util/file.h"

#define PLAN_FILE "debug.json"
/* In a hold. gdb.sh and cuda-gdb.sh spell them too. */
#define COMMANDS_FILE "cudabox.gdb"
#define GENERATED_DIR "generated"
#define CUDA_GDB "cuda-gdb"

/* The layers whose headers, sources or programs a debugger may want. */
static const enum layer wanted_layers[] = {LAYER_BASE, LAYER_COMPILER, LAYER_CUDA, LAYER_PACKAGES,
					   LAYER_PIP};

void debug_plan_clear(struct debug_plan *plan)
{
	hold_links_clear(&plan->links);
	strvec_clear(&plan->entries);
	strvec_clear(&plan->present);
	strvec_clear(&plan->absent);
}

static bool is_gdb(const char *program)
{
	return profile_matches(profile("running", "gdb"), "names", path_name(program));
}

bool debug_plan_is_for(const char *program)
{
	array_each (section, profile_file("running"))
		if (text_after(section->name, "tool ") &&
		    profile_matches(section, "programs", program))
			return true;
	return is_gdb(program);
}

void debug_plan_list_options(const char *hold, const char *program, struct strvec *options)
{
	auto_free char *commands = path_join(hold, COMMANDS_FILE);
	auto_free char *script = xasprintf("%s/" HOLD_PROGRAMS "/%s", hold, program);
	if (!is_gdb(program) || !path_exists(commands) || path_exists(script))
		return;
	strvec_pushl(options, "-ix", commands, "-d", NULL);
	strvec_push_owned(options, path_join(hold, GENERATED_DIR));
}

static void add_file_to_key(struct digest *digest, const char *path)
{
	struct error ignored = ERROR_INIT;
	struct sha256 hash = {""};
	file_hash_at(AT_FDCWD, path, &hash, &ignored);
	digest_add_field(digest, hash.hex);
}

static struct sha256 key_of(const char *folder, const struct settings *settings)
{
	auto_free char *record = runtime_record_path(folder);
	auto_free char *run = path_join(folder, RUN_FILE);
	auto_free char *copy = xasprintf("%s/" RUNTIME_RECORD_TREE BOX_SOURCE, folder);
	struct digest digest = DIGEST_INIT;
	digest_add_field(&digest, VERSION);
	add_file_to_key(&digest, record);
	add_file_to_key(&digest, run);
	digest_add_field(&digest, path_is_dir(copy) ? copy : "");
	digest_add_field(&digest, settings->store);
	digest_add_field(&digest, settings->shared ? settings->shared : "");
	return digest_finish(&digest);
}

/* Paths may hold any bytes. */
static json_t *list_to_json(const struct strvec *list)
{
	json_t *array = json_array();
	strvec_each (item, list) {
		auto_free char *name = json_name(item);
		json_array_append_new(array, json_string(name));
	}
	return array;
}

static void read_list(struct strvec *list, const json_t *json, const char *key)
{
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	json_get_texts(json_object_get(json, key), &names);
	strvec_each (name, &names)
		strvec_push_owned(list, json_name_to_bytes(name));
}

static void keep(const struct debug_plan *plan, const char *home, struct sha256 key)
{
	auto_clear(strvec) struct strvec links = STRVEC_INIT;
	array_each (link, &plan->links)
		strvec_pushl(&links, link->name, link->target, NULL);
	auto_json json_t *json = json_pack(
		"{s:s, s:o, s:o, s:o, s:o, s:o}", "key", key.hex, "links", list_to_json(&links),
		"files", list_to_json(&plan->links.files), "entries", list_to_json(&plan->entries),
		"present", list_to_json(&plan->present), "absent", list_to_json(&plan->absent));
	struct error ignored = ERROR_INIT;
	record_write(home, PLAN_FILE, json, &ignored);
}

static bool still_serves(const struct debug_plan *plan, const char *program)
{
	strvec_each (path, &plan->present)
		if (!path_exists(path))
			return false;
	strvec_each (path, &plan->absent)
		if (path_exists(path))
			return false;
	return !plan->absent.count || (program && !debug_plan_is_for(program));
}

bool debug_plan_read(struct debug_plan *plan, const char *folder, const char *program,
		     const struct settings *settings)
{
	auto_free char *home = hold_home(settings, folder);
	auto_json json_t *json = record_read(home, PLAN_FILE);
	if (!json || !same(json_get_text(json, "key"), key_of(folder, settings).hex))
		return false;
	auto_clear(strvec) struct strvec links = STRVEC_INIT;
	read_list(&links, json, "links");
	for (size_t i = 0; i + 1 < links.count; i += 2)
		hold_links_put(&plan->links, links.items[i], links.items[i + 1]);
	read_list(&plan->links.files, json, "files");
	read_list(&plan->entries, json, "entries");
	read_list(&plan->present, json, "present");
	read_list(&plan->absent, json, "absent");
	if (still_serves(plan, program))
		return true;
	debug_plan_clear(plan);
	return false;
}

static bool file_has_debug_info(const char *path)
{
	struct error ignored = ERROR_INIT;
	struct span span = {0};
	auto_close int fd = span_open_at(&span, AT_FDCWD, path, &ignored);
	auto_clear(elf_file) struct elf_file elf = {0};
	if (fd < 0 || elf_file_open(&elf, span, &ignored) < 0)
		return false;
	for (size_t i = 1; i < elf.sections; i++) {
		struct section section;
		if (elf_section(&elf, i, &section) &&
		    profile_matches(profile("running", "gdb"), "sections", section.name))
			return true;
	}
	return false;
}

static bool outputs_have_debug_info(const char *out, const json_t *audit)
{
	const char *name;
	json_t *facts;
	json_each (audit, name, facts) {
		if (facts_kind(facts) != BINARY_PROGRAM && facts_kind(facts) != BINARY_LIBRARY)
			continue;
		auto_free char *relative = json_name_to_bytes(name);
		auto_free char *path = path_join(out, relative);
		if (file_has_debug_info(path))
			return true;
	}
	return false;
}

static bool has_debug_info(const struct box *box, const char *folder, const json_t *record)
{
	auto_clear(box_uses) struct box_uses uses = {0};
	box_list_uses(box, &uses);
	array_each (use, &uses)
		if (outputs_have_debug_info(use->dir, use->audit))
			return true;
	auto_free char *out = path_join(folder, OUTPUTS_DIR);
	return outputs_have_debug_info(out, manifest_audit(record));
}

static bool names_tool(const struct cell *cell, const struct ini_section *section)
{
	const char *library = text_after(section->name, "tool ");
	return library && strvec_has(&cell->libraries, library);
}

static bool names_any_tool(const struct cell *cell)
{
	array_each (section, profile_file("running"))
		if (names_tool(cell, section))
			return true;
	return false;
}

static bool is_wanted(enum layer layer)
{
	for (size_t i = 0; i < COUNT(wanted_layers); i++)
		if (wanted_layers[i] == layer)
			return true;
	return false;
}

/* conda-forge's cuda-gdb runs on files of these packages, which the toolkit's layer leaves out. */
static void list_cuda_gdb_pins(const struct box *box, struct pins *pins)
{
	if (!strvec_has(&box->cell->libraries, CUDA_GDB))
		return;
	array_each (pin, &box->pins.of[LAYER_CUDA]->pins)
		if (same(pin->name, "python") || same(pin->name, "gdb"))
			pins_add_copy(pins, pin);
}

static int fetch_lost(const struct box *whole, struct error *err)
{
	struct box box = *whole;
	array_each (row, &all_layers)
		if (!is_wanted(row->layer))
			box_leave_out(&box, row->layer);
	auto_clear(store) struct store store = STORE_INIT(box.settings);
	auto_clear(pins) struct pins of_cuda_gdb = PINS_INIT;
	auto_clear(pins) struct pins missing = PINS_INIT;
	if (store_begin(&store, err) < 0)
		return -1;
	list_cuda_gdb_pins(&box, &of_cuda_gdb);
	prepare_list_missing(&box, &store, &missing);
	fetch_list_missing(&store, &of_cuda_gdb, &missing);
	if (missing.count && fetch_is_barred(&store))
		return fetch_refuse_missing(&missing, err);
	console_line("The store lacks the headers or tools of %s; getting them by its pins.",
		     box.cell->name);
	return prepare_box(&box, &store, err) < 0 ? -1 : fetch_trees(&store, &of_cuda_gdb, err);
}

static bool look_for(struct debug_plan *plan, const char *path)
{
	bool is_there = path_exists(path);
	strvec_push(is_there ? &plan->present : &plan->absent, path);
	return is_there;
}

/* `store check` removes a layer whose trees are gone, so those are spared with it. */
static void add_layers(struct debug_plan *plan, const struct box *box)
{
	array_each (row, &all_layers) {
		if (!is_wanted(row->layer) || !box_has(box, row->layer))
			continue;
		auto_free char *dir = box_layer_dir(box, row->layer);
		if (!look_for(plan, dir))
			continue;
		const struct pinset *set = box->pins.of[row->layer];
		auto_free char *name = box_layer_name(box, row->layer);
		strvec_pushf(&plan->entries, STORE_LAYERS "/%s %s", name, set->key);
		claim_list_pins(&plan->entries, &set->pins);
		auto_clear(pins) struct pins borrowed = PINS_INIT;
		if (row->layer == LAYER_CUDA)
			borrowed_list(box->cell, &box->pins, &borrowed);
		claim_list_pins(&plan->entries, &borrowed);
	}
}

/* Does nothing, and returns false, if there is no such file. */
static bool add_link(struct debug_plan *plan, const char *name, const char *dir, const char *path)
{
	auto_free char *target = path_join(dir, path);
	if (!path_exists(target))
		return false;
	hold_links_put(&plan->links, name, target);
	strvec_push(&plan->present, target);
	return true;
}

static void add_gdb(struct debug_plan *plan, const struct box *box, const char *folder,
		    const json_t *record)
{
	auto_clear(gdb_script) struct gdb_script script = {0};
	gdb_script_make(&script, box, folder, record);
	hold_links_put_file(&plan->links, COMMANDS_FILE, script.text);
	hold_links_put_file(&plan->links, HOLD_PROGRAMS "/gdb",
			    embedded_text("runner/cell/gdb.sh"));
	/* gdb looks for a missing file below each folder of -d, by its whole path. */
	hold_links_put_file(&plan->links, GENERATED_DIR "/.keep", "");
	if (!script.copy || same(script.live, "/"))
		return;
	auto_free char *name = xasprintf(GENERATED_DIR "%s", script.live);
	add_link(plan, name, script.copy, ".");
}

/* What NVIDIA's programs expect of a system, for a host that lacks it. */
static void add_spare_libraries(struct debug_plan *plan, const struct box *box)
{
	struct error ignored = ERROR_INIT;
	auto_free char *base = box_layer_dir(box, LAYER_BASE);
	auto_free char *dir = path_join(base, "lib");
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	path_list_at(AT_FDCWD, dir, &names, &ignored);
	strvec_each (name, &names) {
		auto_free char *link = path_join(CUDA_GDB "/spare", name);
		if (profile_matches(profile("layers", "base"), "system_libraries", name))
			add_link(plan, link, dir, name);
	}
}

static void add_cuda_gdb(struct debug_plan *plan, const struct box *box, const char *toolkit)
{
	if (!add_link(plan, CUDA_GDB "/program", toolkit, "bin/" CUDA_GDB))
		return;
	hold_links_put_file(&plan->links, HOLD_PROGRAMS "/" CUDA_GDB,
			    embedded_text("runner/cell/cuda-gdb.sh"));
	add_link(plan, CUDA_GDB "/pinned", toolkit, CUDA_FOREIGN_LIBRARIES);
	add_spare_libraries(plan, box);
	auto_clear(pins) struct pins pins = PINS_INIT;
	list_cuda_gdb_pins(box, &pins);
	array_each (pin, &pins) {
		auto_free char *tree = store_locate(box->settings, STORE_TREES, pin->sha256.hex);
		if (!look_for(plan, tree))
			continue;
		if (same(pin->name, "python"))
			add_link(plan, CUDA_GDB "/python", tree, ".");
		else
			add_link(plan, CUDA_GDB "/data", tree, "share/gdb");
	}
}

static void add_tool(struct debug_plan *plan, const struct box *box, const struct ini_section *tool)
{
	auto_free char *toolkit = box_layer_dir(box, LAYER_CUDA);
	auto_clear(strvec) struct strvec programs = STRVEC_INIT;
	auto_clear(strvec) struct strvec folders = STRVEC_INIT;
	profile_list(&programs, tool, "programs");
	profile_list(&folders, tool, "folders");
	strvec_each (program, &programs) {
		if (same(program, CUDA_GDB)) {
			add_cuda_gdb(plan, box, toolkit);
			continue;
		}
		auto_free char *link = path_join(HOLD_PROGRAMS, program);
		strvec_each (folder, &folders) {
			auto_free char *path = path_join(folder, program);
			add_link(plan, link, toolkit, path);
		}
	}
}

static void fill(struct debug_plan *plan, const struct box *box, const char *folder,
		 const json_t *record)
{
	add_layers(plan, box);
	add_gdb(plan, box, folder, record);
	array_each (section, profile_file("running"))
		if (names_tool(box->cell, section))
			add_tool(plan, box, section);
}

static int fill_whole(struct debug_plan *plan, const struct box *box, const char *folder,
		      const json_t *record, const char *program, struct error *err)
{
	fill(plan, box, folder, record);
	if (still_serves(plan, program))
		return 0;
	struct error problem = ERROR_INIT;
	if (fetch_lost(box, &problem) == 0) {
		debug_plan_clear(plan);
		fill(plan, box, folder, record);
		return 0;
	}
	/* The host's gdb is of use without headers, but a tool of the host's must not stand in. */
	bool is_tool = program && (!is_gdb(program) || same(program, CUDA_GDB));
	if (problem.kind == ERROR_INTERRUPTED || (is_tool && names_any_tool(box->cell))) {
		*err = problem;
		return -1;
	}
	auto_free char *summary = error_summary(&problem);
	console_line("cudabox: note: the recipe's headers and debugging tools may be missing: %s",
		     summary);
	return 0;
}

int debug_plan_make(struct debug_plan *plan, const char *folder, const char *program,
		    const struct settings *settings, struct error *err)
{
	const struct sha256 key = key_of(folder, settings);
	auto_free char *path = runtime_record_path(folder);
	auto_json json_t *record = runtime_record_read(folder, err);
	auto_clear(recorded) struct recorded recorded = {0};
	if (!record || recorded_read(&recorded, record, path, settings, err) < 0)
		return -1;
	/* The next `build` may add debug information, and a shell is to follow it. */
	bool is_needed = runtime_record_is_dev(folder) || names_any_tool(recorded.box.cell) ||
			 has_debug_info(&recorded.box, folder, record);
	if (is_needed && fill_whole(plan, &recorded.box, folder, record, program, err) < 0)
		return -1;
	auto_free char *home = hold_home(settings, folder);
	keep(plan, home, key);
	return 0;
}
