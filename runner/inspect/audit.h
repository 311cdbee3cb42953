/*
 * What binaries need in order to run. An audit is an object: path -> facts, where a member of a
 * wheel or tarball has the path ARCHIVE/MEMBER. Facts come from the file's bytes alone:
 *
 *   kind      program, library, object, static library, fat binary, cubin, PTX, foreign or damaged
 *   error     what is wrong with a damaged one
 *   soname, needs, rpath
 *   versions  GLIBC, GLIBCXX, CXXABI or GCC -> the newest "version" needed, and some of its
 * "symbols" device    "images": sm_80, compute_90a or lto_80 -> bytes; "sets": the images that each
 * fat binary with code in it offers; "cuda" and "ptx": the newest toolkit and PTX version seen
 */
#pragma once

#include "util/file.h"
#include "util/json.h"

/* These add the binaries that they find, under `name`. Damage is a finding, not a failure. */
int audit_bytes(json_t *audit, const char *name, struct bytes bytes, struct error *err);
/* A file, or all in a folder, where links are not followed. */
int audit_path(json_t *audit, const char *name, const char *path, struct error *err);

/* The facts of all of them together. */
json_t *audit_total(const json_t *audit);
/* Whether any of them needs a library that the glob fits, and that is not among them. */
bool audit_needs(const json_t *audit, const char *glob);
/* Pushes the libraries that they need and do not include. */
void audit_list_needs(const json_t *audit, struct strvec *libraries);
