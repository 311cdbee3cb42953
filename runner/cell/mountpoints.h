/*
 * Showing the origins and the build trees that lie within the project in a shell on the live source
 * folder.
 *
 * Each is mounted there from the shell's own /build. A mount needs a folder to stand on, so an
 * empty one is made in the live folder where there is none, and goes with the last shell that uses
 * it. No file of the user's is written, and none but a build tree's is hidden.
 */
#pragma once

#include "box/plan.h"

/* The folders on the way to each mount, open and locked, each after the one that holds it. */
struct mountpoints {
	struct held_folder *items;
	size_t count;
};

/* Adds the mounts to the plan, and says which origins cannot have one. */
void mountpoints_add(struct mountpoints *mountpoints, const struct box *box,
		     const struct box_visit *visit, struct sandbox_plan *plan);
/* The same for a folder that was built in the visit's own copy of the source. */
void mountpoints_add_built(struct mountpoints *mountpoints, const struct box_visit *visit,
			   const char *inner, bool covers, struct sandbox_plan *plan);
/* Whether a folder holds nothing but the folders that shells have made. */
bool mountpoints_is_vacant(const char *dir);
/* Removes the folders that were made, unless they hold files or another shell uses them. */
void mountpoints_clear(struct mountpoints *mountpoints);
