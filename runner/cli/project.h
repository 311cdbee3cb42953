/* What the commands that take a recipe share: its cells, the chosen ones, and their lock. */
#pragma once

#include "box/box.h"
#include "cli/command.h"
#include "lock/update.h"

struct project {
	struct recipe recipe;
	struct matrix matrix;
	struct selection selection;
	struct lock lock;
	struct error *failures; /* For each selected cell, why it could not be locked. */
	bool lock_changed;
	/* Set before project_lock(), so that no code of the project runs; --check does it too. */
	bool runs_nothing;
	struct lock_unknowns *unknowns; /* For each selected cell, what that left open. */
};

/* Reads the recipe that the first operand names, and applies --only and --set. */
int project_load_file(struct project *project, const char *path,
		      const struct invocation *invocation, struct error *err);
int project_load(struct project *project, const struct invocation *invocation, struct error *err);
/*
 * Reads the lock and brings it in step, as --locked, --check and --upgrade say; on disk too if
 * `save`. It fails if no selected cell could be locked.
 */
int project_lock(struct project *project, const struct invocation *invocation, bool save,
		 struct error *err);
/* Pushes a phrase for each thing that is not known of a selected cell until `cudabox lock`. */
void project_list_unknowns(const struct project *project, size_t index, struct strvec *unknowns);
/* Says which variables [env] refers to in vain. */
void project_note_variables(const struct box *box);
void project_clear(struct project *project);
