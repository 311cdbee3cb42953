/*
 * Has patchelf make each staged program and library find the bundle's libraries. It gets an RPATH
 * and no RUNPATH, since only an RPATH goes before LD_LIBRARY_PATH. Every entry starts at $ORIGIN.
 */
#pragma once

#include "bundle/staging.h"
#include "outputs/dynamic_files.h"

/* `files` are the staged ones. They go on describing the files as they were before. */
int patching_run(const struct staging *staging, const struct dynamic_files *files,
		 struct error *err);
/* Why a file must stay as it is, to follow "since"; NULL if it may be patched. */
const char *patching_obstacle(const struct staging *staging, const struct dynamic_files *files,
			      const struct dynamic_file *binary);
/* Whether a file lies beside a glibc that the outputs bring, and so starts with their own loader.
 */
bool patching_has_own_glibc(const struct dynamic_files *files, const struct dynamic_file *binary);
