#include "run/run.h"

#include "cell/build.h"
#include "cell/failed_tree.h"
#include "cell/finish.h"
#include "cell/freshness.h"
#include "cell/namesakes.h"
#include "cell/reuse.h"
#include "cell/test.h"
#include "project/provision.h"
#include "record/cache_record.h"
#include "record/manifest.h"
#include "record/report.h"
#include "run/schedule.h"
#include "run/slurm.h"
#include "share/cells.h"
#include "share/objects.h"
#include "share/remote.h"
#include "store/claim.h"
#include "util/console.h"
#include "util/file.h"
#include "util/interrupt.h"

struct sources {
	struct source *items;
	size_t count;
};

struct run {
	struct store *store;
	const struct run_options *options;
	bool tests_only;
	struct outdir outdir;
	struct scratch work;
	char *run_dir; /* As in step/attempt.h. */
	struct schedule schedule;
	struct sources sources; /* Most cells of a recipe share one source. */
};

static struct source *find_source(const struct run *run, const struct cell *cell)
{
	auto_free char *dir = cell->source ? path_absolute(cell->source) : NULL;
	array_each (source, &run->sources) {
		if (!same(source->dir, dir))
			continue;
		/* A folder is listed twice if only some cells take its git repository. */
		bool has_git = source->repositories.count > 0;
		if (!dir || run->tests_only || has_git == cell->git)
			return source;
	}
	return NULL;
}

static void note_leftovers(const struct source *source)
{
	const struct strvec *trees = &source->leftovers.dropped_trees;
	auto_clear(strvec) struct strvec shown = STRVEC_INIT;
	strvec_each (tree, trees) {
		auto_free char *path = path_join(source->dir, tree);
		strvec_push_owned(&shown, host_paths_shorten(path, source->dir, "."));
	}
	auto_free char *list = strvec_join(&shown, ", ");
	if (trees->count)
		console_line("  note       the build tree%s %s %s left out of the source",
			     text_plural(trees->count), list, trees->count == 1 ? "is" : "are");
}

static struct source *list_source(struct run *run, const struct cell *cell, struct error *err)
{
	struct source *source = find_source(run, cell);
	if (source)
		return source;
	source = array_push(&run->sources);
	source_find_recipe(source, cell);
	/* `cudabox test` may be run on a copy of the project that has no git repository. */
	if (source_list(source, cell->source, cell->git && !run->tests_only, run->store->settings,
			err) < 0)
		return NULL;
	source->notes = run->tests_only ? NULL : run->outdir.path;
	note_leftovers(source);
	return source;
}

static struct task *add_task(struct run *run, struct result *result, const struct box *box)
{
	struct task *task = array_push(&run->schedule);
	*task = (struct task){.result = result, .box = *box, .needed = *box, .context = run};
	return task;
}

static int plan_test(struct run *run, struct result *result, const struct box *box,
		     const char *folder, struct error *err)
{
	const struct cell *cell = box->cell;
	auto_json json_t *manifest = NULL;
	if (cell->clean)
		manifest = freshness_read_build(folder, &result->problem);
	else
		fail_usage(&result->problem,
			   "only a test with 'clean = yes' can run apart from its build");
	if (!manifest) {
		result->verdict = VERDICT_ERROR;
		return 0;
	}
	struct source *source = list_source(run, cell, err);
	auto_free char *difference = NULL;
	if (!source || freshness_compare(folder, manifest, box, source, &difference, err) < 0)
		return -1;
	if (difference)
		console_line(
			"  note       %s is not as it was when %s was built, so this test does not "
			"count for that build",
			difference, cell->name);

	struct task *task = add_task(run, result, box);
	task->reuses_build = true;
	result->other_inputs = difference != NULL;
	task->needed = test_clean_box(box, manifest);
	task->needed.pins.of[SLOT_PREFETCH] = NULL;
	return 0;
}

