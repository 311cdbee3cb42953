#include "cell/test.h"

#include "box/cross.h"
#include "box/gpu.h"
#include "box/prepare.h"
#include "bundle/bundle.h"
#include "inspect/audit.h"
#include "inspect/compat.h"
#include "inspect/gpu_fit.h"
#include "package/wheel.h"
#include "recipe/python.h"
#include "recipe/sections.h"
#include "recipe/target.h"
#include "recipe/torch.h"
#include "record/bundle_record.h"
#include "record/manifest.h"
#include "step/workspace.h"
#include "util/console.h"
#include "util/embedded.h"
#include "util/file.h"
#include "util/tree.h"

/* Whether the outputs need a library that a clean box takes from that layer. */
static bool needs_any(const json_t *manifest, const char *layer)
{
	auto_clear(strvec) struct strvec needs = STRVEC_INIT;
	audit_list_needs(manifest_audit(manifest), &needs);
	/* A library of [use] is linked as the outputs are, and brings no runtimes of its own. */
	const char *name;
	json_t *facts;
	if (manifest_uses(manifest))
		json_each (manifest_loads(manifest), name, facts)
			facts_list(facts, FACT_NEEDS, &needs);
	strvec_each (library, &needs)
		if (profile_matches(profile("layers", "clean"), layer, library))
			return true;
	return false;
}

/* The groups of libraries that the outputs hold a copy of, or that the recipe says they do. */
static struct groups bundled_in(const struct cell *cell, const json_t *manifest)
{
	struct groups bundle = groups_in_wheel(cell);
	const char *path;
	json_t *facts;
	json_each (manifest_audit(manifest), path, facts)
		groups_add(&bundle, groups_find_nvidias(path_name(path)));
	return bundle;
}

/*
 * In a clean box, a library of the toolkit stands in for NVIDIA's wheel of that library. This says
 * whether such a library needs a newer libstdc++ than systems with the cell's glibc have. If so,
 * the box gets one. That hides no fault of the cell's own wheel, which the audit has held to its
 * tag.
 */
static bool stand_in_needs_new_cxx(const struct cell *cell, const json_t *manifest,
				   const struct groups *bundled)
{
	static const char *const cxx_versions[] = {"GLIBCXX", "CXXABI"};
	const char *name;
	json_t *facts;
	json_each (manifest_loads(manifest), name, facts) {
		const struct ini_section *group = groups_find_nvidias(name);
		if (!cell->wheel.dir || !profile_value(group, "wheel") ||
		    groups_have(bundled, group))
			continue;
		for (size_t i = 0; i < COUNT(cxx_versions); i++)
			if (version_compare(facts_version(facts, cxx_versions[i]),
					    profile_value(profile("glibc", cell->glibc),
							  cxx_versions[i])) > 0)
				return true;
	}
	return false;
}

/* A clean test gets the unpacked bundle as /out, unless it has a wheel to install from there. */
static bool tests_bundle(const struct cell *cell, const json_t *manifest)
{
	return cell->clean && !cell->wheel.dir && bundle_record_file(manifest);
}

static bool leaves_nvidias_to_target(const json_t *manifest)
{
	auto_clear(strvec) struct strvec left = STRVEC_INIT;
	bundle_record_list_left(manifest, &left);
	strvec_each (library, &left)
		if (groups_find_nvidias(library))
			return true;
	return false;
}

/* A use would hide a gap in the bundle, so it stays only to stand for the target's. */
static enum uses_shown uses_beside_bundle(const struct cell *cell, const json_t *manifest)
{
	auto_clear(strvec) struct strvec left = STRVEC_INIT;
	bundle_record_list_left_uses(manifest, &left);
	array_each (use, &cell->uses)
		if (use->kind == USE_RECIPE && strvec_has(&left, use->name))
			return SHOWS_ALL_USES;
	return left.count ? SHOWS_FOLDERS_ONLY : SHOWS_NO_USES;
}

