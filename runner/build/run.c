#include "build/run.h"

#include "box/gpu.h"
#include "build/outdir.h"
#include "build/outputs.h"
#include "build/ready.h"
#include "build/schedule.h"
#include "build/slurm.h"
#include "build/steps.h"
#include "build/trial.h"
#include "record/manifest.h"
#include "record/report.h"
#include "util/console.h"
#include "util/file.h"
#include "util/interrupt.h"
#include "util/tree.h"

struct run {
	struct store *store;
	const struct run_options *options;
	bool tests_only;
	struct outdir outdir;
	struct scratch work;
	struct schedule schedule;
	struct source *items; /* Cells of one recipe mostly share one. */
	size_t count;
};

static struct source *find_source(const struct run *run, const struct cell *cell)
{
	auto_free char *dir = cell->source ? path_absolute(cell->source) : NULL;
	array_each (source, run)
		if (same(source->dir, dir) &&
		    (!dir || run->tests_only || !source->git.commit == !cell->git))
			return source;
	return NULL;
}

static bool outputs_are_whole(const char *folder, const json_t *manifest)
{
	struct error ignored = ERROR_INIT;
	auto_free char *out = path_join(folder, OUTPUTS_DIR);
	auto_json json_t *outputs = outputs_describe(out, &ignored);
	return json_equal(outputs, json_object_get(manifest, "outputs"));
}

/* Returns 1 if the folder holds what a build would give now. */
static int is_up_to_date(struct run *run, const struct box *box, const char *folder,
			 struct error *err)
{
	auto_json json_t *record = record_read(folder, RUN_FILE);
	auto_json json_t *old = record_read(folder, MANIFEST_FILE);
	const char *test = run->options->test ? json_get_text(record, "test") : "";
	if (run->options->force || !old || !cell_is_hermetic(box->cell) ||
	    !same(json_get_text(record, "result"), "passed") || same(test, "not run") ||
	    (same(test, "skipped") && (run->options->on_slurm || gpu_is_there())))
		return 0;
	auto_json json_t *now = manifest_start(box);
	json_object_update_missing(now, old);
	if (!json_equal(now, old))
		return 0;

	struct source *source = find_source(run, box->cell);
	if (source_hash(source, err) < 0)
		return -1;
	return json_equal(source->digest, json_object_get(old, "source")) &&
	       outputs_are_whole(folder, old);
}

/* Gives the box that the test needs, which is all that there will be to fetch. */
static int check_testable(struct box *box, const char *folder, struct error *err)
{
	if (!box->cell->clean)
		return fail_usage(err,
				  "only a test with 'clean = yes' can run apart from its build");
	auto_json json_t *record = record_read(folder, RUN_FILE);
	auto_json json_t *manifest = record_read(folder, MANIFEST_FILE);
	if (!manifest || !json_is_true(json_object_get(record, "built")))
		return fail_usage(err,
				  "%s holds no finished build; 'cudabox run --no-test' makes one",
				  folder);
	if (!outputs_are_whole(folder, manifest))
		return fail_usage(err,
				  "the outputs in %s are not those that its manifest records; were "
				  "their modes lost in copying?",
				  folder);
	*box = trial_clean_box(box, manifest);
	box->pins.of[SLOT_PREFETCH] = NULL;
	return 0;
}

static int consider(struct run *run, struct result *result, const struct lock *lock,
		    struct error *err)
{
	const struct cell *cell = result->cell;
	struct box box;
	if (!box_init(&box, cell, lock, run->store->settings))
		bug("%s is not locked", cell->name);
	auto_free char *folder = path_join(run->outdir.path, cell->name);
	if (run->tests_only && check_testable(&box, folder, &result->problem) < 0) {
		result->verdict = VERDICT_ERROR;
		return 0;
	}
	if ((!run->tests_only && outdir_claim(&run->outdir, cell->name, err) < 0) ||
	    (!find_source(run, cell) &&
	     source_list(array_push(run), cell->source, cell->git && !run->tests_only,
			 run->store->settings, err) < 0))
		return -1;

	find_source(run, cell)->notes = run->outdir.path;
	int current = run->tests_only ? 0 : is_up_to_date(run, &box, folder, err);
	if (current > 0)
		result->verdict = VERDICT_UP_TO_DATE;
	else if (current == 0)
		*array_push(&run->schedule) =
			(struct task){.result = result, .box = box, .context = run};
	return current < 0 ? -1 : 0;
}

/* Two recipes in one folder may both have a cell of this name. */
static bool holds_other_project(const struct run *run, const struct cell *cell)
{
	auto_free char *folder = path_join(run->outdir.path, cell->name);
	auto_json json_t *old = record_read(folder, MANIFEST_FILE);
	const char *project =
		json_get_text(json_object_get(json_object_get(old, "recipe"), "project"), "name");
	if (!old || same(project, cell->project))
		return false;
	console_line("  note       the outputs of %s moved to %s/" PREVIOUS_DIR
		     "; --out keeps recipes apart",
		     project, folder);
	return true;
}

