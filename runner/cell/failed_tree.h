/*
 * The trees of builds that failed or were interrupted, for `shell --failed`. A cell keeps its last
 * one, and any in which a shell is open or has left edits. Nothing here can fail a run.
 */
#pragma once

#include "step/attempt.h"

/* Moves the attempt's work folder among the kept trees, and removes older ones. */
void failed_tree_keep(const struct attempt *attempt);
/* The path that failed_tree_keep() will give the cell's next tree. */
char *failed_tree_next(const struct cell *cell, const struct store *store);
/* After a build that passed: removes the cell's kept trees. */
void failed_tree_forget(const struct attempt *attempt);
/*
 * Moves /build of the cell's newest tree into the attempt's work folder. False if there is none, or
 * if a shell has worked in it.
 */
bool failed_tree_resume(const struct attempt *attempt);
/* The cell's newest tree, or NULL. As a shell will enter it, unmarked edits get their mark. */
char *failed_tree_find(const struct cell *cell, const struct settings *settings);
