/*
 * The failure of a CUDA recipe whose build does not use CUDA, with the cure that the build system's
 * own answers give. With `run --fix` it is found before a compile is waited for.
 */
#pragma once

#include "step/step_runner.h"

/* For outputs that the audit has found to be a CPU build. Always fails. */
int cpu_build_refuse(const struct attempt *attempt, struct error *err);

/*
 * These two are for `run --fix`. They fail if the build is sure to be a CPU build, and has a main
 * switch that the recipe can set.
 */

/* Runs the configure step, and then looks at what it has configured. */
int cpu_build_configure(struct step_runner *runner, const struct step_call *call,
			struct error *err);
/* Asks a wheel's backend. Unless `may_change_tree`, it does so in a copy of the tree. */
int cpu_build_check_wheel(const struct attempt *attempt, const char *out, bool may_change_tree,
			  struct error *err);
/* Fails for a CUDA recipe whose build has made nothing at all, with the switch that may be off. */
int cpu_build_refuse_empty(const struct attempt *attempt, struct error *err);
