#include "cli/exec_hints.h"

#include "cell/exec_need.h"
#include "cell/output_dirs.h"
#include "cli/built_cell.h"
#include "record/folder.h"

static char *command_for(const struct invocation *invocation, const struct results *results,
			 const struct result *result)
{
	auto_json json_t *manifest = record_read(result->folder, MANIFEST_FILE);
	auto_free char *program = output_dirs_first_program(manifest);
	auto_free char *quoted = text_quoted(program ? program : "COMMAND");
	auto_free char *options = built_cell_options(invocation, results->matrix, result->cell);
	auto_free char *command = xasprintf("cudabox exec%s -- %s", options, quoted);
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
				.command = command_for(invocation, results, result),
				.reason = reason,
			};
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
