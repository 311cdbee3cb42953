/* Which processors the outputs run on, going by what the compiles of the build and its uses asked
 * for. */
#pragma once

#include "step/step_runner.h"

/*
 * Records it in the manifest, which must have the audit of `out` already. Notes what the recipe's
 * `cpu` does not lead one to expect.
 */
int processor_record(struct step_runner *runner, const char *out, json_t *manifest,
		     struct error *err);
