/*
 * The check of a bundle: it is unpacked in a bare root, and the pinned glibc's own loader says what
 * it finds for each program and library. None of them is run.
 */
#pragma once

#include "bundle/staging.h"
#include "outputs/dynamic_files.h"

/*
 * `archive` is the bundle's name in the attempt's folder, and `files` are the staged ones. Fails,
 * with EXIT_FAILED, if a library or a symbol version is lacking that is not the target's to supply.
 * Those that are, it adds to `staging->left`. A library that only optional files lack gets a note.
 */
int loading_check(struct staging *staging, const struct dynamic_files *files, const char *archive,
		  struct error *err);
