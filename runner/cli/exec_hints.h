/* What a run says of the cells whose outputs need `cudabox exec` on this host. */
#pragma once

#include "cli/command.h"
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
/* Gives those cells an "exec" in what results_to_json() has made. */
void exec_hints_add_to_json(const struct exec_hints *hints, json_t *json);
void exec_hints_clear(struct exec_hints *hints);
