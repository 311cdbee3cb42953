/*
 * Tells the shim how many compiles may run at once, and which cgroup limits their memory.
 * inside/budget.h says what it does with that.
 */
#pragma once

#include "box/isolation.h"
#include "sandbox/plan.h"

/* Makes the boxes that get `run_dir` share that many jobs. */
int jobs_set_budget(const char *run_dir, int jobs, struct error *err);
void jobs_show(const struct isolation *isolation, const char *run_dir, struct sandbox_plan *plan);
/*
 * A note on the compiles in `work` that ran out of memory and then passed alone, since the last
 * call. NULL if there were none.
 */
char *jobs_take_note(const char *work);
