/* What `run` and `build` say of the cells whose outputs need `cudabox exec` on this host. */
#pragma once

#include "cli/command.h"
#include "project/project.h"
#include "record/result.h"

struct exec_hint {
	size_t index; /* Of the result. */
	char *command;
	char *reason;
};

struct exec_hints {
	struct exec_hint *items;
	size_t count;
};

void exec_hints_find(struct exec_hints *hints, const struct invocation *invocation,
		     const struct results *results);
/*
 * The same for the outputs that `build` has left in `folder`. It also makes what `env --dev` has
 * printed follow them.
 */
void exec_hints_after_build(struct exec_hints *hints, const struct invocation *invocation,
			    const struct project *project, const char *folder);
/* As lines of the summary of `build`. */
void exec_hints_show(const struct exec_hints *hints);
/* Gives those cells an "exec" in what results_to_json() has made. */
void exec_hints_add_to_json(const struct exec_hints *hints, json_t *json);
void exec_hints_clear(struct exec_hints *hints);
