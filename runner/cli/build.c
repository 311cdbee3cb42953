#include "cli/built_cell.h"
#include "cli/exec_hints.h"
#include "cli/last_cell.h"
#include "cli/project_options.h"
#include "cli/summary.h"
#include "install/tie.h"
#include "record/folder.h"
#include "run/project.h"
#include "util/console.h"
#include "util/file.h"
#include "util/interrupt.h"
#include "util/machine.h"

enum { OUTPUTS_SHOWN = 3 };

static void print_json(const struct result *result, const struct dev_result *built,
		       const struct exec_hints *hints)
{
	json_t *cell = json_object();
	json_set_text(cell, "name", result->cell->name);
	json_set_text(cell, "result", result_is_good(result) ? "passed" : "failed");
	json_set_text(cell, "folder", built->folder);
	auto_free char *problem = result->problem.status ? result_problem(result, ".") : NULL;
	json_set_text(cell, "error", problem);
	json_set_text(cell, "afresh", built->afresh);
	json_object_set_new(cell, "steps", json_texts(&built->steps));
	json_object_set_new(cell, "outputs", json_texts(&built->outputs));
	json_object_set_new(cell, "test_skipped", json_boolean(built->test_skipped));
	json_object_set_new(cell, "seconds", json_real(result->seconds));
	auto_json json_t *json =
		json_pack("{s:b, s:[o]}", "passed", result_is_good(result), "cells", cell);
	exec_hints_add_to_json(hints, json);
	json_print(json);
}

static void show_outputs(const struct dev_result *built)
{
	const struct strvec *paths = &built->outputs;
	if (paths->count > OUTPUTS_SHOWN)
		console_line("  output     %s/" OUTPUTS_DIR " " DIM "(%zu files)" PLAIN,
			     built->folder, paths->count);
	for (size_t i = 0; paths->count <= OUTPUTS_SHOWN && i < paths->count; i++) {
		auto_free char *name = text_printable(paths->items[i], strlen(paths->items[i]));
		console_line("  %-10s %s/" OUTPUTS_DIR "/%s", i ? "" : "output", built->folder,
			     name);
	}
}

/* `options` are those that lead a command to the cell. */
static void show_failure(const struct result *result, const struct dev_result *built,
			 const char *options)
{
	summary_of_error(result);
	console_line("  log        %s/" LOG_FILE, built->folder);
	if (!built->is_tree_new && result->problem.kind != ERROR_IN_TEST)
		console_line(DIM "  start over cudabox build%s --clean" PLAIN, options);
}

static int report(const struct invocation *invocation, const struct project *project,
		  const struct dev_result *built, const struct error *failure)
{
	struct result result = {.cell = project->selection.items[0],
				.seconds = clock_now() - project->started};
	result_set(&result, failure);
	auto_clear(exec_hints) struct exec_hints hints = {0};
	if (!failure || failure->kind == ERROR_IN_TEST)
		exec_hints_after_build(&hints, invocation, project, built->folder);
	if (given(invocation, OPTION_JSON))
		print_json(&result, built, &hints);
	if (failure) {
		auto_free char *options =
			built_cell_options(invocation, &project->matrix, result.cell);
		show_failure(&result, built, options);
		console_line(RED "failed" PLAIN " in %s", text_duration(result.seconds).text);
		summary_offer_to_fix(project, &(struct results){.items = &result, .count = 1});
		return EXIT_FAILED;
	}
	show_outputs(built);
	exec_hints_show(&hints);
	bool is_tested = strvec_has(&built->steps, step_names[STEP_TEST]);
	const char *remark = built->test_skipped ? " (test skipped)" : "";
	if (is_tested && cell_is_cross(result.cell))
		remark = " (under qemu)";
	console_line(GREEN "%s%s" PLAIN " in %s", is_tested ? "passed" : "built", remark,
		     text_duration(result.seconds).text);
	return EXIT_DONE;
}

static int run(const struct invocation *invocation, struct error *err)
{
	auto_clear(project) struct project project = {0};
	if (last_cell_load(&project, invocation, err) < 0)
		return -1;
	last_cell_remember(&project, invocation);
	auto_free char *out = xstrdup(given_value(invocation, OPTION_OUT, NULL));
	if (!out)
		out = run_project_default_out(project.recipe.path, err);
	if (!out)
		return -1;
	struct locking_options locking = given_locking_options(invocation);
	locking.save = true;
	const struct dev_options options = {
		.out = out,
		.jobs = given_jobs(invocation, machine_jobs(machine_measure())),
		.clean = given(invocation, OPTION_CLEAN),
		.test = given(invocation, OPTION_TEST),
	};
	auto_clear(dev_result) struct dev_result built = {0};
	int outcome =
		run_project_build(&built, &project, invocation->store, &locking, &options, err);
	bool is_built = outcome == 0 || err->kind == ERROR_IN_TEST;
	if (is_built && tie_follow(&project, built.folder, invocation->store, err) < 0)
		return -1;
	if (outcome == 0)
		return report(invocation, &project, &built, NULL);
	if (built.folder && err->status == EXIT_FAILED)
		return report(invocation, &project, &built, err);
	auto_free char *command = fixing_command(&project);
	if (fixing_could_help(&project, project.selection.items[0], err))
		fail_advise(err, "'%s' can apply the cure.", command);
	return -1;
}

const struct command command_build = {
	.name = "build",
	.operands = "[RECIPE]",
	.summary = "Build what has changed, in a build tree that lasts",
	.details =
		"Runs one cell's configure, build and install steps on today's files; configure\n"
		"only when it must. The outputs go to cudabox-out/dev/CELL/out. They get no\n"
		"audit and no manifest: 'cudabox run' makes the build to release.",
	.options = TAKES(ONLY) | TAKES(OUT) | TAKES(JOBS) | TAKES(SET) | TAKES(ISOLATION) |
		   TAKES(ALLOW) | TAKES(TEST) | TAKES(CLEAN) | TAKES(LOCKED) | TAKES(OFFLINE) |
		   TAKES(JSON),
	.most = 1,
	.run = run,
};