struct box test_clean_box(const struct box *built_in, const json_t *manifest)
{
	struct box box = *built_in;
	const struct groups bundled = bundled_in(box.cell, manifest);
	if (stand_in_needs_new_cxx(box.cell, manifest, &bundled))
		box.cxx_runtime = CXX_FULL;
	bool with_compiler = box.cxx_runtime == CXX_FULL || needs_any(manifest, "compiler");
	/* A library that the recipe names may be loaded by hand, which no audit can see. */
	bool with_cuda = box.cell->libraries.count || needs_any(manifest, "cuda");
	/* The toolkit would hide a gap in the bundle, so it stays only to stand for the target's.
	 */
	if (tests_bundle(box.cell, manifest) && !leaves_nvidias_to_target(manifest))
		with_cuda = false;
	if (tests_bundle(box.cell, manifest))
		box.uses_shown = uses_beside_bundle(box.cell, manifest);
	return box_made_clean(&box, with_compiler, with_cuda, &bundled);
}

static bool has_torch(const struct pinset *wheels)
{
	return wheels && pins_find(&wheels->pins, "torch");
}

/*
 * Locking cannot know that a wheel will link to torch. If only its build has asked for one, the
 * build's wheels stand for what installing it would bring.
 */
static bool borrows_torch(const struct box *box, const json_t *manifest)
{
	auto_clear(strvec) struct strvec added = STRVEC_INIT;
	wheel_list_auto_requires(manifest, &added);
	return requirements_name(&added, "torch") && has_torch(box->pins.of[LAYER_PIP]) &&
	       !has_torch(box->pins.of[LAYER_TEST_PIP]);
}

/* Prepares the box for the call, with a new work folder within the attempt's. Returns that. */
static char *enter_clean(const struct attempt *attempt, const json_t *manifest, struct box *clean,
			 struct step_call *call, struct error *err)
{
	auto_free char *work = path_join(attempt->work, step_names[call->step]);
	auto_free char *src = xasprintf("%s" BOX_SOURCE, work);
	call->visit.work = work;
	if (path_make_dirs(call->step == STEP_TEST ? work : src, err) < 0 ||
	    prepare_box(clean, attempt->store, err) < 0)
		return NULL;
	/* Only now, since the clean box's root must be assembled without that layer. */
	if (borrows_torch(attempt->box, manifest))
		clean->ids[LAYER_PIP] = attempt->box->ids[LAYER_PIP];
	call->box = clean;
	return take_ptr(&work);
}

static char *install_command(const json_t *manifest, const char *modules)
{
	auto_free char *wheel = text_quoted(wheel_name(manifest));
	auto_clear(strvec) struct strvec added = STRVEC_INIT;
	auto_clear(strbuf) struct strbuf unpinned = STRBUF_INIT;
	wheel_list_auto_requires(manifest, &added);
	strbuf_adds(&unpinned, "");
	strvec_each (line, &added) {
		auto_free char *name = requirement_name(line);
		if (!same(name, "torch"))
			strbuf_addf(&unpinned, " --without=%s", name);
	}
	return xasprintf("(cd / && python -c \"$CUDABOX_INSTALL\" /out/%s %s%s)", wheel, modules,
			 unpinned.data);
}

/* A clean box has none of cudabox's scripts, so they travel in a variable. */
static char *installer(void)
{
	auto_json json_t *finder = json_text(embedded_text("runner/python/installed_first.py"));
	auto_free char *literal = json_dumps(finder, JSON_ENCODE_ANY);
	struct strbuf script = STRBUF_INIT;
	strbuf_adds(&script, embedded_text("runner/python/install.py"));
	strbuf_replace(&script, "\"@INSTALLED_FIRST@\"", literal);
	return strbuf_take(&script);
}

/* A link to the outputs from the work folder, whose path is absolute and fit for commands. */
static char *link_outputs(const struct attempt *attempt, struct error *err)
{
	auto_free char *out = path_join(attempt->folder, OUTPUTS_DIR);
	auto_free char *absolute = path_absolute(out);
	auto_clear(tree) struct tree work = TREE_INIT;
	if (tree_open(&work, attempt->work, err) < 0 ||
	    tree_put_symlink(&work, "outputs", absolute, err) < 0)
		return NULL;
	return path_join(attempt->work, "outputs");
}

