/*
 * make does not notice that a rule or a flag has changed. So a lasting tree keeps the texts of the
 * Makefiles that it was built by: the source's, those that configure has made, and the files that
 * these take in. CMake's are left out, since it follows its flags by itself.
 */
#pragma once

#include "dev/dev.h"

/* Before the build step: has it make again what other rules have made, and says so. */
int makefiles_follow(struct dev *dev, struct error *err);
/* After it, since the step may itself rewrite a Makefile. */
int makefiles_note(const struct dev *dev, struct error *err);