static int open_work(struct run *run, struct error *err)
{
	return run->work.path ? 0 : provision_work(&run->work, run->store, err);
}

/* `fetched` is a staged folder with a whole build, and any test that is due. */
static int publish_fetched(struct run *run, const struct box *box, const char *fetched,
			   struct error *err)
{
	auto_clear(attempt) struct attempt attempt = {
		.box = box,
		.store = run->store,
		.work = scratch_make_dir(&run->work, "cell", err),
		.folder = xstrdup(fetched),
		.built_tree = attempt_lasting_dir(box->cell, run->store->settings, WORK_BUILT),
	};
	if (!attempt.work)
		return -1;
	step_runner_show_notes(fetched, run->schedule.alone ? NULL : box->cell->name);
	return finish_attempt(&attempt, &run->outdir, false, 0, err);
}

static void plan_test_of_fetched(struct run *run, struct result *result, const struct box *box,
				 const char *fetched)
{
	struct task *task = add_task(run, result, box);
	task->attempt.recorded = xstrdup(fetched);
	auto_json json_t *manifest = record_read(fetched, MANIFEST_FILE);
	auto_json json_t *now = manifest_start(box);
	/* Other pins mean other wheels for the test, and so another check of the cell's wheel. */
	if (box->cell->clean && json_equal(manifest_pins(manifest), manifest_pins(now))) {
		task->needed = test_clean_box(box, manifest);
		task->needed.pins.of[SLOT_PREFETCH] = NULL;
	}
}

/* Takes the cell from the shared cache if it can, and otherwise gives it a task to build it. */
static int plan_fetch(struct run *run, struct result *result, const struct box *box,
		      struct source *source, struct freshness_options options, struct error *err)
{
	double started = clock_now();
	if (source_hash(source, err) < 0 || open_work(run, err) < 0)
		return -1;
	auto_free char *staged = outdir_stage(&run->outdir, err);
	if (!staged)
		return -1;
	const struct cell_request request = {.box = box,
					     .source = source,
					     .folder = staged,
					     .test = options.test,
					     .gpu_in_reach = options.gpu_in_reach};
	enum freshness freshness = FRESHNESS_STALE;
	if (cells_fetch(&request) &&
	    freshness_of(staged, box, source, options, &freshness, err) < 0)
		return -1;

	if (freshness == FRESHNESS_STALE) {
		add_task(run, result, box);
	} else if (freshness == FRESHNESS_BUILT) {
		plan_test_of_fetched(run, result, box, staged);
	} else {
		if (publish_fetched(run, box, staged, err) < 0)
			return -1;
		result->verdict = VERDICT_PASSED;
		result->seconds = clock_now() - started;
	}
	return interrupt_check(err);
}

/* Gives the cell a task, unless its verdict is clear without one. */
static int plan_cell(struct run *run, struct result *result, const struct lock *lock,
		     struct error *err)
{
	const struct cell *cell = result->cell;
	struct box box;
	if (!box_init(&box, cell, lock, run->store->settings))
		bug("%s is not locked", cell->name);
	auto_free char *folder = path_join(run->outdir.path, cell->name);
	if (outdir_claim(&run->outdir, cell->name, err) < 0 ||
	    namesakes_bring_back(&run->outdir, cell, !run->tests_only, err) < 0)
		return -1;
	if (run->tests_only)
		return plan_test(run, result, &box, folder, err);

	struct source *source = list_source(run, cell, err);
	if (!source)
		return -1;
	const struct freshness_options options = {.test = run->options->test,
						  .gpu_in_reach = run->options->on_slurm};
	enum freshness freshness = FRESHNESS_STALE;
	if (!run->options->force &&
	    freshness_of(folder, &box, source, options, &freshness, err) < 0)
		return -1;
	if (freshness == FRESHNESS_CURRENT) {
		step_runner_show_notes(folder, run->schedule.alone ? NULL : cell->name);
		result->verdict = VERDICT_UP_TO_DATE;
		return 0;
	}
	if (freshness == FRESHNESS_STALE && !run->options->force && remote_may_read(&box))
		return plan_fetch(run, result, &box, source, options, err);
	struct task *task = add_task(run, result, &box);
	task->reuses_build = freshness == FRESHNESS_BUILT;
	return 0;
}