static struct step_call start_call(const struct attempt *attempt, enum step step, const char *out,
				   const char *install)
{
	return (struct step_call){
		.step = step,
		.box = attempt->box,
		.visit = {.work = attempt->work,
			  .out = out,
			  .out_read_only = true,
			  .jobs = attempt->test_jobs ? attempt->test_jobs : attempt->jobs},
		.variable = attempt->box->cell->wheel.dir ? "CUDABOX_INSTALL" : NULL,
		.value = install,
	};
}

static void note_requirements(struct step_runner *runner, const json_t *manifest,
			      const struct strvec *undeclared)
{
	auto_clear(strvec) struct strvec added = STRVEC_INIT;
	auto_clear(strvec) struct strvec lacking = STRVEC_INIT;
	wheel_list_auto_requires(manifest, &added);
	strvec_each (name, undeclared)
		if (!requirements_name(&added, name))
			strvec_push(&lacking, name);
	auto_free char *lines = strvec_join(&added, " ");
	auto_free char *names = strvec_join(&lacking, ", ");
	if (added.count)
		step_runner_note(runner,
				 "for the libraries that it loads, the wheel also requires %s",
				 lines);
	if (lacking.count && target_is_jetson(runner->attempt->box->cell))
		step_runner_note(
			runner,
			"NVIDIA's wheels are not for a Jetson, so the libraries of %s must "
			"come from JetPack",
			names);
	else if (lacking.count)
		step_runner_note(
			runner,
			"the wheel needs libraries from %s, which its metadata does not require.\n"
			"Add that to its dependencies; else it imports only where they are "
			"installed anyway",
			names);
}

/* Reads what install.py has printed in the import step. */
static int note_gil(struct step_runner *runner, struct error *err)
{
	static const char warning[] = "has been enabled to load module '";
	auto_clear(strbuf) struct strbuf log = STRBUF_INIT;
	if (buildlog_read_step(&runner->log, &log, err) < 0)
		return -1;
	if (!log.len || !strstr(log.data, "the GIL is on again"))
		return 0;
	const char *warned = strstr(log.data, warning);
	const char *name = warned ? warned + strlen(warning) : "";
	auto_free char *module = xstrndup(name, strspn(name, LETTERS DIGITS "._"));
	step_runner_note(
		runner,
		"importing %s turns the GIL back on. A module that is safe without it says so\n"
		"with Py_MOD_GIL_NOT_USED, pybind11's mod_gil_not_used() or nanobind's "
		"FREE_THREADED",
		*module ? module : "the wheel");
	return 0;
}

/* `undeclared` is from wheel_list_undeclared(). */
static int run_import(struct step_runner *runner, const json_t *manifest,
		      const struct strvec *undeclared, struct error *err)
{
	const struct attempt *attempt = runner->attempt;
	/* The toolkit's libraries stand in only where no wheel would bring them. */
	struct box manylinux = *attempt->box;
	const struct groups bundled = bundled_in(manylinux.cell, manifest);
	bool with_cuda = false;
	strvec_each (wheel, undeclared)
		if (!same(wheel, "torch"))
			with_cuda = true;
	bool with_new_cxx = with_cuda && stand_in_needs_new_cxx(manylinux.cell, manifest, &bundled);
	manylinux.cxx_runtime = with_new_cxx ? CXX_FULL : CXX_BASELINE;
	struct box clean = box_made_clean(&manylinux, with_new_cxx, with_cuda, &bundled);
	auto_free char *out = link_outputs(attempt, err);
	if (!out)
		return -1;
	auto_free char *modules = strvec_join(&attempt->box->cell->wheel.imports, " ");
	auto_free char *script = install_command(manifest, modules);
	auto_free char *cuda = box_layer_dir(attempt->box, LAYER_CUDA);
	auto_free char *stub = path_join(cuda, "lib64/stubs/libcuda.so");
	auto_free char *install = installer();
	struct step_call call = start_call(attempt, STEP_IMPORT, out, install);
	call.script = script;
	if (path_exists(stub) && audit_needs(manifest_audit(manifest), "libcuda.so*"))
		call.visit.driver_stub = stub;
	auto_free char *work = enter_clean(attempt, manifest, &clean, &call, err);
	return work ? step_runner_run(runner, &call, err) : -1;
}

