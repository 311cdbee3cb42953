/*
 * `cudabox pip install`: building wheels that fit a Python environment, and installing them there.
 * The environment changes only once every wheel has been built and imported, and then wholly or not
 * at all.
 */
#pragma once

#include "init/fixing.h"

struct install_options {
	const struct strvec *operands;
	const char *python, *archs, *cuda;    /* As the user gave them; each may be NULL. */
	const struct strvec *set;	      /* NAME=VALUE for [env]. */
	const struct strvec *config_settings; /* KEY=VALUE for the backend. */
	bool editable, upgrades, agrees, reinstalls, without_dependencies;
	struct run_options run; /* But for its `out`. */

	void (*show_round)(const struct results *results);
	/* Shows how a project's build has ended, unless it could not be tried. */
	void (*show_build)(const struct fixing *fixing, bool verbose);
};

/*
 * Returns {"environment", "projects": [{"name", "recipe", "wheel", "built"}]}, with the
 * "installed", "already" installed and new "dependencies" as lists of "NAME VERSION". What
 * has been "replaced", and the requirements that are newly "unmet", are lists of phrases.
 */
json_t *install_run(struct store *store, const struct install_options *options, struct error *err);
