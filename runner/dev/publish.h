/*
 * From the tree's /out to the cell's out/. The outputs are relocated as those of `run` are, and the
 * tree keeps its own as they were installed. A file that changes is replaced and not overwritten,
 * so a program that is running goes on. The user's files in out/ are never lost.
 */
#pragma once

#include "dev/dev.h"

/* Does nothing if neither folder has changed. */
int publish_outputs(struct dev *dev, struct error *err);
/* Puts the tree's /out back, if a kill has cut publish_outputs() short. */
int publish_recover(const struct dev_folder *folder, struct error *err);

/* Of the outputs that were last published: their paths, and `box_rpaths` of outputs/rpaths.h. */
void publish_list(const struct dev_folder *folder, struct strvec *paths);
json_t *publish_box_rpaths(const struct dev_folder *folder);
