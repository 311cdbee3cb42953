/* The options that a recipe adds to the end of each command of a host compiler. */
#pragma once

#include "inputs.h"

struct words appended_flags(struct inputs inputs, bool is_cxx_driver);
