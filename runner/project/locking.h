/* Bringing a project's lock in step with its recipe, stage by stage. */
#pragma once

#include "project/project.h"

struct locking_options {
	bool locked;	   /* Fail with ERROR_STALE_LOCK if the lock would have to change. */
	bool upgrade;	   /* Move every pin to the newest that fits. */
	bool runs_nothing; /* Run no code of the project or its packages; leave `unknowns` open. */
	bool save;	   /* Write the lock's file if the lock has changed. */
};

/*
 * Reads the lock and brings it in step; call it once for a loaded project. It changes the loaded
 * cells: each that makes a wheel gets what requirements.h finds, and used cells follow their users.
 *
 * A cell that cannot be locked gets an error in `failures`, and does not stop the others. The call
 * fails if no selected cell could be locked.
 */
int project_lock(struct project *project, struct store *store,
		 const struct locking_options *options, struct error *err);
