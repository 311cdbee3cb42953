#include "run/uses.h"

#include "cell/build.h"
#include "inspect/log.h"
#include "project/provision.h"
#include "project/used_builds.h"
#include "project/used_cells.h"
#include "record/folder.h"
#include "record/manifest.h"
#include "run/schedule.h"
#include "run/slurm.h"
#include "share/cells.h"
#include "share/objects.h"
#include "util/console.h"
#include "util/file.h"
#include "util/tree.h"

enum { LOG_LINES = 12, LOG_BYTES = 1200 };

/* One build, which all the used cells with its key share. */
struct wanted {
	struct used_build build;
	const struct cell *cell; /* The first of those cells. */
	const struct source *source;
	bool must_renew;
	bool has_ended;
	struct cell label; /* A copy of `cell`, under the name that messages give the build. */
	struct result result;
};

struct listed_source {
	char *recipe;
	const struct cell *cell;
	struct source source;
};

struct builder {
	struct project *project;
	struct store *store;
	const struct uses_options *options;
	struct scratch work;
	char *notes; /* For the stamps of sources, which must not lie in their own folders. */
	struct {
		struct wanted **items;
		size_t count;
	} wanted;
	struct {
		struct listed_source **items;
		size_t count;
	} sources;
};

static void builder_clear(struct builder *builder)
{
	array_each (wanted, &builder->wanted) {
		used_build_clear(&(*wanted)->build);
		cleanup_free(&(*wanted)->label.name);
		cleanup_free(wanted);
	}
	cleanup_free(&builder->wanted.items);
	array_each (listed, &builder->sources) {
		cleanup_free(&(*listed)->recipe);
		source_clear(&(*listed)->source);
		cleanup_free(listed);
	}
	cleanup_free(&builder->sources.items);
	cleanup_free(&builder->notes);
	scratch_clear(&builder->work);
}

static struct box box_of(const struct builder *builder, const struct cell *cell)
{
	struct box box;
	if (!box_init(&box, cell, &builder->project->lock, builder->store->settings))
		bug("[use %s] is not locked", cell->use_name);
	return box;
}

/* A source is read once in a run, so that all cells get the same one. */
static struct source *hash_source(struct builder *builder, const struct cell *cell,
				  struct error *err)
{
	array_each (known, &builder->sources) {
		struct listed_source *listed = *known;
		if (same(listed->recipe, cell->recipe) &&
		    same(listed->cell->source, cell->source) && listed->cell->git == cell->git &&
		    listed->source.digest)
			return &listed->source;
	}
	struct listed_source *listed = xmalloc(sizeof(*listed));
	*array_push(&builder->sources) = listed;
	listed->recipe = xstrdup(cell->recipe);
	listed->cell = cell;
	if (source_list_cell(&listed->source, cell, builder->store->settings, err) < 0)
		return NULL;
	listed->source.notes = builder->notes;
	return source_hash(&listed->source, err) < 0 ? NULL : &listed->source;
}

static int freeze_source(struct builder *builder, struct source *source, struct error *err)
{
	if (!builder->work.path && provision_work(&builder->work, builder->store, err) < 0)
		return -1;
	auto_free char *dir = scratch_make_dir(&builder->work, "source", err);
	auto_free char *copy = dir ? path_join(dir, "frozen") : NULL;
	return copy ? source_freeze(source, copy, err) : -1;
}

static struct wanted *find_wanted(const struct builder *builder, const struct sha256 *key)
{
	array_each (wanted, &builder->wanted)
		if (same((*wanted)->build.key.hex, key->hex))
			return *wanted;
	return NULL;
}

/* The build for a used cell whose own uses are built. If it has not ended, it must be made. */
static struct wanted *want(struct builder *builder, const struct cell *cell, struct error *err)
{
	const struct box box = box_of(builder, cell);
	struct source *source = hash_source(builder, cell, err);
	if (!source)
		return NULL;
	auto_clear(used_build) struct used_build build = {.key = used_build_key(&box, source)};
	struct wanted *wanted = find_wanted(builder, &build.key);
	if (wanted)
		return wanted;
	bool must_renew = builder->options->renews && !cell_is_hermetic(cell);
	bool is_there = used_build_recall(&build, &box, builder->store) && !must_renew;
	/* A file may be saved before it is copied, so the key is taken again from the copy. */
	if (!is_there && !source->frozen)
		return freeze_source(builder, source, err) < 0 ? NULL : want(builder, cell, err);

