#include "cell/environment.h"
#include "cli/last_cell.h"
#include "cli/project_options.h"
#include "cli/summary.h"
#include "init/create.h"
#include "init/fixing.h"
#include "project/recipe_search.h"
#include "record/report.h"
#include "run/project.h"
#include "run/wheelhouse.h"
#include "util/file.h"
#include "util/machine.h"

static int check_options(const struct invocation *invocation, const struct project *project,
			 struct error *err)
{
	if (!same(given_value(invocation, OPTION_ON, "slurm"), "slurm"))
		return fail_usage(err, "--on takes only 'slurm'");
	if (given(invocation, OPTION_WHEELHOUSE) && !project_has_wheels(project))
		return fail_usage(err, "--wheelhouse needs a recipe with [wheel]");
	return 0;
}

static struct run_options given_run_options(const struct invocation *invocation, const char *out)
{
	bool on_slurm = given(invocation, OPTION_ON);
	int default_jobs = on_slurm ? 0 : machine_jobs(machine_measure());
	return (struct run_options){
		.out = out,
		.jobs = given_jobs(invocation, default_jobs),
		.on_slurm = on_slurm,
		.force = given(invocation, OPTION_FORCE),
		.fail_fast = given(invocation, OPTION_FAIL_FAST),
		.test = !given(invocation, OPTION_NO_TEST),
		.verbose = given(invocation, OPTION_VERBOSE),
	};
}

/* The command that enters the tree of the first cell that failed, or NULL. */
static char *shell_command(const struct project *project, const struct results *results)
{
	array_each (result, results) {
		if (result->verdict != VERDICT_FAILED)
			continue;
		struct strbuf command = STRBUF_INIT;
		auto_free char *recipe = recipe_search_operand(project->recipe.path);
		strbuf_addf(&command, "cudabox shell --failed%s", recipe);
		if (project->matrix.count > 1)
			strbuf_addf(&command, " --only %s", result->cell->name);
		return strbuf_take(&command);
	}
	return NULL;
}

/* Fails if the only cell could not be tried, which leaves its error for main() to print. */
static int print_summary(const struct project *project, const struct results *results,
			 const struct run_project_options *options, const struct exec_hints *hints,
			 struct error *err)
{
	/* With several cells too, main() looks at the error, to add the cure for a full disk. */
	array_each (result, results)
		if (result->verdict == VERDICT_ERROR)
			*err = result->problem;
	auto_free char *command = options->tests_only ? NULL : shell_command(project, results);
	if (results->count > 1)
		summary_of_matrix(results, options->run.out, command, hints);
	else if (results->items[0].verdict != VERDICT_ERROR)
		summary_of_cell(results, options->run.verbose, command, hints);
	else
		return -1;
	return 0;
}

/* `fixing` is NULL without --fix. */
static int report(const struct invocation *invocation, const struct project *project,
		  const struct results *results, const struct run_project_options *options,
		  const struct fixing *fixing, struct error *err)
{
	array_each (result, results)
		if (result->folder)
			environment_follow(result->folder, invocation->store->settings);
	if (!options->tests_only && results->items[0].folder)
		last_cell_remember(project, invocation);
	report_annotate(results);
	auto_clear(exec_hints) struct exec_hints hints = {0};
	exec_hints_find(&hints, invocation, results);
	if (given(invocation, OPTION_JSON)) {
		auto_json json_t *json = results_to_json(results);
		exec_hints_add_to_json(&hints, json);
		if (fixing)
			json_object_set_new(json, "fix", fixing_to_json(fixing));
		json_print(json);
	}
	if (fixing)
		summary_of_fixes(fixing);
	if (print_summary(project, results, options, &hints, err) < 0)
		return -1;
	if (!fixing && !options->tests_only)
		summary_offer_to_fix(project, results);
	const char *wheelhouse = given_value(invocation, OPTION_WHEELHOUSE, NULL);
	if (wheelhouse && wheelhouse_fill(results, wheelhouse, err) < 0)
		return -1;
	return (int)results_status(results);
}

/* For --fix: writes a recipe where the operand names a folder, or a recipe.ini, that has none. */
static int draft_if_missing(const struct invocation *invocation, bool *is_draft, struct error *err)
{
	const char *operand = invocation->operands.count ? invocation->operands.items[0] : ".";
	auto_free char *path =
		path_is_dir(operand) ? path_join(operand, "recipe.ini") : xstrdup(operand);
	*is_draft = !path_exists(path) && same(path_name(path), "recipe.ini");
	if (!*is_draft)
		return 0;
	auto_free char *dir = path_dir(path);
	auto_clear(created) struct created created = {0};
	if (create_recipe(&created, dir, invocation->store, err) < 0)
		return -1;
	if (created.has_prefetch && !given(invocation, OPTION_YES))
		return fail_usage(
			err,
			"this recipe's 'prefetch' lets %s download what the project names.\n"
			"If you agree, run the same command again.",
			created.title);
	return 0;
}

