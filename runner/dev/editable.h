/*
 * The editable install of a [wheel] recipe, in the home of the lasting tree. The project's backend
 * makes its usual wheel, and each file of that which came from the source is installed as a link to
 * /build/src. That is the tree's copy for a test, and the live folder for a shell. The scripts in
 * python/ do this, and this module decides when they must.
 */
#pragma once

#include "dev/dev.h"

/* Whether nothing has changed since editable_settle() but files that the backend does not use. */
bool editable_is_current(const struct dev *dev);
/* The wheel step. `call` is set up for a step of the build. A failure leaves nothing installed. */
int editable_install(struct dev *dev, struct step_call call, struct error *err);
/* Takes the install for that of the tree as it now is. */
int editable_settle(const struct dev *dev, struct error *err);
/* Tells the user what is installed. */
void editable_show(const struct dev *dev);

/* Whether the project has files that pytest would collect. */
bool editable_has_tests(const struct dev *dev);
/* The recipe's test, or else pytest. `record` is as for steps_test(). */
int editable_test(struct dev *dev, const json_t *record, struct error *err);
/* setuptools' compiles are skipped by contents, not times. This has them all done again. */
int editable_forget_compiles(const struct dev *dev, struct error *err);
