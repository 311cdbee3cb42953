/* The channel conda-forge: of the compilers, tools and packages, and of CUDA from 12.0 on. */
#include <fnmatch.h>
#include <string.h>

#include "channel/channel.h"
#include "channel/conda_cuda.h"
#include "channel/conda_download.h"
#include "channel/layout.h"
#include "channel/listed.h"
#include "channel/purl.h"
#include "channel/solver.h"
#include "recipe/python.h"
#include "recipe/target.h"
#include "util/file.h"

static void add_listed(struct strvec *specs, const struct cell *cell,
		       const struct ini_section *section, const char *key, const char *version)
{
	auto_clear(strvec) struct strvec packages = STRVEC_INIT;
	listed_items(&packages, cell, profile_value(section, key));
	strvec_each (package, &packages) {
		auto_free char *spec =
			version ? xasprintf("%s %s", package, version) : xstrdup(package);
		question_add(specs, spec);
	}
}

static void ask_for_compiler(struct question *question, const struct cell *cell)
{
	const struct compiler *compiler = &cell->compiler;
	const struct ini_section *gcc = profile("compilers", "gcc");
	add_listed(&question->specs, cell, gcc, "packages", compiler->gcc.text);
	if (cell->fortran)
		add_listed(&question->specs, cell, gcc, "fortran", compiler->gcc.text);
	if (!same(compiler->family, "gcc"))
		add_listed(&question->specs, cell, profile("compilers", compiler->family),
			   "packages", compiler->version.text);
}

static int ask_for_cuda(struct question *question, const struct cell *cell, struct error *err)
{
	const struct toolkit *toolkit = &cell->toolkit;
	add_listed(&question->specs, cell, profile_section(toolkit->profile, CHANNEL_CONDA),
		   "packages", NULL);
	if (target_is_jetson(cell))
		return fail_lacking(err,
				    "CUDA %s for Jetson comes only from NVIDIA, which 'from' in "
				    "[cuda] or CUDABOX_CUDA_FROM must list",
				    cell->cuda);
	const char *variant = platform_value(cell->platform, "conda_cuda_variant");
	if (variant)
		strvec_push(&question->constraints, variant);
	if (!question->specs.count)
		return fail_lacking(err, "conda-forge has no nvcc before CUDA 12.0");
	strvec_pushf(&question->specs, "cuda-version %s.*", toolkit->minor.text);
	if (!same(cell->cuda, toolkit->minor.text)) {
		auto_free char *nvcc = toolkit_nvcc_of(toolkit, cell->cuda);
		if (!nvcc)
			return fail_lacking(err,
					    "it is not known which of conda-forge's packages are "
					    "CUDA %s; 'version = %s' takes the newest",
					    cell->cuda, toolkit->minor.text);
		strvec_pushf(&question->specs, "cuda-nvcc-tools ==%s", nvcc);
	}
	return 0;
}

static void ask_for_python(struct question *question, const struct cell *cell)
{
	if (cell->python) {
		strvec_push_owned(&question->specs, python_conda_spec(cell->python));
		strvec_push(&question->specs, "pip");
	}
}

static void hold_packages_to_toolkit(struct question *question, const struct cell *cell)
{
	if (cell->cuda && cell->packages.count) {
		strvec_pushf(&question->constraints, "cuda-version=%s", cell->toolkit.minor.text);
		strvec_pushf(&question->constraints, "cudatoolkit=%s", cell->toolkit.minor.text);
	}
}

static int ask_for(struct question *question, const struct cell *cell, enum layer layer,
		   struct error *err)
{
	const struct layer_row *row = layer_row(layer);
	question->with_cuda = row->counts_on_driver;
	question->alone = row->without_dependencies;
	add_listed(&question->specs, cell, profile("layers", row->name), "packages", NULL);
	if (row->asks == ASKS_TOOLKIT)
		return ask_for_cuda(question, cell, err);
	if (row->asks == ASKS_COMPILER)
		ask_for_compiler(question, cell);
	if (row->asks == ASKS_PYTHON_AND_LIST || row->asks == ASKS_PYTHON)
		ask_for_python(question, cell);
	if (row->asks == ASKS_PYTHON_AND_LIST)
		hold_packages_to_toolkit(question, cell);
	if (row->glibc_packages)
		add_listed(&question->specs, cell, profile("glibc", cell->glibc),
			   row->glibc_packages, NULL);

