/* For a host whose processor cannot run what the build makes. */
#pragma once

#include "step/attempt.h"

/* What to say before the build; NULL if the host can run the recipe's `cpu`. */
char *cpu_cure_warning(const struct cell *cell);
/*
 * Adds to the error of a step, if the host falls short. configure hides what killed its probes, so
 * this does not wait for the log to name an illegal instruction.
 */
void cpu_cure_offer(const struct attempt *attempt, enum step step, struct error *err);
