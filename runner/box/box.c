#include "box/box.h"

#include <string.h>

#include "box/borrowed.h"
#include "box/built_wheels.h"
#include "box/specs.h"
#include "channel/channel.h"
#include "recipe/cpu.h"
#include "recipe/python.h"
#include "recipe/python_view.h"
#include "sandbox/sandbox.h"
#include "util/embedded.h"
#include "util/file.h"

static void add_section(struct digest *digest, const struct box *box, const char *file,
			const char *name)
{
	const struct ini_section *section = profile(file, name);
	for (size_t i = 0; section && i < section->count; i++) {
		/* What to ask the solver for does not shape a layer; its answer, the pins, does. */
		if (same(section->items[i].key, "packages"))
			continue;
		auto_free char *value =
			platform_expand(box->cell->platform, section->items[i].value);
		digest_add_field(digest, section->items[i].key);
		digest_add_field(digest, value);
	}
}

/* These files are the same for every cell, and are hashed once. */
static void add_embedded(struct digest *digest, const struct layer_row *row)
{
	static struct sha256 sums[LAYERS_ALL];
	struct sha256 *sum = &sums[row->layer];
	if (!*sum->hex) {
		struct digest files = DIGEST_INIT;
		for (const struct embedded *file = embedded_files; file->path; file++)
			if (text_after(file->path, row->embedded))
				digest_add_field(&files, file->text);
		*sum = digest_finish(&files);
	}
	digest_add_field(digest, sum->hex);
}

/* The layer depends on which of its pins the recipe names; see roles.h. */
static void add_roles(struct digest *digest, const struct box *box)
{
	auto_clear(strvec) struct strvec named = STRVEC_INIT;
	specs_list_names(&named, &box->cell->packages);
	strvec_each (name, &named)
		digest_add_field(digest, name);
	digest_add_field(digest, box_sets_packages_apart(box) ? "apart" : "");
	digest_add_field(digest, profile_value(profile("layers", "compiler"), "build_against"));
}

static void add_pins(struct digest *digest, const struct box *box, const struct layer_row *row)
{
	array_each (pin, &box->pins.of[row->layer]->pins) {
		digest_add_field(digest, pin->name);
		digest_add_field(digest, pin->sha256.hex);
		digest_add_field(digest, pin->version);
		digest_add_field(digest, pin->license);
		auto_free char *overrides = xasprintf("tool %s", pin->name);
		add_section(digest, box, "files", overrides);
	}
	built_wheels_add_to_id(digest, BUILT_IN(box), box->pins.of[row->layer]);
	add_section(digest, box, "layers", "unpack");
	add_section(digest, box, "layers", "every layer");
	add_section(digest, box, "layers", row->name);
}

static void add_python(struct digest *digest, const struct box *box)
{
	const char *python = box->cell->python;
	digest_add_field(digest, python_series(python ? python : "").text);
	/* sysconfig.c gives a cross cell's Python another linker. */
	if (python && cell_is_cross(box->cell))
		digest_add_field(digest, box->cell->builder->name);
}

static void add_compiler(struct digest *digest, const struct box *box)
{
	digest_add_field(digest, box->cell->compiler.family);
	digest_add_field(digest, cxx_runtime_names[box->cxx_runtime]);
	digest_add_field(digest, box->old_abi ? "old" : "");
	if (cell_is_cross(box->cell))
		digest_add_field(digest, box->cell->platform->triple);
}

static void add_toolkit(struct digest *digest, const struct box *box)
{
	const char *release = box->pins.of[LAYER_CUDA]->release;
	digest_add_field(digest, box->cell->toolkit.minor.text);
	digest_add_field(digest, release ? release : "");
	if (cell_is_cross(box->cell))
		add_section(digest, box, "layers", "cross toolkit");
	for (size_t i = 0; all_channels[i]; i++)
		if (all_channels[i]->toolkit_files)
			add_section(digest, box, "files", all_channels[i]->toolkit_files);
	auto_clear(pins) struct pins borrowed = PINS_INIT;
	borrowed_list(box->cell, &box->pins, &borrowed);
	array_each (pin, &borrowed)
		digest_add_field(digest, pin->sha256.hex);
}

/* The root has a folder for each to be mounted on. */
static void add_folders_in_root(struct digest *digest, const struct box *box)
{
	auto_clear(strvec) struct strvec of_view = STRVEC_INIT;
	python_view_list_in_root(box->cell, &of_view);
	strvec_each (dir, &of_view)
		digest_add_field(digest, dir);
	for (size_t i = 0; box->isolation->can_mount && i < box->cell->uses.count; i++) {
		const struct use *use = &box->cell->uses.items[i];
		if (use->kind == USE_FOLDER && use_folder_is_in_root(use->location))
			digest_add_field(digest, use->location);
	}
}

