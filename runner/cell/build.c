#include "cell/build.h"

#include "ask/arch_option.h"
#include "ask/cpu_build.h"
#include "box/cross.h"
#include "bundle/bundle.h"
#include "cell/built_tree.h"
#include "cell/failed_tree.h"
#include "cell/reuse.h"
#include "cell/test.h"
#include "outputs/checks.h"
#include "outputs/outputs.h"
#include "outputs/processor.h"
#include "outputs/relocate.h"
#include "package/wheel.h"
#include "record/manifest.h"
#include "share/objects.h"
#include "step/workspace.h"
#include "util/console.h"
#include "util/file.h"
#include "util/tree.h"

static int run_step(struct step_runner *runner, const struct step_call *call, struct error *err)
{
	if (call->step != STEP_CONFIGURE)
		return step_runner_run(runner, call, err);
	int outcome = runner->attempt->fixing ? cpu_build_configure(runner, call, err)
					      : step_runner_run(runner, call, err);
	if (outcome < 0 && runner->log.step_failed)
		arch_option_offer(runner, err);
	return outcome;
}

static int run_steps(struct step_runner *runner, const char *out, bool on_kept_tree,
		     struct error *err)
{
	const struct attempt *attempt = runner->attempt;
	const struct cell *cell = attempt->box->cell;
	const struct box box = box_for_building(attempt->box);
	if (path_make_dirs(out, err) < 0)
		return -1;
	if (!on_kept_tree && workspace_fill(runner, &box, attempt->work, err) < 0)
		return -1;
	if (workspace_add_prefetched(&box, attempt->store, attempt->work, err) < 0)
		return -1;
	if (cell->wheel.dir && wheel_remove_old(attempt, err) < 0)
		return -1;

	struct step_call call = {
		.box = &box,
		.visit = {.work = attempt->work,
			  .out = out,
			  .cache = attempt->cache,
			  .jobs = attempt->jobs,
			  .network = cell->network,
			  .gpu = cell->build_gpu},
	};
	if (cell->wheel.sdist && wheel_build_sdist(runner, call, err) < 0)
		return -1;
	static const enum step steps[] = {STEP_CONFIGURE, STEP_BUILD, STEP_INSTALL};
	for (size_t i = 0; i < COUNT(steps); i++) {
		call.step = steps[i];
		call.script = cell->scripts[call.step];
		if (call.script && run_step(runner, &call, err) < 0)
			return -1;
	}
	if (!cell->wheel.dir)
		return 0;
	/* Asking takes a configure, which the build for the record can do without. */
	bool is_for_the_record = attempt->resumes && !on_kept_tree;
	if (attempt->fixing && !is_for_the_record &&
	    cpu_build_check_wheel(attempt, out, on_kept_tree, err) < 0)
		return -1;
	return wheel_build(runner, call, err);
}

/* Returns the manifest, having moved the outputs beside it. */
static json_t *record_outputs(struct step_runner *runner, const char *out, struct error *err)
{
	const struct attempt *attempt = runner->attempt;
	auto_json json_t *box_rpaths = json_object();
	if (outputs_normalize(out, err) < 0 || relocate_outputs(runner, out, box_rpaths, err) < 0)
		return NULL;
	auto_json json_t *outputs = outputs_describe(out, err);
	auto_json json_t *manifest = manifest_start(attempt->box);
	if (!outputs || checks_audit(attempt, out, box_rpaths, manifest, err) < 0)
		return NULL;
	auto_json json_t *digest = manifest_describe_source(attempt->source->files);
	manifest_set_source(manifest, digest, attempt->source->untracked);
	manifest_set_outputs(manifest, outputs);
	manifest_set_gpu_answers(manifest, attempt->work);
	if (processor_record(runner, out, manifest, err) < 0)
		return NULL;
	if (attempt->box->cell->wheel.dir)
		wheel_record_name(attempt, manifest);

	auto_free char *published = path_join(attempt->folder, OUTPUTS_DIR);
	if (tree_move(out, published, err) < 0 ||
	    record_write(attempt->folder, SOURCE_FILE, attempt->source->files, err) < 0 ||
	    record_write(attempt->folder, MANIFEST_FILE, manifest, err) < 0)
		return NULL;
	return json_incref(manifest);
}

