/* Built files that make would take for up to date, though they are not. Ninja knows by itself. */
#pragma once

#include "dev/changes.h"
#include "dev/dev.h"

/*
 * Removes what was compiled from the files that are gone, and the archives that have it as a
 * member. Programs and libraries are linked again.
 */
int stale_remove_orphans(struct dev *dev, const struct changes *changes, struct error *err);
/* Adds, as removed, the files that came and went between two builds, and that a shell compiled. */
void stale_add_passing_files(const struct dev *dev, struct changes *changes);
/*
 * These make built files older than the source: programs and libraries, or all. They spare the
 * files of configure, and the trees of build systems that keep their own records.
 */
int stale_age_linked(struct dev *dev, struct error *err);
int stale_age_all(struct dev *dev, bool *has_any, struct error *err);
/* After a kill: any file that the step wrote may be only half there, so all are made again. */
int stale_distrust_step(struct dev *dev, struct error *err);
