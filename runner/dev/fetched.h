/*
 * The user's edits of the fetched sources in a lasting tree. Those have no live folder, so builds
 * use the edits, and a tree that has any is never removed. What a step changes there is no edit.
 */
#pragma once

#include <stdint.h>

#include "box/box.h"

/* For a tree that has just been filled. */
int fetched_watch(const char *tree, const struct box *box, struct error *err);
/* Pushes the paths, from /build, that have changed since fetched_skip(). They count as edits. */
int fetched_take_edits(const char *tree, struct strvec *paths, struct error *err);
/* What has changed until now is not, or not again, taken for an edit. */
int fetched_skip(const char *tree, struct error *err);

bool fetched_are_edited(const char *tree);
/* Call it before the tree is removed: half a tree must not pass for an edited one. */
void fetched_forget(const char *tree);