static int add_bundle(struct step_runner *runner, json_t *manifest, struct error *err)
{
	if (!runner->attempt->box->cell->bundle)
		return 0;
	if (bundle_make(runner, manifest, err) < 0)
		return -1;
	return record_write(runner->attempt->folder, MANIFEST_FILE, manifest, err);
}

static int build_and_check(struct step_runner *runner, bool on_kept_tree, struct error *err)
{
	const struct attempt *attempt = runner->attempt;
	auto_free char *out = path_join(attempt->work, "out");
	const struct cell *cell = attempt->box->cell;
	if (!cross_can_run(cell))
		step_runner_note(runner, "programs for %s cannot run here: " CROSS_NO_EMULATION,
				 cell->platform->name);
	if (run_steps(runner, out, on_kept_tree, err) < 0)
		return -1;
	objects_keep_list(attempt);
	auto_json json_t *manifest = record_outputs(runner, out, err);
	if (!manifest)
		return -1;
	if (attempt->rebuilding)
		return add_bundle(runner, manifest, err);
	if (checks_run(runner, manifest, err) < 0)
		return -1;
	if (attempt->box->cell->wheel.dir && test_import(runner, manifest, err) < 0)
		return -1;
	if (add_bundle(runner, manifest, err) < 0)
		return -1;
	runner->record.build = BUILD_FINISHED;
	return 0;
}

static int build(const struct attempt *attempt, bool on_kept_tree, struct error *err)
{
	auto_clear(step_runner) struct step_runner runner = STEP_RUNNER_INIT;
	if (bundle_remove(attempt, err) < 0 || step_runner_open(&runner, attempt, err) < 0)
		return -1;
	int outcome = build_and_check(&runner, on_kept_tree, err);
	/* The timeline is only for the report, so it must not fail a build or hide its error. */
	struct error ignored = ERROR_INIT;
	timeline_write(&runner.timeline, attempt->folder, &ignored);
	return step_runner_close(&runner, outcome, err);
}

int build_from_source(const struct attempt *attempt, struct error *err)
{
	return build(attempt, false, err);
}

/* Only a failure counts. A build that passes is thrown away, since no recipe describes it. */
static int try_on_kept_tree(const struct attempt *attempt, struct error *err)
{
	static const char *const records[] = {OUTPUTS_DIR, MANIFEST_FILE, SOURCE_FILE, RUN_FILE,
					      LOG_FILE};
	if (!failed_tree_resume(attempt))
		return 0;
	if (build(attempt, true, err) < 0)
		return err->status == EXIT_FAILED ? fail_as(err, ERROR_ON_KEPT_TREE) : -1;
	for (size_t i = 0; i < COUNT(records); i++) {
		auto_free char *path = path_join(attempt->folder, records[i]);
		if (tree_remove(path, err) < 0)
			return -1;
	}
	if (!attempt->quiet)
		console_line("  again      from nothing, for the record");
	return tree_remove(attempt->work, err) < 0 ? -1 : path_make_dirs(attempt->work, err);
}

static int record_build_extent(const struct attempt *attempt, struct error *err)
{
	auto_clear(run_record) struct run_record record = {0};
	if (run_record_require(&record, attempt->folder, err) < 0)
		return -1;
	struct stat log;
	auto_free char *log_path = path_join(attempt->folder, LOG_FILE);
	if (stat(log_path, &log) < 0)
		return fail(err, "the records in %s are gone", attempt->folder);
	record.has_build_extent = true;
	record.build_extent = (struct build_extent){
		.steps = record.steps.count,
		.notes = record.notes.count,
		.log_bytes = log.st_size,
		.seconds = record.seconds,
	};
	return run_record_write(&record, attempt->folder, err);
}

int build_or_reuse(const struct attempt *attempt, struct error *err)
{
	bool reused = false;
	if (attempt->recorded && reuse_for_run(attempt, &reused, err) < 0)
		return -1;
	if (reused)
		return 0;
	if (attempt->resumes && try_on_kept_tree(attempt, err) < 0)
		return -1;
	if (build_from_source(attempt, err) < 0 || record_build_extent(attempt, err) < 0)
		return -1;
	built_tree_take(attempt);
	return 0;
}
