/* The options of nvcc that bear on what a file means, spelt as gcc or clang would have them. */
#pragma once

#include "util/strvec.h"

/* Options that nvcc would forward to the host compiler are pushed as they are. */
void nvcc_options_respell(const struct strvec *options, struct strvec *as_gcc);
