/* One `cudabox build` of one cell, as the modules of this folder share it. */
#pragma once

#include "dev/folder.h"
#include "dev/index.h"
#include "dev/state.h"
#include "step/step_runner.h"

struct dev {
	const struct box *box; /* The cell's own; the attempt's has what rerun.h adds. */
	struct dev_folder folder;
	struct source source; /* Listed, and not frozen. */
	/* Its `work` is the tree, and its `folder` the cell's. It only borrows them. */
	struct attempt attempt;
	struct step_runner runner;

	struct dev_state state;
	struct index index;
	bool had_shell;	 /* A shell has been in the tree since the last build. */
	char *objection; /* Why the tree has turned out to be of no more use, or NULL. */
};

/* Fails, so that the build is tried again in a new tree. The reason is told to the user. */
int dev_give_up_tree(struct dev *dev, struct error *err, const char *format, ...) PRINTF(3, 4);
/* Writes the index and the state. */
int dev_save(struct dev *dev, struct error *err);
/* Sets `files` of the source, which few builds need. */
void dev_list_files(struct dev *dev);