/* Takes the outcome of a task's steps, with its error in err, and passes it on. */
static int conclude(const struct task *task, int outcome, struct error *err)
{
	const struct run *run = task->context;
	const struct cell *cell = task->box.cell;
	struct error ignored = ERROR_INIT, failure = *err;
	bool failed = outcome < 0, has_records = !failed || err->status == EXIT_FAILED;
	if (has_records)
		attempt_keep_tree(&task->attempt, failed);
	tree_remove(task->attempt.work, &ignored);
	if (has_records && outdir_publish(&run->outdir, task->attempt.folder, cell->name,
					  failed || holds_other_project(run, cell), err) < 0)
		return -1;
	*err = failure;
	return outcome;
}

static int build_cell(const struct task *task, struct error *err)
{
	const struct run *run = task->context;
	if (run->tests_only)
		return trial_test(&task->attempt, err);
	bool failed = steps_build(&task->attempt, err) < 0 ||
		      (run->options->test && trial_test(&task->attempt, err) < 0);
	return conclude(task, failed ? -1 : 0, err);
}

static int start_attempt(struct run *run, struct task *task, struct error *err)
{
	const struct cell *cell = task->box.cell;
	struct source *source = find_source(run, cell);
	task->attempt = (struct attempt){
		.box = &task->box,
		.store = run->store,
		.source = source,
		.work = scratch_make_dir(&run->work, "cell", err),
		.folder = run->tests_only ? path_join(run->outdir.path, cell->name)
					  : outdir_stage(&run->outdir, err),
		.cache = attempt_cache_dir(cell, run->store),
		.jobs = run->options->jobs,
		.takes_source = run->schedule.count == 1 && !cell->clean && !run->options->on_slurm,
		.verbose = run->options->verbose,
		.quiet = !run->schedule.alone,
	};
	auto_free char *copy =
		xasprintf("%s/source-%zu", run->work.path, (size_t)(source - run->items));
	if (!task->attempt.work || !task->attempt.folder)
		return -1;
	return source->frozen ? 0 : source_freeze(source, copy, err);
}

static int build_all(struct run *run, struct error *err)
{
	auto_free const struct box **boxes = xmalloc(run->schedule.count * sizeof(void *));
	for (size_t i = 0; i < run->schedule.count; i++)
		boxes[i] = &run->schedule.items[i].box;
	if (ready_work(&run->work, run->store, err) < 0 ||
	    ready_check(boxes, run->schedule.count, run->store, err) < 0)
		return -1;
	array_each (task, &run->schedule)
		if (start_attempt(run, task, err) < 0)
			return -1;
	if (run->options->on_slurm)
		return slurm_run(&run->schedule, run->work.path, run->options->test, conclude, err);
	return schedule_run(&run->schedule, err);
}

static int run_all(struct run *run, struct results *results, const struct lock *lock,
		   struct error *err)
{
	double started = clock_now() - results->seconds;
	if (reports_check(run->options->out, err) < 0 ||
	    outdir_open(&run->outdir, run->options->out, err) < 0)
		return -1;
	array_each (result, results)
		if (result->verdict == VERDICT_WAITING && consider(run, result, lock, err) < 0)
			return -1;
	if (run->schedule.count && build_all(run, err) < 0)
		return -1;
	array_each (result, results)
		if (result_is_good(result) || result->verdict == VERDICT_FAILED)
			result_set_folder(result, run->outdir.path);
	results->seconds = clock_now() - started;
	return reports_write(results, run->outdir.path, err);
}

static int run_in_mode(struct results *results, const struct lock *lock, struct store *store,
		       const struct run_options *options, bool tests_only, struct error *err)
{
	struct run run = {
		.store = store,
		.options = options,
		.tests_only = tests_only,
		.outdir = OUTDIR_INIT,
		.work = SCRATCH_INIT,
		.schedule = {.store = store,
			     .build = build_cell,
			     .jobs = options->jobs,
			     .fail_fast = options->fail_fast,
			     .alone = results->count == 1},
	};
	int result = run_all(&run, results, lock, err);
	schedule_clear(&run.schedule);
	array_each (source, &run)
		source_clear(source);
	cleanup_free(&run.items);
	scratch_clear(&run.work);
	outdir_clear(&run.outdir);
	return result;
}

int run_cells(struct results *results, const struct lock *lock, struct store *store,
	      const struct run_options *options, struct error *err)
{
	return run_in_mode(results, lock, store, options, false, err);
}

int run_tests(struct results *results, const struct lock *lock, struct store *store,
	      const struct run_options *options, struct error *err)
{
	return run_in_mode(results, lock, store, options, true, err);
}
