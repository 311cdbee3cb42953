/*
 * Runs cudabox's own scripts for a bundle. The loader finds nothing there but the pinned glibc and
 * the C++ runtime of its day, and no variable of the recipe or the host gets in. The pinned tar,
 * zstd and patchelf are on PATH, so what they make is the same on every host.
 * Those are the builder's. A cross cell's root also has qemu, for the target's loader.
 */
#pragma once

#include "bundle/staging.h"

/* The path by which a script sees `staging->work`, in which it starts. */
const char *bare_root_work(const struct staging *staging);
/* The same for the attempt's folder. */
char *bare_root_folder(const struct staging *staging);
/* The same for the folder of the target's glibc, and for that of its C++ runtime. */
char *bare_root_glibc(const struct staging *staging);
char *bare_root_cxx_runtime(const struct staging *staging);

/* Appends a space and a word to a script. */
void bare_root_add_word(struct strbuf *script, const char *word);
/* Appends what the script prints to `output`. If it fails, the error has the last line of that. */
int bare_root_run(const struct staging *staging, const char *script, struct strbuf *output,
		  struct error *err);