	wanted = xmalloc(sizeof(*wanted));
	*array_push(&builder->wanted) = wanted;
	*wanted = (struct wanted){.build = build,
				  .cell = cell,
				  .source = source,
				  .must_renew = must_renew,
				  .has_ended = is_there,
				  .label = *cell,
				  .result = {.cell = &wanted->label}};
	build.manifest = NULL;
	wanted->label.name = xasprintf("[use %s] %s", cell->use_name, cell->name);
	if (is_there)
		console_line("  use        %s for %s is up to date", cell->use_name, cell->name);
	return wanted;
}

static void give_to(struct cell *cell, const char *name, const struct used_build *build)
{
	struct use *use = uses_find(&cell->uses, name);
	if (use) {
		use->key = build->key;
		use->outputs = build->outputs;
	}
}

static void give_build(struct cell *user, const struct cell *used, const struct used_build *build)
{
	give_to(user, used->use_name, build);
	array_each (other, &user->used)
		give_to(*other, used->use_name, build);
	struct use *use = uses_find(&user->uses, used->use_name);
	use->record = manifest_describe_used(user, use, build->manifest);
}

static bool has_its_uses(const struct cell *cell)
{
	array_each (use, &cell->uses)
		if (use->kind == USE_RECIPE && !*use->outputs.hex)
			return false;
	return true;
}

/* Gives the cell the builds that there are, and wants those that can be made now. */
static int advance(struct builder *builder, struct cell *user, struct error *err)
{
	array_each (item, &user->used) {
		const struct cell *used = *item;
		bool is_built = *uses_find(&user->uses, used->use_name)->outputs.hex;
		if (is_built || !has_its_uses(used))
			continue;
		const struct wanted *wanted = want(builder, used, err);
		if (!wanted)
			return used_cells_blame(used, err);
		if (wanted->has_ended && wanted->result.problem.status) {
			*err = wanted->result.problem;
			return used_cells_blame(used, err);
		}
		if (wanted->has_ended)
			give_build(user, used, &wanted->build);
	}
	return 0;
}

static int explain_failure(const struct task *task, const char *log, struct error *err)
{
	const struct cell *cell = task->box.cell;
	fail_wrap(err, "%s", cell->recipe);
	if (error_advice(err))
		fail_advise(err,
			    "That is about %s, which --fix leaves alone. Only its CUDA, archs,\n"
			    "compiler, glibc, cpu, C++ runtime and Python are set in %s.",
			    cell->recipe, cell->user->recipe);
	if (!log)
		return -1;
	auto_free char *tail = log_tail(log, LOG_LINES, LOG_BYTES);
	return fail_advise(err, "Its log is %s, and ends:\n%s", log, tail);
}

/* A slurm_finish. */
static int finish_task(const struct task *task, int outcome, struct error *err)
{
	const struct wanted *wanted = task->context;
	const struct attempt *attempt = &task->attempt;
	struct error ignored = ERROR_INIT;
	tree_remove(attempt->work, &ignored);
	auto_free char *log =
		used_build_keep_log(&wanted->build.key, attempt->folder, attempt->store);
	if (outcome == 0)
		return used_build_keep(&wanted->build.key, attempt->folder, attempt->store, err);
	return err->status == EXIT_FAILED ? explain_failure(task, log, err) : -1;
}

static int build_task(const struct task *task, struct error *err)
{
	const struct wanted *wanted = task->context;
	const struct store *store = task->attempt.store;
	auto_close int turn = used_build_take_turn(&wanted->build.key, wanted->cell, store, err);
	if (turn < 0)
		return -1;
	auto_clear(used_build) struct used_build others = {.key = wanted->build.key};
	if (!wanted->must_renew && used_build_recall(&others, &task->box, store))
		return 0;
	return finish_task(task, build_from_source(&task->attempt, err), err);
}