static void add_root(struct digest *digest, const struct box *box)
{
	/* The layers that root.c takes links or files from, in the order that the id has them. */
	static const enum layer linked[] = {LAYER_BASE,	 LAYER_BASELINE, LAYER_COMPILER, LAYER_CUDA,
					    LAYER_TOOLS, LAYER_PACKAGES, LAYER_SUPPORT};
	for (size_t i = 0; i < COUNT(linked); i++)
		digest_add_field(digest, box->ids[linked[i]].hex);
	digest_add_field(digest, box->clean ? cxx_runtime_names[box->cxx_runtime] : "");
	for (size_t i = 0; i < box->withheld.count; i++)
		digest_add_field(digest, profile_value(box->withheld.items[i], "libraries"));
	/* The compile cache lets this id stand for large files of `pip` too. */
	digest_add_field(digest, box->ids[LAYER_PIP].hex);
	auto_free char *minor = box_neutral_python_minor(box);
	digest_add_field(digest, minor);
	strvec_each (arch, &box->cell->archs)
		digest_add_field(digest, arch);
	if (box->cell->force_arch)
		digest_add_field(digest, "forced");
	if (box_has(box, LAYER_EMULATOR)) {
		digest_add_field(digest, box->ids[LAYER_EMULATOR].hex);
		digest_add_field(digest, cpu_emulated_as(box->cell->platform, box->cell->cpu));
	}
	digest_add_field(digest, box->cell->platform->triple);
	digest_add_field(digest, box->cell->platform->cpu);
	if (box->cell->cpu) {
		digest_add_field(digest, box->cell->cpu);
		digest_add_field(digest, embedded_text("profiles/platforms.ini"));
	}
	add_section(digest, box, "files", "root");
	add_section(digest, box, "files", "root links");
	add_section(digest, box, "files", "distribution folders");
	add_section(digest, box, "files", "distribution files");
	add_section(digest, box, "layers", "distribution");
	auto_clear(strvec) struct strvec aliases = STRVEC_INIT;
	box_list_aliases(box, &aliases);
	strvec_each (alias, &aliases)
		digest_add_field(digest, alias);
	add_folders_in_root(digest, box);
}

/* The layers that it stands on must have their ids already. */
static void name_layer(struct box *box, enum layer layer)
{
	const struct layer_row *row = layer_row(layer);
	struct digest digest = DIGEST_INIT;
	auto_free char *heading = xasprintf("%s %d", row->name, BOX_REVISION);
	digest_add_field(&digest, heading);
	array_each (below, &all_layers)
		if (row->made_from[below->layer])
			digest_add_field(&digest, box->ids[below->layer].hex);
	if (layer_is_pinned(layer))
		add_pins(&digest, box, row);
	if (row->id_inputs & ID_ROLES)
		add_roles(&digest, box);
	if (row->id_inputs & ID_PYTHON)
		add_python(&digest, box);
	if (row->id_inputs & ID_COMPILER)
		add_compiler(&digest, box);
	if (row->id_inputs & ID_TOOLKIT)
		add_toolkit(&digest, box);
	if (row->id_inputs & ID_ROOT)
		add_root(&digest, box);
	if (layer == LAYER_SUPPORT && !box_has(box, LAYER_BASELINE)) {
		auto_free char *versions = box_baseline_versions(box);
		digest_add_field(&digest, versions);
	}
	if (row->embedded)
		add_embedded(&digest, row);
	box->ids[layer] = digest_finish(&digest);
}

/* Where paths are not fixed, each layer may hold the real path of any other. */
static void bind_to_store(struct box *box)
{
	const struct sha256 root = box->ids[LAYER_ROOT];
	array_each (row, &all_layers) {
		enum layer layer = row->layer;
		auto_free char *text =
			xasprintf("%s %s %s", box->ids[layer].hex, root.hex, box->settings->store);
		if (box_has(box, layer))
			box->ids[layer] = digest_of(text, strlen(text));
	}
}

static enum cxx_runtime choose_cxx_runtime(const struct box *box)
{
	if (box->cell->cxx_runtime != CXX_UNSET)
		return box->cell->cxx_runtime;
	/* With the compiler's own runtime a wheel could never meet its manylinux tag. */
	if (box->cell->wheel.dir)
		return CXX_BASELINE;
	for (int slot = SLOT_USE; slot < SLOTS; slot++)
		if (box->pins.of[slot] && box->pins.of[slot]->newer_cxx)
			return CXX_FULL;
	const struct pinset *packages = box->pins.of[LAYER_PACKAGES];
	return packages && packages->has_cxx ? CXX_FULL : CXX_BASELINE;
}