int test_import(struct step_runner *runner, const json_t *manifest, struct error *err)
{
	auto_clear(strvec) struct strvec undeclared = STRVEC_INIT;
	if (wheel_list_undeclared(runner->attempt, manifest, &undeclared, err) < 0)
		return -1;
	note_requirements(runner, manifest, &undeclared);
	if (run_import(runner, manifest, &undeclared, err) < 0)
		return -1;
	const char *python = runner->attempt->box->cell->python;
	return python_is_free_threaded(python) ? note_gil(runner, err) : 0;
}

/* Fails if the test cannot pass on this host's GPUs. May mark it as skipped. */
static int check_gpu(struct step_runner *runner, const json_t *manifest, struct error *err)
{
	const struct cell *cell = runner->attempt->box->cell;
	struct run_record *record = &runner->record;
	run_record_set_gpus(record, gpu_probe());
	const char *absent = gpu_probe()->absent;
	if (!gpu_is_there() && cell->test_gpu == GPU_NEEDED) {
		auto_free char *heading = sections_heading_to_set(cell, KEY_TEST_GPU);
		return fail_check(err,
				  "test: it needs a GPU, and %s\nRun it on a machine that has one, "
				  "or set 'gpu = auto' in [%s] to skip it here.",
				  absent, heading);
	}
	if (!gpu_is_there()) {
		console_line("  test       " YELLOW "skipped" PLAIN ": %s", absent);
		record->test = TEST_SKIPPED;
		return 0;
	}

	auto_clear(judgement) struct judgement judgement = {0};
	json_decref(record->gpu_fit);
	record->gpu_fit = gpu_fit_judge(&judgement, manifest_audit(manifest), gpu_probe(), cell);
	strvec_each (remark, &judgement.remarks)
		step_runner_note(runner, "%s", remark);
	if (judgement.faults.count)
		return fail_check(err, "test: %s", judgement.faults.items[0]);
	return 0;
}

/* A wheel is installed before the recipe's test runs. */
static char *test_script(const struct cell *cell, const json_t *manifest)
{
	if (!cell->wheel.dir)
		return xstrdup(cell->scripts[STEP_TEST]);
	auto_free char *install = install_command(manifest, "none");
	return xasprintf("%s\n%s", install, cell->scripts[STEP_TEST]);
}

static int run_clean(struct step_runner *runner, struct step_call call, const json_t *manifest,
		     struct error *err)
{
	struct box clean = test_clean_box(runner->attempt->box, manifest);
	auto_free char *work = enter_clean(runner->attempt, manifest, &clean, &call, err);
	if (!work || workspace_fill(runner, &clean, work, err) < 0)
		return -1;
	return step_runner_run(runner, &call, err);
}

static int run_in_built_tree(struct step_runner *runner, struct step_call call, struct error *err)
{
	call.visit.network = runner->attempt->box->cell->network;
	call.visit.cache = runner->attempt->cache;
	return step_runner_run(runner, &call, err);
}

