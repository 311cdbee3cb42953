/* Running the recipe's steps in a tree where they may have run before. */
#pragma once

#include "dev/dev.h"

/* Configure, if it must run; build; install; editable.h. Failures are as in cell/build.h. */
int steps_build(struct dev *dev, struct error *err);
bool steps_have_test(const struct dev *dev);
/* Runs the test on the published outputs. `record` is as dev_record_audit() leaves it. */
int steps_test(struct dev *dev, const json_t *record, struct error *err);
/* Does what a kill has left undone at the end of a step. */
int steps_recover(struct dev *dev, struct error *err);