static bool needs_old_abi(const struct box *box)
{
	const struct pinset *pip = box->pins.of[LAYER_PIP];
	if (box->cell->old_abi || (pip && pip->old_abi))
		return true;
	for (int slot = SLOT_USE; slot < SLOTS; slot++)
		if (box->pins.of[slot] && box->pins.of[slot]->old_abi)
			return true;
	return box->cxx_runtime == CXX_BASELINE &&
	       profile_value(profile("glibc", box->cell->glibc), "old_abi");
}

bool box_init(struct box *box, const struct cell *cell, const struct lock *lock,
	      const struct settings *settings)
{
	*box = (struct box){.cell = cell,
			    .settings = settings,
			    .isolation = isolation_of(settings),
			    .lock = lock};
	bool complete = lock_pins_of(lock, cell, &box->pins);
	box->cxx_runtime = choose_cxx_runtime(box);
	box->old_abi = needs_old_abi(box);

	array_each (row, &all_layers) {
		bool lacks_pins = layer_is_pinned(row->layer) && !box->pins.of[row->layer];
		if (row->is_in(cell) && !lacks_pins && !row->is_for_host_only)
			name_layer(box, row->layer);
	}
	if (!box->isolation->has_fixed_paths)
		bind_to_store(box);
	return complete;
}

void box_leave_out(struct box *box, enum layer layer)
{
	*box->ids[layer].hex = '\0';
}

struct box box_for_building(const struct box *box)
{
	struct box building = *box;
	array_each (row, &all_layers)
		if (row->is_for_tests_only)
			box_leave_out(&building, row->layer);
	return building;
}

/*
 * On a host of the target's platform, the clean box of a cross cell needs no qemu, and has the base
 * that this host has pinned for builds of its own. All else is the build's.
 */
static void make_native(struct box *clean)
{
	struct cell native = *clean->cell;
	native.builder = native.platform;
	const struct pinset *base = lock_find_for(clean->lock, &native, LAYER_BASE);
	if (!base)
		return;
	clean->pins.of[LAYER_BASE] = base;
	name_layer(clean, LAYER_BASE);
	box_leave_out(clean, LAYER_EMULATOR);
}

struct box box_made_clean(const struct box *box, bool with_compiler, bool with_cuda,
			  const struct groups *bundled)
{
	struct box clean = *box;
	clean.clean = true;
	clean.withheld = *bundled;
	array_each (row, &all_layers)
		if (row->in_clean_box == CLEAN_LACKS_IT)
			box_leave_out(&clean, row->layer);
	if (cell_is_cross(box->cell) && box->cell->platform == platform_host())
		make_native(&clean);
	/* Without a baseline layer, only the compiler has a C++ runtime to run on. */
	if (!with_compiler && box_has(box, LAYER_BASELINE))
		box_leave_out(&clean, LAYER_COMPILER);
	if (!with_cuda)
		box_leave_out(&clean, LAYER_CUDA);
	if (box_sets_packages_apart(&clean))
		name_layer(&clean, LAYER_PACKAGES);
	name_layer(&clean, LAYER_ROOT);
	return clean;
}

bool box_sets_packages_apart(const struct box *box)
{
	/* Where paths are not fixed, the layers of wheels name the build's own Python layer. */
	return box->clean && box->cell->wheel.dir && box->cell->packages.count &&
	       box_has(box, LAYER_PACKAGES) && box->isolation->has_fixed_paths;
}

bool box_has(const struct box *box, enum layer layer)
{
	return *box->ids[layer].hex;
}

bool box_shows(const struct box *box, enum layer layer)
{
	bool only_borrows = box->clean && layer_row(layer)->in_clean_box == CLEAN_BORROWS_LIBRARIES;
	return box_has(box, layer) && !only_borrows;
}

void box_list_aliases(const struct box *box, struct strvec *paths)
{
	if (!box_shows(box, LAYER_CUDA))
		return;
	auto_clear(strvec) struct strvec words = STRVEC_INIT;
	strvec_each (variable, &box->cell->variables)
		if (text_after(variable, BOX_ALIASES "="))
			strvec_split(&words, text_after(variable, BOX_ALIASES "="), " \t\n:,");
	strvec_each (word, &words)
		/* That is how a later section of the recipe adds to the list. */
		if (!same(word, "$" BOX_ALIASES))
			strvec_push_new(paths, word);
}

