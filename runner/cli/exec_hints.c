#include "cli/exec_hints.h"

#include "cell/environment.h"
#include "cell/exec_need.h"
#include "cell/output_dirs.h"
#include "cell/runtime_record.h"
#include "cli/built_cell.h"
#include "util/console.h"

static char *command_for(const struct invocation *invocation, const struct matrix *matrix,
			 const struct cell *cell, const char *folder)
{
	struct error ignored = ERROR_INIT;
	auto_json json_t *manifest = runtime_record_read(folder, &ignored);
	auto_free char *program = output_dirs_first_program(manifest);
	auto_free char *quoted = text_quoted(program ? program : "COMMAND");
	auto_free char *options = built_cell_options(invocation, matrix, cell);
	auto_free char *command =
		xasprintf("cudabox exec%s%s -- %s", runtime_record_is_dev(folder) ? " --dev" : "",
			  options, quoted);
	return text_printable(command, strlen(command));
}

void exec_hints_find(struct exec_hints *hints, const struct invocation *invocation,
		     const struct results *results)
{
	array_each (result, results) {
		if (!result_is_good(result) || !result->folder)
			continue;
		char *reason = exec_need_reason(result->folder, invocation->store->settings);
		if (reason)
			*array_push(hints) = (struct exec_hint){
				.index = result - results->items,
				.command = command_for(invocation, results->matrix, result->cell,
						       result->folder),
				.reason = reason,
			};
	}
}

void exec_hints_after_build(struct exec_hints *hints, const struct invocation *invocation,
			    const struct project *project, const char *folder)
{
	if (!runtime_record_is_dev(folder))
		return;
	environment_follow(folder, invocation->store->settings);
	char *reason = exec_need_reason(folder, invocation->store->settings);
	if (reason)
		*array_push(hints) = (struct exec_hint){
			.command = command_for(invocation, &project->matrix,
					       project->selection.items[0], folder),
			.reason = reason,
		};
}

void exec_hints_show(const struct exec_hints *hints)
{
	array_each (hint, hints) {
		console_line("  to run     %s", hint->command);
		console_line(DIM "             since %s" PLAIN, hint->reason);
	}
}

void exec_hints_add_to_json(const struct exec_hints *hints, json_t *json)
{
	array_each (hint, hints)
		json_object_set_new(
			json_array_get(json_object_get(json, "cells"), hint->index), "exec",
			json_pack("{s:s, s:s}", "command", hint->command, "reason", hint->reason));
}

void exec_hints_clear(struct exec_hints *hints)
{
	array_each (hint, hints) {
		cleanup_free(&hint->command);
		cleanup_free(&hint->reason);
	}
	cleanup_free(&hints->items);
	hints->count = 0;
}
