/*
 * Running the configure step only when it must. It is watched, so cudabox knows which files it has
 * read and which folders it has listed. That it has looked for a file is taken from the file's
 * name: the step's script or a file that it read has that name, or build systems look for such
 * names.
 */
#pragma once

#include "dev/changes.h"
#include "dev/dev.h"

/* Ends `is_configured` of the state if the step would now see something else. */
void configure_consider(struct dev *dev, const struct changes *changes);
/* As step_runner_run(). */
int configure_run(struct dev *dev, const struct step_call *call, struct error *err);
/* Tells the runner of the downloads that the step went on without, when it last ran. */
void configure_recall_downloads(struct dev *dev);