/* `outcome`, err and the return value are as for finish_attempt(). */
static int finish_task(const struct task *task, int outcome, struct error *err)
{
	const struct run *run = task->context;
	return finish_attempt(&task->attempt, &run->outdir, task->result->other_inputs, outcome,
			      err);
}

static int build_cell(const struct task *task, struct error *err)
{
	const struct run *run = task->context;
	const struct attempt *attempt = &task->attempt;
	bool with_todays_test = !task->result->other_inputs;
	int outcome = run->tests_only ? reuse_for_test(attempt, with_todays_test, err)
				      : build_or_reuse(attempt, err);
	if (outcome == 0 && run->options->test)
		outcome = test_run(attempt, err);
	return finish_task(task, outcome, err);
}

static int start_attempt(struct run *run, struct task *task, struct error *err)
{
	const struct cell *cell = task->box.cell;
	struct source *source = find_source(run, cell);
	auto_free char *published = path_join(run->outdir.path, cell->name);
	/* A build that has been fetched from the shared cache is named there already. */
	char *recorded = task->reuses_build ? xstrdup(published) : task->attempt.recorded;
	task->attempt = (struct attempt){
		.box = &task->box,
		.store = run->store,
		.source = source,
		.work = scratch_make_dir(&run->work, "cell", err),
		.folder = outdir_stage(&run->outdir, err),
		.recorded = recorded,
		.built_tree = attempt_lasting_dir(cell, run->store->settings, WORK_BUILT),
		.published = path_absolute(published),
		.failed_tree = run->tests_only ? NULL : failed_tree_next(cell, run->store),
		.tests_only = run->tests_only,
		.cache = attempt_cache_dir(cell, run->store),
		.run_dir = run->run_dir,
		.jobs = run->options->jobs,
		.takes_source = run->schedule.count == 1 && !cell->clean && !run->options->on_slurm,
		.fixing = run->options->fixing,
		.resumes = run->options->resuming &&
			   strvec_has(run->options->resuming, cell->name) &&
			   !run->options->on_slurm,
		.verbose = run->options->verbose,
		.quiet = !run->schedule.alone,
	};
	auto_free char *copy =
		xasprintf("%s/source-%zu", run->work.path, (size_t)(source - run->sources.items));
	if (!task->attempt.work || !task->attempt.folder)
		return -1;
	if (cell->scripts[STEP_TEST] && !cell->clean)
		claim_one(run->store, WORK_BUILT, path_name(task->attempt.built_tree));
	return source->frozen ? 0 : source_freeze(source, copy, err);
}

/*
 * A file may have been saved after the source was found unchanged, and before it was frozen. Then
 * the test would not get the source that the recorded build had.
 */
static int check_unchanged(struct run *run, struct error *err)
{
	array_each (task, &run->schedule) {
		struct attempt *attempt = &task->attempt;
		struct source *source = find_source(run, task->box.cell);
		auto_json json_t *manifest =
			attempt->recorded ? record_read(attempt->recorded, MANIFEST_FILE) : NULL;
		auto_free char *difference = NULL;
		if (manifest && freshness_compare(attempt->recorded, manifest, &task->box, source,
						  &difference, err) < 0)
			return -1;
		if (difference && run->tests_only) {
			task->result->other_inputs = true;
		} else if (difference) {
			cleanup_free(&attempt->recorded);
			task->needed = task->box;
		}
	}
	return 0;
}

