#include "run/project.h"

#include "box/variables.h"
#include "cell/outdated.h"
#include "cell/outdir.h"
#include "dev/shell.h"
#include "project/exposure.h"
#include "record/manifest.h"
#include "run/uses.h"
#include "util/console.h"
#include "util/file.h"
#include "util/interrupt.h"

char *run_project_default_out(const char *recipe, struct error *err)
{
	if (!recipe)
		return outdir_default(".", err);
	auto_free char *dir = path_is_dir(recipe) ? xstrdup(recipe) : path_dir(recipe);
	return outdir_default(dir, err);
}

static void introduce_project(const struct project *project)
{
	const struct cell *cell = project->selection.items[0];
	if (project->selection.count == 1)
		console_line(BOLD "%s" PLAIN "  %s", cell->project, cell->name);
	else
		console_line(BOLD "%s" PLAIN "  %zu cells", cell->project,
			     project->selection.count);
	size_t left_out = project->matrix.left_out.count;
	if (left_out && project->selection.count == project->matrix.count)
		console_line("  left out   %zu cell%s; 'cudabox plan' says why", left_out,
			     text_plural(left_out));
}

static void note_unknown_variables(const struct box *box)
{
	auto_clear(strvec) struct strvec env = STRVEC_INIT;
	auto_clear(strvec) struct strvec unknown = STRVEC_INIT;
	variables_of(box, "1", &env, &unknown);
	strvec_each (name, &unknown)
		console_line("  note       $%s in [env] is empty: the box has no such variable, "
			     "and none of the host's",
			     name);
}

static void note_withheld_credentials(const struct cell *cell)
{
	auto_clear(strvec) struct strvec withheld = STRVEC_INIT;
	cell_list_withheld(cell, &withheld);
	auto_free char *places = strvec_join(&withheld, ", ");
	if (withheld.count)
		console_line("  note       a URL's password or token is taken out of %s:\n"
			     "             it is given only to steps that have a network",
			     places);
}

static void introduce_first_box(const struct project *project, const struct settings *settings)
{
	struct box box;
	if (!box_init(&box, project->selection.items[0], &project->lock, settings))
		return;
	auto_free char *about = box_describe(&box);
	if (project->selection.count == 1)
		console_line("  using      %s", about);
	note_unknown_variables(&box);
	note_withheld_credentials(box.cell);
}

static void start_results(struct results *results, const struct project *project)
{
	results->matrix = &project->matrix;
	results->seconds = clock_now() - project->started;
	for (size_t i = 0; i < project->selection.count; i++)
		*array_push(results) = (struct result){
			.cell = project->selection.items[i],
			.verdict = project->failures[i].status ? VERDICT_ERROR : VERDICT_WAITING,
			.problem = project->failures[i],
		};
}

static bool has_only_lock_failures(const struct project *project)
{
	for (size_t i = 0; i < project->selection.count; i++)
		if (!project->failures[i].status || project->failures[i].kind == ERROR_INTERRUPTED)
			return false;
	return true;
}

/* `common` is what has stopped all cells, or NULL. */
static void mark_outdated(const struct project *project, const char *out,
			  const struct error *common)
{
	for (size_t i = 0; i < project->selection.count; i++)
		outdated_update(out, project->selection.items[i],
				common ? common : &project->failures[i]);
}

/*
 * On a host of its own platform, a cell that was cross-built is tested as the cell that it was. It
 * has been locked as a native one, which gives its clean box a base for this host.
 */
static void take_recorded_builders(struct project *project, const char *out)
{
	array_each (cell, &project->matrix) {
		auto_free char *folder = path_join(out, cell->name);
		auto_json json_t *manifest = record_read(folder, MANIFEST_FILE);
		if (cell_is_cross(cell) || !manifest ||
		    manifest_platform(manifest) != cell->platform)
			continue;
		struct cell_pins pins;
		cell->builder = manifest_builder(manifest);
		if (!lock_pins_of(&project->lock, cell, &pins))
			cell->builder = cell->platform;
	}
}

int run_project(struct results *results, struct project *project, struct store *store,
		const struct run_project_options *options, struct error *err)
{
	introduce_project(project);
	if (project_lock(project, store, &options->locking, err) < 0) {
		mark_outdated(project, options->run.out, err);
		if (!options->keeps_lock_failures || !has_only_lock_failures(project))
			return -1;
		start_results(results, project);
		return 0;
	}
	introduce_first_box(project, store->settings);
	const struct uses_options building = {.jobs = options->run.jobs,
					      .on_slurm = options->run.on_slurm,
					      .verbose = options->run.verbose,
					      .force = options->run.force,
					      .renews = !options->tests_only};
	int outcome = uses_build(project, store, &building, err);
	mark_outdated(project, options->run.out, outcome < 0 ? err : NULL);
	if (outcome < 0)
		return -1;
	start_results(results, project);
	if (options->tests_only) {
		take_recorded_builders(project, options->run.out);
		return run_tests(results, &project->lock, store, &options->run, err);
	}
	return run_cells(results, &project->lock, store, &options->run, err);
}

/* For `build` and `shell`: locks the one selected cell, and builds the recipes that it uses. */
static int ready_one_cell(struct box *box, struct project *project, struct store *store,
			  const struct locking_options *locking,
			  const struct uses_options *building, struct error *err)
{
	const struct cell *cell = project->selection.items[0];
	if (project_lock(project, store, locking, err) < 0 ||
	    uses_build(project, store, building, err) < 0)
		return -1;
	if (project->failures[0].status) {
		*err = project->failures[0];
		return -1;
	}
	box_init(box, cell, &project->lock, store->settings);
	if (!cell->network)
		return 0;
	return store_begin(store, err) < 0 ? -1 : exposure_check(box, store, err);
}

static int check_one_cell(const struct project *project, const char *what, struct error *err)
{
	if (project->selection.count == 1)
		return 0;
	return fail_usage(err,
			  "%s is in one cell, and there are %zu; choose one, as in '--only %s'",
			  what, project->selection.count, project->selection.items[0]->name);
}

int run_project_build(struct dev_result *result, struct project *project, struct store *store,
		      const struct locking_options *locking, const struct dev_options *options,
		      struct error *err)
{
	if (check_one_cell(project, "a build", err) < 0)
		return -1;
	introduce_project(project);
	const struct uses_options building = {.jobs = options->jobs};
	struct box box;
	if (ready_one_cell(&box, project, store, locking, &building, err) < 0)
		return -1;
	introduce_first_box(project, store->settings);
	return dev_build(result, &box, store, options, err);
}

int run_project_shell(struct project *project, struct store *store,
		      const struct locking_options *locking, const struct shell_options *options,
		      struct error *err)
{
	const struct uses_options building = {.jobs = options->jobs};
	struct box box;
	if (check_one_cell(project, "a shell", err) < 0 ||
	    ready_one_cell(&box, project, store, locking, &building, err) < 0)
		return -1;
	/* A shell needs no output folder, so one that cannot be used is passed over. */
	struct error unusable = ERROR_INIT;
	auto_free char *out = xstrdup(options->out);
	if (!out)
		out = run_project_default_out(project->recipe.path, &unusable);
	return dev_shell_enter(&box, store, out, options, err);
}
