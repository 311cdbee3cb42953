/* Testing a cell's outputs: importing a wheel, and the recipe's test. */
#pragma once

#include "step/step_runner.h"

/* Installs the wheel in a clean box, and imports it. */
int test_import(struct step_runner *runner, const json_t *manifest, struct error *err);
/*
 * Runs the test, if there is one, on the outputs in the attempt's folder. A test that is not clean
 * runs in the tree that the build left. Failures are as in build.h.
 */
int test_run(const struct attempt *attempt, struct error *err);
/* The same with a runner that is open, for a cell that has a test and no manifest.json. */
int test_with_manifest(struct step_runner *runner, const json_t *manifest, struct error *err);
/* The same with any script, for a wheel that is installed in the build's tree already. */
int test_in_tree(struct step_runner *runner, const json_t *manifest, const char *script,
		 struct error *err);
/* The box in which a clean test of these outputs runs. */
struct box test_clean_box(const struct box *box, const json_t *manifest);
