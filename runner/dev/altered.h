/*
 * The files of the source that have been changed in the tree's copy: by a step, as with `sed -i`,
 * `patch` or a rule that makes a tracked file anew, or by hand.
 *
 * A step's change stays until the live file changes, or until altered_restore().
 */
#pragma once

#include "dev/dev.h"

/* After a step. `again` tells whether it has changed a file that it had changed before. */
int altered_note(struct dev *dev, enum step step, bool *again, struct error *err);
/* Before sync_source(), which then replaces them: saves the files that were changed by hand. */
int altered_save_edits(struct dev *dev, struct error *err);
/* The same after a kill, when there is no telling the step's changes from the user's. */
int altered_save_after_kill(struct dev *dev, struct error *err);
/* The same before the tree is given up, in whatever state. It reads the index and state anew. */
int altered_save_from_old_tree(struct dev *dev, struct error *err);

/* A digest of the files that the step has changed, as they are; "" if there are none. */
struct sha256 altered_digest(const struct dev *dev, enum step step);
/* Gives those files the texts and times that the step first found. */
int altered_restore(struct dev *dev, enum step step, struct error *err);

/* A shell compiles the live files. If one has built, those that differ here are compiled again. */
int altered_follow_shell(struct dev *dev, struct error *err);
/* After all steps have passed. Gives the tree up if a file still awaits a step; see index.h. */
int altered_settle(struct dev *dev, struct error *err);