int box_check_host(const struct box *box, struct error *err)
{
	const struct cell *cell = box->cell;
	if (box_machine(box) != platform_host())
		return fail_usage(err,
				  "the box of %s has programs for %s, and this host is %s; only "
				  "'cudabox test' can use its build here",
				  cell->name, cell->builder->name, platform_host()->name);
	if (cell_is_cross(cell) && !box->isolation->can_mount)
		return fail_usage(err,
				  "--isolation paths cannot build for %s on %s; use a host that "
				  "allows user namespaces, or an %s host",
				  cell->platform->name, cell->builder->name, cell->platform->name);
	if (cell_is_cross(cell) && cell->wheel.dir && !box->clean && !sandbox_can_interpret())
		return fail(
			err,
			"a wheel for %s is built by its own Python under qemu, which needs Linux "
			"6.7 or newer.\nBuild the cells *-%s on such a kernel, or on an %s host.",
			cell->platform->name, cell->platform->name, cell->platform->name);
	return box->isolation->check(box->settings, box->cell, err);
}

char *box_describe(const struct box *box)
{
	const struct cell *cell = box->cell;
	const struct pinset *cuda = box->pins.of[LAYER_CUDA],
			    *packages = box->pins.of[LAYER_PACKAGES];
	struct strbuf text = STRBUF_INIT;
	if (cuda)
		strbuf_addf(&text, "CUDA %s (%s), ", cuda->version, cuda->pins.items[0].channel);
	strbuf_addf(&text, "%s %s, glibc %s", cell->compiler.family,
		    box->pins.of[LAYER_COMPILER]->version, cell->glibc);
	const struct pin *python = packages ? pins_find(&packages->pins, "python") : NULL;
	if (python)
		strbuf_addf(&text, ", Python %s", python->version);
	const struct pin *torch =
		box_has(box, LAYER_PIP) ? pins_find(&box->pins.of[LAYER_PIP]->pins, "torch") : NULL;
	if (torch)
		strbuf_addf(&text, ", torch %s", torch->version);
	if (box->cxx_runtime != CXX_BASELINE)
		strbuf_addf(&text, ", %s C++ runtime", cxx_runtime_names[box->cxx_runtime]);
	if (cell_is_cross(cell))
		strbuf_addf(&text, ", %s on %s", cell->platform->name, cell->builder->name);
	for (size_t i = 0; i < cell->archs.count; i++)
		strbuf_addf(&text, "%s sm_%s", i ? "" : ", for", cell->archs.items[i]);
	for (size_t i = 0; i < cell->uses.count; i++)
		strbuf_addf(&text, "%s %s", i ? "," : ", with", cell->uses.items[i].name);
	return strbuf_take(&text);
}

char *box_layer_name(const struct box *box, enum layer layer)
{
	return xasprintf("%s-%s", layer_name(layer), box->ids[layer].hex);
}

char *box_layer_dir(const struct box *box, enum layer layer)
{
	auto_free char *name = box_layer_name(box, layer);
	return store_locate(box->settings, STORE_LAYERS, name);
}

char *box_layer_prefix(const struct box *box, enum layer layer)
{
	if (box->isolation->has_fixed_paths)
		return box_layer_mount_point(layer);
	return box_layer_dir(box, layer);
}

char *box_layer_mount_point(enum layer layer)
{
	const struct layer_row *row = layer_row(layer);
	if (row->mount == MOUNTED_AS_TOOLKIT)
		return xstrdup(BOX_CUDA);
	return path_join(BOX_LAYERS, row->name);
}

const struct platform *box_machine(const struct box *box)
{
	bool is_made_native = box->clean && !box_has(box, LAYER_EMULATOR);
	return is_made_native ? box->cell->platform : box->cell->builder;
}

char *box_compiler_libraries(const struct box *box)
{
	const struct cell *cell = box->cell;
	if (!cell_is_cross(cell))
		return xstrdup("lib");
	return xasprintf("lib/gcc/%s/%s", cell->platform->triple,
			 box->pins.of[LAYER_COMPILER]->version);
}

char *box_baseline_versions(const struct box *box)
{
	const struct ini_section *day = profile("glibc", box->cell->glibc);
	return xasprintf("GLIBCXX=%s CXXABI=%s GCC=%s", profile_value(day, "GLIBCXX"),
			 profile_value(day, "CXXABI"), profile_value(day, "GCC"));
}

char *box_sysroot(const struct box *box)
{
	return path_join(BOX_LAYERS "/base", box->cell->platform->sysroot);
}

char *box_neutral_python_minor(const struct box *box)
{
	const struct cell *cell = box->cell;
	/* Before format 4, nvcc's seed had them. */
	bool is_older = cell->recorded_format && cell->recorded_format < 4;
	const char *minor = cell->python && !is_older ? text_after(cell->python, "3.") : NULL;
	return minor ? xstrndup(minor, strspn(minor, "0123456789")) : xstrdup("");
}

char *box_site_packages(const struct box *box)
{
	return xasprintf("lib/python%s/site-packages", python_series(box->cell->python).text);
}
