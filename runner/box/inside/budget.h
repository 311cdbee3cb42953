/* The run's jobs, which the compiles of all its cells share. */
#pragma once

#include "shim.h"

/* Runs the command once, and returns a wait() status. */
typedef int budget_attempt(const struct command *command, void *context);

/*
 * Calls `attempt` when the run has a job for it, and returns its status. `attempt` may be given a
 * copy of the command with more threads, which must not change what the command writes.
 */
int budget_run(const struct command *command, budget_attempt *attempt, void *context);
