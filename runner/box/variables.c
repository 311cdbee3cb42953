#include "box/variables.h"

#include <string.h>

#include "box/uses.h"
#include "channel/plain.h"
#include "recipe/env.h"
#include "recipe/python_view.h"
#include "util/tree.h"

static void apply_section(struct strvec *env, const char *name)
{
	const struct ini_section *section = profile("variables", name);
	for (size_t i = 0; section && i < section->count; i++) {
		auto_free char *value = env_expand(section->items[i].value, env, NULL);
		/* An empty last part of a search path would mean the current folder. */
		if (text_ends_with(value, ":"))
			value[strlen(value) - 1] = '\0';
		strvec_set(env, section->items[i].key, value);
	}
}

static void set_list(struct strvec *env, const char *name, const struct strvec *items,
		     const char *separator)
{
	auto_free char *value = strvec_join(items, separator);
	strvec_set(env, name, value);
}

/* Each build system has its own spelling of the archs. */
static void set_archs(struct strvec *env, const struct strvec *archs)
{
	auto_clear(strvec) struct strvec cmake = STRVEC_INIT;
	auto_clear(strvec) struct strvec torch = STRVEC_INIT;
	auto_clear(strvec) struct strvec cupy = STRVEC_INIT;
	auto_clear(strvec) struct strvec xla = STRVEC_INIT;
	strvec_each (item, archs) {
		auto_free char *arch = xstrndup(item, strcspn(item, "+"));
		bool ptx = strchr(item, '+');
		int major_digits = (int)strspn(arch, DIGITS) - 1;
		strvec_pushf(&cmake, "%s%s", arch, ptx ? "" : "-real");
		strvec_pushf(&torch, "%.*s.%s%s", major_digits, arch, arch + major_digits,
			     ptx ? "+PTX" : "");
		strvec_pushf(&cupy, "arch=compute_%s,code=sm_%s", arch, arch);
		if (ptx)
			strvec_pushf(&cupy, "arch=compute_%s,code=compute_%s", arch, arch);
		strvec_pushf(&xla, "%s_%s", ptx ? "compute" : "sm", arch);
	}
	set_list(env, "CUDAARCHS", &cmake, ";");
	set_list(env, "TORCH_CUDA_ARCH_LIST", &torch, ";");
	set_list(env, "CUPY_NVCC_GENERATE_CODE", &cupy, ";");
	set_list(env, "HERMETIC_CUDA_COMPUTE_CAPABILITIES", &xla, ",");
	set_list(env, "TF_CUDA_COMPUTE_CAPABILITIES", &xla, ",");
}

static void apply_cuda(struct strvec *env, const struct box *box)
{
	const struct cell *cell = box->cell;
	apply_section(env, "cuda");
	strvec_set(env, "CUDA_VERSION", cell->toolkit.minor.text);
	strvec_set(env, "TF_CUDA_VERSION", cell->toolkit.minor.text);
	if (cell->archs.count)
		set_archs(env, &cell->archs);
	array_each (library, profile_file("libraries"))
		if (pins_find(&box->pins.of[LAYER_CUDA]->pins, library->name))
			apply_section(env, library->name);
}

static bool has_plain_file(const struct box *box)
{
	for (size_t i = 0; i < box->cell->origins.count; i++) {
		const struct pinset *set = box->pins.of[SLOT_ORIGIN + i];
		if (set && plain_is_file(set))
			return true;
	}
	return false;
}

static void apply_building(struct strvec *env, const struct box *box)
{
	const struct cell *cell = box->cell;
	apply_section(env, cell->compiler.family);
	if (cell->fortran)
		apply_section(env, "fortran");
	/* Without a source folder, the first origin is the project's own source. */
	size_t own_origins = cell->source ? 0 : 1;
	if (cell->origins.count > own_origins)
		apply_section(env, "fetch");
	if (cell_replaces(cell))
		apply_section(env, "replaces");
}

/* The builder's own compilers, for programs that only the build runs. */
static void apply_of_platform(struct strvec *env, const char *section,
			      const struct platform *platform)
{
	array_each (variable, profile("variables", section)) {
		auto_free char *value = platform_expand(platform, variable->value);
		strvec_set(env, variable->key, value);
	}
}

static void apply_package(struct strvec *env, const char *name)
{
	auto_free char *section = xasprintf("package %s", name);
	apply_section(env, section);
}

/* What conda-forge's packages need in order to work in a box. */
static void apply_packages(struct strvec *env, const struct box *box, enum layer layer)
{
	if (!box_has(box, layer))
		return;
	array_each (pin, &box->pins.of[layer]->pins)
		apply_package(env, pin->name);
}

