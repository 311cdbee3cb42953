/* Audits a cell's outputs, and checks them against its recipe. */
#pragma once

#include "step/step_runner.h"

/*
 * Audits the outputs in `out` and what they load, as the manifest's "audit", "loads" and
 * "box_paths". `box_rpaths` is as relocate_outputs() has filled it.
 */
int checks_audit(const struct attempt *attempt, const char *out, const json_t *box_rpaths,
		 json_t *manifest, struct error *err);
/*
 * For the outputs in the attempt's folder. Fails, with EXIT_FAILED, if they cannot run where the
 * recipe says, or are a CPU build of a CUDA recipe. Lesser findings become notes.
 */
int checks_run(struct step_runner *runner, const json_t *manifest, struct error *err);
