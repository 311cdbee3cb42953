/* What one build leaves word of for the next, in the lasting tree. A zeroed one is a new tree's. */
#pragma once

#include <stdint.h>

#include "recipe/cell.h"

/* A set of steps is a number with these bits. */
#define STEP_BIT(step) (1U << (step))

/* Anything but ACTIVITY_NONE at the start of a build means that the last one was killed. */
enum activity { ACTIVITY_NONE, ACTIVITY_COPYING, ACTIVITY_STEP };

struct dev_state {
	enum activity activity;
	enum step step; /* For ACTIVITY_STEP. */

	/* Times, as in files.h. */
	int64_t step_began;
	int64_t step_ended;
	int64_t passed; /* When a build last passed. */

	bool is_configured;
	char *reconfigure_for; /* The change that has ended `is_configured`, or NULL. */
	/* Since a build last passed: anything has changed; more than the code in a file has. */
	bool is_edited, is_reshaped;
	bool shell_has_built; /* Since the build step last began. */

	unsigned begun;	     /* The steps that have run in this tree, to whatever end. */
	unsigned restoring;  /* Those that must find the source as it was; see altered.h. */
	char *first_failure; /* A digest of how a step has failed at its first run; or NULL. */
	char *install;	     /* The script of that step, as it last ran; or NULL. */
	char *repositories;  /* For git = yes: what the copy's are of. */
};

/* False if the tree has none that can be read. */
bool dev_state_read(struct dev_state *state, const char *tree);
int dev_state_write(const struct dev_state *state, const char *tree, struct error *err);
void dev_state_clear(struct dev_state *state);
