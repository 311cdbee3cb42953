/*
 * Bringing the tree's copy of the source up to date with the live folder, which is only read.
 *
 * Build tools go by times, and a live file's own time may be any. So a copy that changes gets a
 * time after that of all that the steps have made. Leftovers of other builds get the times that
 * `run` gives them, and never replace what this tree has built.
 */
#pragma once

#include "dev/changes.h"
#include "dev/dev.h"

/* After a failure too, the index is true of the copy, and `changes` has what was done. */
int sync_source(struct dev *dev, struct changes *changes, struct error *err);
