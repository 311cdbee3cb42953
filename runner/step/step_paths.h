/* The paths in what one step prints, made to open on the host. */
#pragma once

#include "box/plan.h"
#include "inspect/host_paths.h"
#include "step/attempt.h"
#include "step/relative_paths.h"

/* The members point at each other, so it must stay where it is. A zeroed one changes no path. */
struct step_paths {
	const struct attempt *attempt;
	char *build_tree; /* The host's side of /build. */
	struct path_map map;
	struct host_paths host;
	struct relative_paths relative;
	json_t *settled; /* What each relative location has been taken for, the first time. */
	char *last_written, *last_host; /* The last location's path, and what was put for it. */
	bool is_failing; /* An error has been printed, so the tree will most likely be kept. */
};

void step_paths_open(struct step_paths *paths, const struct attempt *attempt, const struct box *box,
		     const struct box_visit *visit, const struct sandbox_plan *plan);
void step_paths_clear(struct step_paths *paths);

/*
 * For the step's output, in whole lines and in order. Where it names a place in a file, that file
 * gets its absolute path on the host; or in the box, if it will not outlast the run.
 */
void step_paths_locate(struct step_paths *paths, struct styled *output);
/* Settles whether the files of the build tree are named where a failed tree is kept. */
void step_paths_end(struct step_paths *paths, bool has_failed);
/* A line that the step has printed, with the places of its message absolute and the host's. */
char *step_paths_repeat(struct step_paths *paths, const char *line);
/* A seen path as the host's, if there is one; printable. */
char *step_paths_host(struct step_paths *paths, const char *seen);