	auto_clear(strvec) struct strvec asked = STRVEC_INIT;
	layer_list_asked(&asked, cell, layer);
	strvec_each (package, &asked)
		question_add(&question->specs, package);
	return 0;
}

static int pin_packages(struct pins *pins, const json_t *packages, const struct cell *cell,
			enum layer layer, struct error *err)
{
	auto_clear(strvec) struct strvec omitted = STRVEC_INIT;
	listed_items(&omitted, cell, profile_value(profile("layers", layer_name(layer)), "omit"));
	for (size_t i = 0; i < json_array_size(packages); i++) {
		const json_t *package = json_array_get(packages, i);
		auto_free char *path = xasprintf("%s/%s", json_get_text(package, "subdir"),
						 json_get_text(package, "fn"));
		const struct pin_fields fields = {
			.channel = CHANNEL_CONDA,
			.path = path,
			.name = json_get_text(package, "name"),
			.version = json_get_text(package, "version"),
			.license = json_get_text(package, "license"),
			.sha256 = json_get_text(package, "sha256"),
			.size = json_integer_value(json_object_get(package, "size")),
		};
		if (!strvec_matches(&omitted, fields.name) && pins_add(pins, fields, err) < 0)
			return fail_wrap(err, "conda-forge's index");
	}
	return 0;
}

static void push_names(struct strvec *names, const struct strvec *specs)
{
	strvec_each (spec, specs) {
		auto_free char *name = xstrndup(spec, strcspn(spec, " "));
		/* Python's own modules bring in libstdc++, but no build links to them. */
		if (!same(name, "python"))
			strvec_push_new(names, name);
	}
}

/* Whether one of the named packages depends on libstdc++, directly or through others. */
static bool needs_cxx(const json_t *packages, const struct strvec *named)
{
	auto_clear(strvec) struct strvec needed = STRVEC_INIT;
	push_names(&needed, named);
	for (size_t next = 0; next < needed.count; next++) {
		for (size_t i = 0; i < json_array_size(packages); i++) {
			const json_t *package = json_array_get(packages, i);
			auto_clear(strvec) struct strvec depends = STRVEC_INIT;
			if (same(json_get_text(package, "name"), needed.items[next]))
				json_get_texts(json_object_get(package, "depends"), &depends);
			push_names(&needed, &depends);
		}
	}
	return strvec_has(&needed, "libstdcxx") || strvec_has(&needed, "libstdcxx-ng");
}

static int note_version(struct pinset *set, const char *package, struct error *err)
{
	const struct pin *pin = pins_find(&set->pins, package);
	if (!pin)
		return fail(err, "micromamba's answer lacks %s", package);
	set->version = xstrndup(pin->version, strspn(pin->version, DIGITS "."));
	return 0;
}

static int note_compiler_version(struct pinset *set, const struct cell *cell, struct error *err)
{
	auto_free char *gcc = xasprintf("gcc_impl_%s", cell->platform->conda_subdir);
	return note_version(set, same(cell->compiler.family, "gcc") ? gcc : "clang", err);
}

/* Solves among the builder's packages. With `adds_own`, also for the layer of a native cell. */
static json_t *solve_on_builder(const struct request *request, struct question *question,
				bool adds_own, struct error *err)
{
	struct cell native = *request->cell;
	native.platform = native.builder;
	native.fortran = false;
	auto_free char *own_glibc =
		xstrdup(profile_value(profile("layers", layer_name(request->slot)), "glibc"));
	if (own_glibc)
		native.glibc = own_glibc;
	struct request on_builder = *request;
	on_builder.cell = &native;
	if (adds_own && ask_for(question, &native, request->slot, err) < 0)
		return NULL;
	struct conflict ignored;
	return solver_solve(&on_builder, question, &ignored, err);
}

/* The target's toolkit, with the builder's programs of the same versions in place of its own. */
static json_t *solve_cross_toolkit(const struct request *request, struct question *question,
				   struct error *err)
{
	auto_json json_t *targets = conda_cuda_solve(request, question, err);
	if (!targets)
		return NULL;
	auto_json json_t *packages = json_array();
	auto_clear(question) struct question programs = {.with_cuda = true, .alone = true};
	for (size_t i = 0; i < json_array_size(targets); i++) {
		json_t *package = json_array_get(targets, i);
		const char *name = json_get_text(package, "name");
		if (listed_for_builder(request->cell, name))
			strvec_pushf(&programs.specs, "%s ==%s", name,
				     json_get_text(package, "version"));
		else
			json_array_append(packages, package);
	}
	auto_json json_t *builders = solve_on_builder(request, &programs, false, err);
	if (!builders)
		return NULL;
	json_array_extend(packages, builders);
	return take_ptr(&packages);
}