/* For a cell of another platform than this host's. May mark the test as skipped. */
static int check_emulation(struct step_runner *runner, struct error *err)
{
	const struct cell *cell = runner->attempt->box->cell;
	const char *platform = cell->platform->name;
	auto_free char *of_clean = sections_heading_to_set(cell, KEY_CLEAN);
	if (cell->test_gpu == GPU_NEEDED) {
		auto_free char *heading = sections_heading_to_set(cell, KEY_TEST_GPU);
		fail_check(err,
			   "test: it needs a GPU, and qemu has none\nRun 'cudabox test' on an "
			   "%s machine that has one, or set 'gpu = auto' in [%s] to skip it here.",
			   platform, heading);
		if (!cell->clean)
			fail_advise(err, "On another machine, it needs 'clean = yes' in [%s].",
				    of_clean);
		return -1;
	}
	const char *obstacle = NULL;
	if (cell->test_gpu == GPU_IF_THERE)
		obstacle = "qemu has no GPU";
	else if (!cross_can_run(cell))
		obstacle = "qemu cannot be started";
	if (obstacle) {
		console_line("  test       " YELLOW "skipped" PLAIN
			     ": %s; run 'cudabox test' on an %s machine",
			     obstacle, platform);
		if (!cell->clean)
			step_runner_note(runner, "for that, the test needs 'clean = yes' in [%s]",
					 of_clean);
		runner->record.test = TEST_SKIPPED;
	}
	return 0;
}

static int run_script(struct step_runner *runner, const json_t *manifest, const char *script,
		      bool is_clean, struct error *err)
{
	const struct attempt *attempt = runner->attempt;
	const struct cell *cell = attempt->box->cell;
	bool uses_gpu = cell->test_gpu != GPU_UNUSED;
	runner->record.test = TEST_FAILED; /* Until it has passed. */
	bool is_foreign = cell->platform != platform_host();
	runner->record.tested_on_target = cell_is_cross(cell) && !is_foreign;
	if (is_foreign && check_emulation(runner, err) < 0)
		return -1;
	if (!is_foreign && uses_gpu && check_gpu(runner, manifest, err) < 0)
		return -1;
	if (runner->record.test == TEST_SKIPPED)
		return 0;

	auto_free char *out = tests_bundle(cell, manifest) ? bundle_unpack(attempt, manifest, err)
							   : link_outputs(attempt, err);
	if (!out)
		return -1;
	auto_free char *install = installer();
	struct step_call call = start_call(attempt, STEP_TEST, out, install);
	call.script = script;
	/* A bundle must bring what its files need, so it gets no help in finding libraries. */
	if (!tests_bundle(cell, manifest))
		call.audit = manifest_audit(manifest);
	call.visit.gpu = uses_gpu;
	int outcome = is_clean ? run_clean(runner, call, manifest, err)
			       : run_in_built_tree(runner, call, err);
	if (outcome == 0)
		runner->record.test = TEST_PASSED;
	return outcome;
}

int test_with_manifest(struct step_runner *runner, const json_t *manifest, struct error *err)
{
	const struct cell *cell = runner->attempt->box->cell;
	auto_free char *script = test_script(cell, manifest);
	return run_script(runner, manifest, script, cell->clean, err);
}

int test_in_tree(struct step_runner *runner, const json_t *manifest, const char *script,
		 struct error *err)
{
	return run_script(runner, manifest, script, false, err);
}

static int import_on_target(struct step_runner *runner, const json_t *manifest, struct error *err)
{
	auto_clear(strvec) struct strvec undeclared = STRVEC_INIT;
	runner->record.tested_on_target = true;
	if (wheel_list_undeclared(runner->attempt, manifest, &undeclared, err) == 0 &&
	    run_import(runner, manifest, &undeclared, err) == 0)
		return 0;
	runner->record.test = TEST_FAILED;
	return -1;
}

int test_run(const struct attempt *attempt, struct error *err)
{
	const struct cell *cell = attempt->box->cell;
	if (!cell->scripts[STEP_TEST])
		return 0;
	auto_json json_t *manifest = manifest_read_in(attempt->folder, err);
	auto_clear(step_runner) struct step_runner runner = STEP_RUNNER_INIT;
	if (!manifest || step_runner_open(&runner, attempt, err) < 0)
		return -1;
	/* Until now, that wheel has been imported only under qemu. */
	bool imports = cell->wheel.dir && cell_is_cross(cell) && cell->platform == platform_host();
	int outcome = imports ? import_on_target(&runner, manifest, err) : 0;
	if (outcome == 0)
		outcome = test_with_manifest(&runner, manifest, err);
	return step_runner_close(&runner, outcome, err);
}
