/*
 * A cell's folder under dev/ in the output folder, and the lasting tree in it. One build at a time
 * has the folder's *turn*. Shells only hold the tree, which then is put aside and not removed.
 */
#pragma once

#include "util/tree.h"

#define DEV_DIR "dev"	    /* In the output folder. No cell can have this name. */
#define DEV_TREE_DIR "tree" /* In a cell's folder: a work folder, as box/plan.h has it. */

struct dev_folder {
	char *path; /* As the user would write it. */
	char *tree; /* Absolute. */
	char *copy; /* The tree's copy of the source, which a build sees as /build/src. */
	int turn_fd, hold_fd;
};

#define DEV_FOLDER_INIT                      \
	{                                    \
		.turn_fd = -1, .hold_fd = -1 \
	}

/* Only names the folder, which need not be there. */
void dev_folder_init(struct dev_folder *folder, const char *out, const char *cell_name);
void dev_folder_clear(struct dev_folder *folder);

/* Makes the folder if need be, and waits until no other build has it. */
int dev_folder_take_turn(struct dev_folder *folder, const char *out, struct error *err);
bool dev_folder_is_busy(const struct dev_folder *folder);
/* Waits until the build that has the turn has ended. */
int dev_folder_wait(const struct dev_folder *folder, struct error *err);

/* For a shell: keeps the tree from being removed, and tells later builds of the visit. */
int dev_folder_hold(struct dev_folder *folder, struct error *err);
bool dev_folder_is_held(const struct dev_folder *folder);
/* Whether a shell has been in the tree since dev_folder_forget_shells(), or still is. */
bool dev_folder_had_shell(const struct dev_folder *folder);
void dev_folder_forget_shells(const struct dev_folder *folder);

/* Puts an empty tree in the place of the one that is there, if any. */
int dev_folder_renew_tree(const struct dev_folder *folder, struct error *err);
/* Removes the earlier trees that no shell holds, unless they have edits of the user's. */
void dev_folder_sweep(const struct dev_folder *folder);
/* Moves a file that the user has changed to saved/, and says so. `where` names its folder. */
int dev_folder_save(const struct dev_folder *folder, const struct tree_entry *file,
		    const char *where, struct error *err);
