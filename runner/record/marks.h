/* How cudabox knows its own output folders and wheels when it meets them among a user's files. */
#pragma once

#include <stdbool.h>

#define OUTDIR_DEFAULT "cudabox-out"
#define OUTDIR_MARK ".cudabox"
#define OUTDIR_MARK_TEXT "cudabox made this folder, and may replace it.\n"

/* In a wheelhouse: name -> {"cell", "sha256"} of each wheel that cudabox has put there. */
#define WHEELHOUSE_LEDGER ".cudabox-wheels.json"

/* Whether cudabox made this folder: an output folder, or a cell's. */
bool outdir_is_ours(const char *path);

/* Whether the name is that of a wheel or an sdist. */
bool wheelhouse_may_hold(const char *name);
/* Whether cudabox put that file into that folder, so that it is no part of any source. */
bool wheelhouse_holds(const char *dir, const char *name);
/* The same, but it reads the file to see that nobody has put another in its place. */
bool wheelhouse_holds_unchanged(const char *dir, const char *name);
