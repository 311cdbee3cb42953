/*
 * What binaries need in order to run. An audit is an object: path -> facts, where a member of a
 * wheel or tarball has the path ARCHIVE/MEMBER. Facts come from the file's bytes:
 *
 *   kind      program, library, object, static library, fat binary, cubin, PTX, foreign or damaged
 *   error     what is wrong with a damaged one
 *   platform  what a foreign one is for
 *   soname, needs, rpath
 *   versions  a family of needs.h -> the newest "version" needed, and some of its "symbols"
 *   unlinked  an undefined symbol that shows that the device link was left out
 *   device    images        sm_80, compute_90a or lto_80 -> bytes
 *             sets          the images that each fat binary with code in it offers
 *             library_sets  all that NVIDIA's libraries offer, which pick their kernels by GPU
 *             members       set -> the first member of a static library that has it
 *             cuda, ptx     the newest toolkit and PTX version seen
 */
#pragma once

#include "util/file.h"
#include "util/json.h"

struct audit_options {
	const char *spool_dir;	      /* As span.h has it. */
	const json_t *library_prints; /* As fatbin.h has them. */
};

/* These add the binaries that they find, under `name`. Damage is a finding, not a failure. */
int audit_bytes(json_t *audit, const char *name, struct bytes bytes, struct error *err);
/* A file, or all in a folder, where links are not followed. */
int audit_path(json_t *audit, const char *name, const char *path,
	       const struct audit_options *options, struct error *err);

/* Whether it is a cubin or PTX file. Each holds one arch, so a program chooses among them. */
bool audit_is_loose_code(const json_t *facts);
/* The facts of all those, as of one fat binary. */
json_t *audit_loose_code(const json_t *audit);
/* The facts of all of them together, and of what they load (see loads.h), which may be NULL. */
json_t *audit_total(const json_t *audit, const json_t *loads);

/* Whether one of them is a library of that name. */
bool audit_includes(const json_t *audit, const char *library);
/* Whether any of them needs a library that the glob fits, and that is not among them. */
bool audit_needs(const json_t *audit, const char *glob);
/* Pushes the libraries that they need and do not include. */
void audit_list_needs(const json_t *audit, struct strvec *libraries);
