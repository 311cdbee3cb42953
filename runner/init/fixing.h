/*
 * `run --fix`: running a project, applying the fix for each failure to its recipe, and running
 * again. A fix that does not help is taken back, and no cell gets one twice.
 */
#pragma once

#include "init/consent.h"
#include "init/fix_history.h"
#include "run/project.h"

enum { FIXING_ROUNDS_MAX = 40 };

struct fixing_options {
	struct project_options loading;
	struct run_project_options running;
	bool is_draft; /* As for permission_objection(). */
	bool agrees;   /* To every URL that a fix would fetch, as with --yes. */
	/* Shows a round's results, if another round follows. */
	void (*show_round)(const struct results *results);
	/* The caller's own objection to a fix, as permission.h words one. May be NULL. */
	const char *(*objection)(const struct cell *before, const struct cell *after,
				 const void *context);
	const void *context;
};

struct cell_progress;

/* A zeroed one is ready for fixing_run(). */
struct fixing {
	/* The last round's project and results, which are the outcome. */
	struct project project;
	struct results results;
	int rounds;

	struct fix_history history;
	struct cell_progress *cells; /* For each place in the matrix. */
	struct consent consent;
};

/* A cell that still fails is a result, not an error; as for run_project(). */
int fixing_run(struct fixing *fixing, struct store *store, const struct fixing_options *options,
	       struct error *err);
/* {"rounds", "applied": [{"edits", "cells"}]} */
json_t *fixing_to_json(const struct fixing *fixing);
void fixing_clear(struct fixing *fixing);

/* Whether `run --fix` could apply one of the failure's fixes to that cell of the project. */
bool fixing_could_help(const struct project *project, const struct cell *cell,
		       const struct error *failure);
/* "cudabox run --fix", with the recipe if that must be named. */
char *fixing_command(const struct project *project);
