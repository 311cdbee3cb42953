#include "build/run.h"
#include "build/outdir.h"
#include "cli/project.h"
#include "cli/summary.h"
#include "util/console.h"
#include "util/file.h"
#include "util/interrupt.h"
#include "util/machine.h"

static void introduce(const struct project *project)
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

static void start_results(struct results *results, const struct project *project)
{
	for (size_t i = 0; i < project->selection.count; i++)
		*array_push(results) = (struct result){
			.cell = project->selection.items[i],
			.verdict = project->failures[i].status ? VERDICT_ERROR : VERDICT_WAITING,
			.problem = project->failures[i],
		};
	struct box box;
	if (!box_init(&box, results->items[0].cell, &project->lock))
		return;
	auto_free char *about = box_describe(&box);
	if (results->count == 1)
		console_line("  using      %s", about);
	project_note_variables(&box);
}

static int run(const struct invocation *invocation, struct error *err)
{
	double started = clock_now();
	auto_clear(project) struct project project = {0};
	if (project_load(&project, invocation, err) < 0)
		return -1;
	introduce(&project);
	if (project_lock(&project, invocation, true, err) < 0)
		return -1;

	auto_free char *beside = path_join(project.recipe.dir, OUTDIR_DEFAULT);
	const struct run_options options = {
		.out = given_value(invocation, OPTION_OUT, beside),
		.jobs = given_jobs(invocation, machine_jobs(machine_measure())),
		.force = given(invocation, OPTION_FORCE),
		.fail_fast = given(invocation, OPTION_FAIL_FAST),
		.test = !given(invocation, OPTION_NO_TEST),
		.verbose = given(invocation, OPTION_VERBOSE),
	};
	auto_clear(results) struct results results = {.matrix = &project.matrix,
						      .seconds = clock_now() - started};
	start_results(&results, &project);
	if (run_cells(&results, &project.lock, invocation->store, &options, err) < 0)
		return -1;

	if (given(invocation, OPTION_JSON)) {
		auto_json json_t *json = results_to_json(&results);
		json_print(json);
	}
	/* main() adds the cure for a full disk. */
	array_each (result, &results)
		if (result->verdict == VERDICT_ERROR)
			*err = result->problem;
	if (results.count > 1)
		summary_of_matrix(&results, options.out);
	else if (results.items[0].verdict != VERDICT_ERROR)
		summary_of_cell(&results, options.verbose);
	else
		return -1;
	return results_status(&results);
}

const struct command command_run = {
	.name = "run",
	.operands = "[RECIPE]",
	.summary = "Lock, fetch, build, test and record every cell of a recipe",
	.details = "RECIPE is ./recipe.ini unless named. What a cell leaves in /out goes to\n"
		   "cudabox-out/CELL/out beside the recipe, with manifest.json and build.log.\n"
		   "A cell is skipped if nothing has changed since it passed.",
	.options = TAKES(ONLY) | TAKES(OUT) | TAKES(JOBS) | TAKES(FORCE) | TAKES(LOCKED) |
		   TAKES(OFFLINE) | TAKES(FAIL_FAST) | TAKES(NO_TEST) | TAKES(VERBOSE) |
		   TAKES(JSON),
	.most = 1,
	.run = run,
};