static int start_attempt(struct builder *builder, struct task *task, bool alone, struct error *err)
{
	const struct wanted *wanted = task->context;
	task->attempt = (struct attempt){
		.box = &task->box,
		.store = builder->store,
		.source = wanted->source,
		.work = scratch_make_dir(&builder->work, "cell", err),
		.folder = scratch_make_dir(&builder->work, "built", err),
		.cache = attempt_cache_dir(wanted->cell, builder->store),
		.jobs = builder->options->jobs,
		.verbose = builder->options->verbose,
		.quiet = !alone,
	};
	console_line("  use        building %s for %s, from %s", wanted->cell->use_name,
		     wanted->cell->name, wanted->cell->recipe);
	if (!builder->options->force)
		objects_fetch(&task->attempt);
	return task->attempt.work && task->attempt.folder ? 0 : -1;
}

/* Gives each wanted build a task, unless it is clear already that it cannot be made. */
static int plan_tasks(struct builder *builder, struct schedule *schedule, struct error *err)
{
	array_each (item, &builder->wanted) {
		struct wanted *wanted = *item;
		if (wanted->has_ended)
			continue;
		wanted->has_ended = true;
		const struct box box = box_of(builder, wanted->cell), *boxes = &box;
		if (!builder->options->force &&
		    cells_fetch_used(&wanted->build, &box, wanted->source, builder->store))
			continue;
		if (provision_check(&boxes, 1, builder->store, &wanted->result.problem) < 0)
			continue;
		*array_push(schedule) = (struct task){
			.result = &wanted->result, .box = box, .needed = box, .context = wanted};
	}
	schedule->alone = schedule->count == 1;
	array_each (task, schedule)
		if (start_attempt(builder, task, schedule->alone, err) < 0)
			return -1;
	return 0;
}

static int run_tasks(struct builder *builder, struct schedule *schedule, struct error *err)
{
	auto_free char *dir = scratch_make_dir(&builder->work, "jobs", err);
	if (!dir)
		return -1;
	if (builder->options->on_slurm)
		return slurm_run(schedule, dir, false, finish_task, err);
	array_each (task, schedule)
		task->attempt.run_dir = dir;
	int result = schedule_run(schedule, err);
	array_each (task, schedule)
		task->attempt.run_dir = NULL;
	return result;
}

static int build_wanted(struct builder *builder, struct error *err)
{
	auto_clear(schedule) struct schedule schedule = {
		.store = builder->store, .build = build_task, .jobs = builder->options->jobs};
	if (plan_tasks(builder, &schedule, err) < 0 ||
	    (schedule.count && run_tasks(builder, &schedule, err) < 0))
		return -1;
	array_each (task, &schedule) {
		struct wanted *wanted = task->context;
		struct error *problem = &wanted->result.problem;
		if (problem->status)
			continue;
		if (objects_list_is_kept(&task->attempt))
			cells_send(&task->attempt, task->attempt.folder);
		if (!used_build_recall(&wanted->build, &task->box, builder->store))
			fail(problem, "its build is gone from the store; run again");
		else if (schedule.alone)
			console_line("  use        %s is built", wanted->cell->use_name);
	}
	return 0;
}

static bool is_any_due(const struct builder *builder)
{
	array_each (wanted, &builder->wanted)
		if (!(*wanted)->has_ended)
			return true;
	return false;
}

static int advance_all(struct builder *builder, struct error *err)
{
	struct project *project = builder->project;
	for (size_t i = 0; i < project->selection.count; i++) {
		struct error failure = ERROR_INIT;
		if (project->failures[i].status || !project->selection.items[i]->used.count)
			continue;
		/* What the store has must be claimed, which takes a scratch folder. */
		if (store_begin(builder->store, err) < 0)
			return -1;
		if (advance(builder, project_cell_to_change(project, i), &failure) == 0)
			continue;
		if (failure.kind == ERROR_INTERRUPTED) {
			*err = failure;
			return -1;
		}
		project->failures[i] = failure;
	}
	return 0;
}

int uses_build(struct project *project, struct store *store, const struct uses_options *options,
	       struct error *err)
{
	auto_clear(builder) struct builder builder = {
		.project = project,
		.store = store,
		.options = options,
		.work = SCRATCH_INIT,
		.notes = path_join(store->settings->store, STORE_CACHES),
	};
	for (;;) {
		if (advance_all(&builder, err) < 0)
			return -1;
		if (!is_any_due(&builder))
			return 0;
		if (build_wanted(&builder, err) < 0)
			return -1;
	}
}