static int run_fixing(const struct invocation *invocation,
		      const struct run_project_options *running, bool is_draft, struct error *err)
{
	const struct fixing_options options = {
		.loading = given_project_options(invocation),
		.running = *running,
		.is_draft = is_draft,
		.agrees = given(invocation, OPTION_YES),
		.show_round = summary_of_round,
	};
	auto_clear(fixing) struct fixing fixing = {0};
	if (fixing_run(&fixing, invocation->store, &options, err) < 0)
		return -1;
	return report(invocation, &fixing.project, &fixing.results, running, &fixing, err);
}

static int run_or_test(const struct invocation *invocation, bool tests_only, struct error *err)
{
	const struct project_options loading = given_project_options(invocation);
	bool fixes = given(invocation, OPTION_FIX), is_draft = false;
	if (given(invocation, OPTION_YES) && !fixes)
		return fail_usage(err, "--yes is for --fix");
	if (fixes && given(invocation, OPTION_LOCKED))
		return fail_usage(err,
				  "--fix changes the recipe and its lock, which --locked forbids");
	if (fixes && draft_if_missing(invocation, &is_draft, err) < 0)
		return -1;
	auto_free char *out = xstrdup(given_value(invocation, OPTION_OUT, NULL));
	if (!out)
		out = run_project_default_out(loading.recipe, err);
	if (!out)
		return -1;
	/* This comes first, so that not even a wrong recipe leaves the last run's reports. */
	reports_remove(out);
	auto_clear(project) struct project project = {0};
	if (project_load(&project, &loading, err) < 0 ||
	    check_options(invocation, &project, err) < 0)
		return -1;

	struct run_project_options options = {
		.locking = given_locking_options(invocation),
		.run = given_run_options(invocation, out),
		.tests_only = tests_only,
	};
	options.locking.save = !tests_only;
	if (fixes)
		return run_fixing(invocation, &options, is_draft, err);
	auto_clear(results) struct results results = {0};
	if (run_project(&results, &project, invocation->store, &options, err) < 0) {
		bool can_fix =
			!tests_only && fixing_could_help(&project, project.selection.items[0], err);
		auto_free char *command = fixing_command(&project);
		return can_fix ? fail_advise(err, "'%s' can apply the cure.", command) : -1;
	}
	return report(invocation, &project, &results, &options, NULL, err);
}

static int run(const struct invocation *invocation, struct error *err)
{
	return run_or_test(invocation, false, err);
}

static int test(const struct invocation *invocation, struct error *err)
{
	return run_or_test(invocation, true, err);
}

const struct command command_run = {
	.name = "run",
	.operands = "[RECIPE]",
	.summary = "Lock, fetch, build, audit, test and record every cell of a recipe",
	.details =
		"RECIPE is the nearest recipe.ini, here or above, unless named. What a cell "
		"leaves\n"
		"in /out goes to cudabox-out/CELL/out beside it, with manifest.json and "
		"build.log.\n"
		"A cell is skipped if nothing has changed since it passed; if only [test] has,\n"
		"only the test runs. With --fix and no recipe, it starts as 'cudabox init' does.",
	.options = TAKES(ONLY) | TAKES(OUT) | TAKES(JOBS) | TAKES(SET) | TAKES(ISOLATION) |
		   TAKES(ALLOW) | TAKES(ON) | TAKES(WHEELHOUSE) | TAKES(FIX) | TAKES(YES) |
		   TAKES(FORCE) | TAKES(LOCKED) | TAKES(OFFLINE) | TAKES(FAIL_FAST) |
		   TAKES(NO_TEST) | TAKES(VERBOSE) | TAKES(JSON),
	.most = 1,
	.run = run,
};

const struct command command_test = {
	.name = "test",
	.operands = "[RECIPE]",
	.summary = "Run only the test, on outputs that are already built",
	.details =
		"Build on one machine, copy the output folder, and test on another. The test must\n"
		"have 'clean = yes', and then needs no compiler or toolkit.",
	.options = TAKES(ONLY) | TAKES(OUT) | TAKES(JOBS) | TAKES(SET) | TAKES(ISOLATION) |
		   TAKES(ALLOW) | TAKES(LOCKED) | TAKES(OFFLINE) | TAKES(FAIL_FAST) |
		   TAKES(VERBOSE) | TAKES(JSON),
	.most = 1,
	.run = test,
};
