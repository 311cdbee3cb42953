/* What a command of a host compiler is given to work on. */
#pragma once

#include "shim.h"

struct inputs {
	bool has_c, has_cxx, has_other_source, has_objects;
	/* nvcc has preprocessed it, so that a header would be included a second time. */
	bool is_from_nvcc;
	const char *first_source; /* NULL if there is none. */
};

struct inputs inputs_of(const struct command *command, bool is_cxx_driver);
