#include "build/run.h"

#include "box/prepare.h"
#include "build/outdir.h"
#include "build/outputs.h"
#include "build/schedule.h"
#include "build/steps.h"
#include "record/manifest.h"
#include "record/report.h"
#include "store/fetch.h"
#include "util/console.h"
#include "util/file.h"
#include "util/interrupt.h"

struct run {
	struct store *store;
	const struct run_options *options;
	struct outdir outdir;
	struct scratch work;
	struct schedule schedule;
	struct source *items; /* Cells of one recipe mostly share one. */
	size_t count;
};

static struct source *find_source(const struct run *run, const struct cell *cell)
{
	auto_free char *dir = path_absolute(cell->source);
	array_each (source, run)
		if (same(source->dir, dir))
			return source;
	return NULL;
}

static json_t *read_record(const char *folder, const char *name)
{
	struct error ignored = ERROR_INIT;
	auto_free char *path = path_join(folder, name);
	return json_read(path, &ignored);
}

/* Returns 1 if the folder holds what a build would give now. */
static int is_up_to_date(struct run *run, const struct box *box, const char *folder,
			 struct error *err)
{
	auto_json json_t *record = read_record(folder, RUN_FILE);
	auto_json json_t *old = read_record(folder, MANIFEST_FILE);
	if (!old || !same(json_get_text(record, "result"), "passed") ||
	    (run->options->test && same(json_get_text(record, "test"), "not run")))
		return 0;
	auto_json json_t *now = manifest_start(box);
	json_object_update_missing(now, old);
	if (!json_equal(now, old))
		return 0;

	struct source *source = find_source(run, box->cell);
	if (source_hash(source, err) < 0)
		return -1;
	auto_json json_t *digest = manifest_source(source->files);
	struct error ignored = ERROR_INIT;
	auto_free char *out = path_join(folder, OUTPUTS_DIR);
	auto_json json_t *outputs = json_equal(digest, json_object_get(old, "source"))
					    ? outputs_describe(out, &ignored)
					    : NULL;
	return json_equal(outputs, json_object_get(old, "outputs"));
}

static int consider(struct run *run, struct result *result, const struct lock *lock,
		    struct error *err)
{
	const struct cell *cell = result->cell;
	struct box box;
	if (!box_init(&box, cell, lock))
		bug("%s is not locked", cell->name);
	if (outdir_claim(&run->outdir, cell->name, err) < 0 ||
	    (!find_source(run, cell) &&
	     source_list(array_push(run), cell->source, run->store->settings, err) < 0))
		return -1;
	auto_free char *folder = path_join(run->outdir.path, cell->name);
	int current = run->options->force ? 0 : is_up_to_date(run, &box, folder, err);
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
	auto_json json_t *old = read_record(folder, MANIFEST_FILE);
	const char *project =
		json_get_text(json_object_get(json_object_get(old, "recipe"), "project"), "name");
	if (!old || same(project, cell->project))
		return false;
	console_line("  note       the outputs of %s moved to %s/" PREVIOUS_DIR
		     "; --out keeps recipes apart",
		     project, folder);
	return true;
}

static int build_cell(const struct task *task, struct error *err)
{
	const struct run *run = task->context;
	const struct cell *cell = task->box.cell;
	auto_free char *staged = outdir_stage(&run->outdir, err);
	auto_free char *cache = steps_cache_dir(cell, run->store);
	if (!staged)
		return -1;
	const struct attempt attempt = {
		.box = &task->box,
		.store = run->store,
		.source = find_source(run, cell),
		.takes_source = run->schedule.count == 1,
		.work = &run->work,
		.folder = staged,
		.cache = cache,
		.jobs = task->jobs,
		.test = run->options->test,
		.verbose = run->options->verbose,
		.quiet = !run->schedule.alone,
	};
	struct error failure = ERROR_INIT;
	bool failed = steps_run(&attempt, &failure) < 0;
	if ((!failed || failure.status == EXIT_FAILED) &&
	    outdir_publish(&run->outdir, staged, cell->name,
			   failed || holds_other_project(run, cell), err) < 0)
		return -1;
	*err = failure;
	return failed ? -1 : 0;
}

int run_open_work(struct scratch *work, struct store *store, struct error *err)
{
	if (store_begin(store, err) < 0)
		return -1;
	if (scratch_open(work, store->settings->work, NULL, err) < 0)
		return err->errnum == ENOSPC
			       ? -1
			       : fail_hint(err, "Set CUDABOX_WORK to a folder that you may write.");
	return 0;
}

int run_check_ready(const struct box *const *boxes, size_t count, const struct store *store,
		    const struct scratch *work, struct error *err)
{
	auto_clear(pins) struct pins missing = PINS_INIT;
	for (size_t i = 0; i < count; i++)
		prepare_list_missing(boxes[i], store, &missing);
	if (!missing.count)
		return 0;
	return store->settings->offline ? fetch_refuse_missing(&missing, err)
					: sandbox_probe(work->path, err);
}

static int build_all(struct run *run, struct error *err)
{
	auto_free const struct box **boxes = xmalloc(run->schedule.count * sizeof(void *));
	for (size_t i = 0; i < run->schedule.count; i++)
		boxes[i] = &run->schedule.items[i].box;
	if (run_open_work(&run->work, run->store, err) < 0 ||
	    run_check_ready(boxes, run->schedule.count, run->store, &run->work, err) < 0)
		return -1;
	array_each (task, &run->schedule) {
		struct source *source = find_source(run, task->box.cell);
		auto_free char *copy =
			source->frozen ? NULL : scratch_make_dir(&run->work, "source", err);
		if (!source->frozen && (!copy || source_freeze(source, copy, err) < 0))
			return -1;
	}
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
			result->folder = path_join(run->outdir.path, result->cell->name);
	results->seconds = clock_now() - started;
	return reports_write(results, run->outdir.path, err);
}

int run_cells(struct results *results, const struct lock *lock, struct store *store,
	      const struct run_options *options, struct error *err)
{
	struct run run = {
		.store = store,
		.options = options,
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
