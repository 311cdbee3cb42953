#include <stdlib.h>
#include <unistd.h>

#include "cell/debug_plan.h"
#include "cell/environment.h"
#include "cli/built_cell.h"
#include "util/inherited.h"
#include "util/interrupt.h"
#include "util/text.h"

/* As a shell has them. */
enum { STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127 };

/* `otherwise` stands for a variable that is unset or empty, and may be NULL. */
static void prepend(const char *name, const struct strvec *dirs, const char *otherwise)
{
	if (!dirs->count)
		return;
	const char *old = getenv(name);
	if (!old || !*old)
		old = otherwise;
	auto_free char *ours = strvec_join(dirs, ":");
	const char *rest = old ? text_after(old, ours) : NULL;
	if (rest && (!*rest || *rest == ':'))
		return;
	auto_free char *value = old ? xasprintf("%s:%s", ours, old) : xstrdup(ours);
	setenv(name, value, 1);
}

static void apply(const struct environment *environment)
{
	prepend("PATH", &environment->path, "/usr/bin:/bin");
	prepend("LD_LIBRARY_PATH", &environment->library_path, NULL);
	strvec_each (variable, &environment->variables) {
		auto_free char *name = xstrndup(variable, strcspn(variable, "="));
		setenv(name, variable + strlen(name) + 1, 1);
	}
}

static int run(const struct invocation *invocation, struct error *err)
{
	char *const *argv = invocation->program.items;
	bool has_operand = invocation->operands.count && !invocation->has_found_recipe;
	if (!invocation->program.count)
		return fail_usage(err, "name the command after '--', as in 'cudabox exec -- %s'",
				  has_operand ? invocation->operands.items[0] : "PROGRAM");
	auto_free char *folder = built_cell_folder(invocation, err);
	auto_clear(environment) struct environment environment = ENVIRONMENT_INIT;
	if (!folder || environment_for_program(&environment, folder, argv[0],
					       invocation->store->settings, err) < 0)
		return -1;
	inherited_restore();
	if (interrupt_check(err) < 0)
		return -1;
	apply(&environment);
	auto_clear(strvec) struct strvec command = STRVEC_INIT;
	strvec_push(&command, argv[0]);
	debug_plan_list_options(environment.hold, argv[0], &command);
	for (size_t i = 1; i < invocation->program.count; i++)
		strvec_push(&command, argv[i]);
	execvp(argv[0], command.items);

	int status = errno == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
	if (errno == ENOENT && !strchr(argv[0], '/'))
		fail(err, "%s: command not found, among the outputs or on PATH", argv[0]);
	else
		fail_errno(err, "cannot run %s", argv[0]);
	err->status = status;
	return -1;
}

const struct command command_exec = {
	.name = "exec",
	.operands = "[RECIPE] -- COMMAND...",
	.summary = "Run a command on this host, with a cell's outputs and their libraries",
	.details =
		"The outputs go first on PATH, and the pinned libraries that they need first on\n"
		"LD_LIBRARY_PATH. COMMAND takes cudabox's place, in the current folder. Nothing "
		"is\n"
		"built. RECIPE may also be a cell's folder.\n\n"
		"gdb finds the sources and the recipe's headers. compute-sanitizer and cuda-gdb\n"
		"are on PATH if the recipe's libraries has them.",
	.options = TAKES(ONLY) | TAKES(OUT) | TAKES(DEV) | TAKES(OFFLINE),
	.most = 1,
	.runs_program = true,
	.run = run,
};
