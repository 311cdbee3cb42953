#include "cli/last_cell.h"
#include "cli/project_options.h"
#include "run/project.h"
#include "util/machine.h"

static int run(const struct invocation *invocation, struct error *err)
{
	auto_clear(project) struct project project = {0};
	if (last_cell_load(&project, invocation, err) < 0)
		return -1;
	last_cell_remember(&project, invocation);
	const struct locking_options locking = given_locking_options(invocation);
	const struct shell_options options = {
		.out = given_value(invocation, OPTION_OUT, NULL),
		.program = &invocation->program,
		.binds = &invocation->values[OPTION_BIND],
		.gpu = given(invocation, OPTION_GPU),
		.failed = given(invocation, OPTION_FAILED),
		.starts_here = invocation->has_found_recipe,
		.jobs = given_jobs(invocation, machine_jobs(machine_measure())),
	};
	return run_project_shell(&project, invocation->store, &locking, &options, err);
}

const struct command command_shell = {
	.name = "shell",
	.operands = "[RECIPE] [-- COMMAND...]",
	.summary = "Enter a cell's box, on the live source folder",
	.details = "Starts bash, or runs COMMAND and exits as it does. /build/src is the source\n"
		   "folder itself, so what you change there is changed; its .git is read-only.\n"
		   "After 'cudabox build', the rest of /build is that command's tree.",
	.options = TAKES(ONLY) | TAKES(OUT) | TAKES(BIND) | TAKES(GPU) | TAKES(FAILED) |
		   TAKES(SET) | TAKES(ALLOW) | TAKES(ISOLATION) | TAKES(JOBS) | TAKES(LOCKED) |
		   TAKES(OFFLINE),
	.most = 1,
	.runs_program = true,
	.run = run,
};