static void apply_uses(struct strvec *env, const struct box *box)
{
	auto_clear(box_uses) struct box_uses uses = {0};
	box_list_uses(box, &uses);
	/* A wheel must bring all that it loads, which is what its clean box is there to show. */
	bool hides_libraries = box->clean && box->cell->wheel.dir;
	bool has_outside_needs = false;
	for (size_t i = uses.count; i-- > 0;) {
		const struct box_use *use = &uses.items[i];
		strvec_set(env, "USE", use->mount_point);
		apply_section(env, "use");
		if (!hides_libraries)
			apply_section(env, "use libraries");
		if (!box->clean)
			apply_section(env, "use building");
		if (!use->pins)
			continue;
		strvec_each (package, &use->pins->holds)
			apply_package(env, package);
		if (use->pins->needs.count)
			has_outside_needs = true;
	}
	auto_clear(strvec) struct strvec helpers = STRVEC_INIT;
	strvec_push(&helpers, "USE");
	env_unset(env, &helpers);
	if (has_outside_needs && !box->clean) {
		auto_free char *section = xasprintf("outside needs %s", box->cell->compiler.family);
		apply_section(env, section);
	}
}

/* A Python environment of the host comes after the pinned wheels, which are those that it lacks. */
static void apply_python_view(struct strvec *env, const struct box *box)
{
	auto_clear(strvec) struct strvec sites = STRVEC_INIT;
	bool is_for_tests = box->clean || box_has(box, LAYER_TEST_PIP);
	python_view_list_sites(box->cell, is_for_tests, &sites);
	if (!sites.count || box->uses_shown == SHOWS_NO_USES)
		return;
	const char *pinned = strvec_get(env, "CUDABOX_WHEELS"), *own = sites.items[0];
	const char *prefixes = strvec_get(env, "CMAKE_PREFIX_PATH");
	auto_free char *lent = strvec_join(&sites, ":");
	auto_free char *wheels = pinned ? xasprintf("%s:%s", pinned, lent) : xstrdup(lent);
	auto_free char *cmake = xasprintf("%s:%s/torch", prefixes ? prefixes : own, own);
	strvec_set(env, "CUDABOX_ENVIRONMENT", own);
	strvec_set(env, "CUDABOX_WHEELS", wheels);
	strvec_set(env, "CMAKE_PREFIX_PATH", cmake);
	auto_clear(python_view) struct python_view view = python_view_of(box->cell);
	if (box->clean && view.without_dependencies)
		strvec_set(env, "CUDABOX_NO_DEPS", "1");
}

/* Sets every variable but those of the recipe's [env]. */
static void apply_box(struct strvec *env, const struct box *box, const char *jobs)
{
	const struct cell *cell = box->cell;
	strvec_set(env, "JOBS", jobs);
	strvec_pushf(env, "SOURCE_DATE_EPOCH=%d", TREE_EPOCH);
	apply_section(env, "every box");
	if (box->isolation->variables)
		apply_section(env, box->isolation->variables);
	if (box->clean)
		apply_section(env, "plain locale");
	else
		apply_building(env, box);

	auto_free char *site = cell->python ? box_site_packages(box) : NULL;
	if (site)
		strvec_set(env, "SITE_PACKAGES", site);
	array_each (row, &all_layers)
		if (row->sets_variables && box_has(box, row->layer))
			apply_section(env, row->name);
	if (box_has(box, LAYER_EMULATOR)) {
		apply_section(env, "cross");
		apply_of_platform(env, "for target", cell->platform);
	}
	if (box_has(box, LAYER_EMULATOR) && !box->clean)
		apply_of_platform(env, "for build", cell->builder);
	apply_packages(env, box, LAYER_TOOLS);
	apply_packages(env, box, LAYER_PACKAGES);
	apply_uses(env, box);
	apply_python_view(env, box);
	if (!box->clean && has_plain_file(box))
		apply_section(env, "plain files");
	if (cell->wheel.dir)
		apply_section(env, "wheel");
	if (cell->wheel.config_settings.count) {
		auto_free char *lines = strvec_join(&cell->wheel.config_settings, "\n");
		strvec_set(env, "CUDABOX_CONFIG_SETTINGS", lines);
	}
	if (box_shows(box, LAYER_CUDA))
		apply_cuda(env, box);
}

/* The one place where the environment is made, so that a manifest cannot disagree with a step. */
static int make_environment(struct strvec *env, const struct box *box, const char *jobs,
			    const struct strvec *from_recipe, struct strvec *unknown,
			    struct error *err)
{
	apply_box(env, box, jobs);
	int result = env_apply(env, from_recipe, unknown, err);
	env_unset(env, &box->cell->unset);
	strvec_sort(env);
	return result;
}

void variables_of(const struct box *box, const char *jobs, struct strvec *env,
		  struct strvec *unknown)
{
	/* Variables that are too large are reported by variables_for_step(), before any step. */
	struct error ignored = ERROR_INIT;
	make_environment(env, box, jobs, &box->cell->variables, unknown, &ignored);
}

int variables_for_step(const struct box *box, const char *jobs, bool has_network,
		       struct strvec *env, struct error *err)
{
	const struct cell *cell = box->cell;
	const struct strvec *from_recipe =
		has_network ? &cell->private.variables : &cell->variables;
	return make_environment(env, box, jobs, from_recipe, NULL, err);
}
