/*
 * The run's jobs, which the compiles of all its cells share. ../jobs.h is the part outside the box.
 *
 *   budget.c   decides when a command starts, with how many threads, and whether it runs again
 *   slots.c    keeps track of which jobs are taken, and of who waits for one
 *   threads.c  says which nvcc commands can use threads
 *   memory.c   reads how much memory is left, and whether the kernel has killed for it
 */
#pragma once

#include "shim.h"

/* Runs the command once, and returns a wait() status. */
typedef int budget_attempt(const struct command *command, void *context);

/*
 * Calls `attempt` when the run has a job for it, and returns its status. `attempt` may be given a
 * copy of the command with more threads, which must not change what the command writes. It is
 * called a second time if the first ran out of memory.
 */
int budget_run(const struct command *command, budget_attempt *attempt, void *context);