/* A recorded build is made again if its test needs a build tree that was not kept. */
static bool will_build(const struct attempt *attempt)
{
	const struct cell *cell = attempt->box->cell;
	bool needs_tree = cell->scripts[STEP_TEST] && !cell->clean;
	return !attempt->recorded || (needs_tree && !path_exists(attempt->built_tree));
}

/* Records what the task took from the shared cache, and gives that cache what the task made. */
static void share_task(const struct run *run, const struct task *task, size_t fetched_objects)
{
	const struct attempt *attempt = &task->attempt;
	enum verdict verdict = task->result->verdict;
	if (fetched_objects && (verdict == VERDICT_PASSED || verdict == VERDICT_FAILED))
		cache_record_set_objects(attempt->published, run->store->settings, fetched_objects);
	if (verdict != VERDICT_PASSED)
		return;
	bool has_tested_fetched = attempt->recorded && run->options->test &&
				  attempt->box->cell->test_gpu == GPU_UNUSED &&
				  path_below(attempt->recorded, run->outdir.scratch.path);
	/* Any other recorded build could have come into the output folder from anywhere. */
	if (objects_list_is_kept(attempt) || has_tested_fetched)
		cells_send(attempt, attempt->published);
}

static int run_tasks(struct run *run, struct error *err)
{
	struct schedule *schedule = &run->schedule;
	auto_free size_t *fetched_objects = xmalloc(schedule->count * sizeof(size_t));
	bool may_fetch = !run->tests_only && !run->options->force;
	for (size_t i = 0; may_fetch && i < schedule->count; i++)
		if (will_build(&schedule->items[i].attempt))
			fetched_objects[i] = objects_fetch(&schedule->items[i].attempt);
	if (interrupt_check(err) < 0)
		return -1;

	int result = run->options->on_slurm ? slurm_run(schedule, run->work.path,
							run->options->test, finish_task, err)
					    : schedule_run(schedule, err);
	array_each (task, schedule)
		finish_interrupted(&task->attempt, &run->outdir);
	for (size_t i = 0; result == 0 && !run->tests_only && i < schedule->count; i++)
		share_task(run, &schedule->items[i], fetched_objects[i]);
	return result;
}

static int build_all(struct run *run, struct error *err)
{
	auto_free const struct box **boxes = xmalloc(run->schedule.count * sizeof(void *));
	for (size_t i = 0; i < run->schedule.count; i++)
		boxes[i] = &run->schedule.items[i].needed;
	if (open_work(run, err) < 0 ||
	    provision_check(boxes, run->schedule.count, run->store, err) < 0)
		return -1;
	run->run_dir = scratch_make_dir(&run->work, "run", err);
	if (!run->run_dir)
		return -1;
	array_each (task, &run->schedule)
		if (start_attempt(run, task, err) < 0)
			return -1;
	return check_unchanged(run, err) < 0 ? -1 : run_tasks(run, err);
}

static int run_all(struct run *run, struct results *results, const struct lock *lock,
		   struct error *err)
{
	double started = clock_now() - results->seconds;
	if (reports_check(run->options->out, err) < 0 ||
	    outdir_open(&run->outdir, run->options->out, err) < 0)
		return -1;
	/* Another run may have written reports while outdir_open() waited for it. */
	reports_remove(run->outdir.path);
	array_each (result, results)
		if (result->verdict == VERDICT_WAITING && plan_cell(run, result, lock, err) < 0)
			return -1;
	if (run->schedule.count && build_all(run, err) < 0)
		return -1;
	array_each (result, results)
		if (result_is_good(result) || result->verdict == VERDICT_FAILED)
			result_set_folder(result, run->outdir.path);
	results->seconds = clock_now() - started;
	results->started = clock_calendar() - results->seconds;
	results->jobs = run->options->on_slurm ? 0 : run->options->jobs;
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
	array_each (source, &run.sources)
		source_clear(source);
	cleanup_free(&run.sources.items);
	cleanup_free(&run.run_dir);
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