static json_t *solve_cross(const struct request *request, struct question *question,
			   struct error *err)
{
	if (request->slot == LAYER_CUDA)
		return solve_cross_toolkit(request, question, err);
	/* The shim is built with the builder's own gcc and glibc, and runs on them. */
	bool adds_own = request->slot == LAYER_BASE || request->slot == LAYER_COMPILER;
	return solve_on_builder(request, question, adds_own, err);
}

static json_t *solve(const struct request *request, struct question *question, struct error *err)
{
	if (cell_is_cross(request->cell) && layer_row(request->slot)->side != SIDE_TARGET)
		return solve_cross(request, question, err);
	if (request->slot == LAYER_CUDA)
		return conda_cuda_solve(request, question, err);
	struct conflict ignored;
	return solver_solve(request, question, &ignored, err);
}

static int resolve(const struct request *request, struct pinset *set, struct error *err)
{
	const struct cell *cell = request->cell;
	enum layer layer = request->slot;
	auto_clear(question) struct question question = {0};
	if (ask_for(&question, cell, layer, err) < 0)
		return -1;
	auto_json json_t *packages = solve(request, &question, err);
	if (!packages && err->kind == ERROR_NOT_FOUND) {
		struct error cause = *err;
		return fail_lacking(err, "conda-forge has nothing that fits \"%s\":\n%s", set->key,
				    cause.message);
	}
	if (!packages)
		return err->kind == ERROR_UNREACHABLE ? channel_cure(&channel_conda, err) : -1;
	if (pin_packages(&set->pins, packages, cell, layer, err) < 0)
		return -1;

	set->has_cxx = layer == LAYER_PACKAGES && needs_cxx(packages, &cell->packages);
	if (layer == LAYER_COMPILER)
		return note_compiler_version(set, cell, err);
	return layer == LAYER_CUDA ? note_version(set, "cuda-nvcc-tools", err) : 0;
}

static const char *library_key(const struct pin *pin)
{
	(void)pin;
	return "conda";
}

/*
 * The user's own micromamba knows the site's mirrors and tokens, so it downloads if there is one.
 */
static const char *base_url(const struct store *store)
{
	if (store->settings->conda_forge_url)
		return store->settings->conda_forge_url;
	auto_free char *program = path_find_program("micromamba");
	return program ? NULL : profile_value(profile("sources", CHANNEL_CONDA), "url");
}

static bool is_part_of_toolkit(const struct pin *pin, const struct cell *cell)
{
	return listed_matches(cell, profile_value(profile("layers", "every layer"), "cuda"),
			      pin->name) ||
	       listed_matches(cell, profile_value(profile("layers", "cuda"), "parts"), pin->name);
}

static char *place_in_toolkit(const char *path, const struct pin *pin, const struct cell *cell)
{
	if (path_below(path, "info/licenses"))
		return layout_licence(path, pin);
	if (path_below(path, "info") || path_below(path, "etc"))
		return NULL;
	if (is_part_of_toolkit(pin, cell))
		return layout_in_toolkit(path, pin, cell);
	if (fnmatch("lib/lib*.so.*", path, FNM_PATHNAME) == 0)
		return layout_moved(path, "lib", CUDA_FOREIGN_LIBRARIES);
	return NULL;
}

static char *purl(const struct pin *pin)
{
	auto_free char *name = purl_escaped(pin->name);
	auto_free char *version = purl_escaped(pin->version);
	auto_free char *subdir = path_dir(pin->path);
	auto_free char *raw_build = pin_conda_build(pin);
	auto_free char *build = purl_escaped(raw_build);
	return xasprintf("pkg:conda/%s@%s?build=%s&channel=conda-forge&subdir=%s&type=%s", name,
			 version, build, subdir,
			 text_ends_with(pin->path, ".conda") ? "conda" : "tar.bz2");
}

const struct channel channel_conda = {
	.name = CHANNEL_CONDA,
	.form = PIN_ARCHIVE,
	.resolve = resolve,
	.serves_cuda = true,
	.library_key = library_key,
	.base_url = base_url,
	.download = conda_download,
	.url_variable = "CUDABOX_CONDA_FORGE_URL",
	.place_in_toolkit = place_in_toolkit,
	.toolkit_files = "conda-forge toolkit",
	.has_placeholders = true,
	.purl = purl,
};
