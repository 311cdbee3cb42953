/* The box on the live source folder, for work by hand. Setting it up changes nothing there. */
#pragma once

#include "box/box.h"

struct shell_options {
	const struct strvec *program; /* Empty for an interactive bash. */
	const struct strvec *binds;
	int jobs;
};

/* Returns the program's exit status. */
int shell_enter(const struct box *box, struct store *store, const struct shell_options *options,
		struct error *err);
