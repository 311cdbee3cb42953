/* How many threads an nvcc command can use for its archs, and whether it may be given them. */
#pragma once

#include "shim.h"

struct threads {
	int count;     /* How many it can keep busy. 1 for any other program's command. */
	bool is_given; /* The command asks for them itself. If not, --threads may be added. */
};

struct threads threads_of(const struct command *command);
