/*
 * An audit says what binaries need in order to run. It is a JSON object: path -> facts, as facts.h
 * has them. A member of a wheel or tarball has the path ARCHIVE/MEMBER.
 */
#pragma once

#include "config/platform.h"
#include "inspect/facts.h"
#include "inspect/needs.h"
#include "inspect/span.h"
#include "util/file.h"

struct audit_options {
	const struct platform *platform;    /* A binary for any other is foreign. NULL for all. */
	const char *spool_dir;		    /* As span.h has it. */
	const json_t *library_fingerprints; /* As fatbin.h has them. */
	json_t *links; /* If not NULL, audit_path() adds path -> target for each link. */
};

/* These add the binaries that they find, under `name`. Damage is a finding, not a failure. */
int audit_span(json_t *audit, const char *name, struct span span,
	       const struct audit_options *options, struct error *err);
/* For any platform. */
int audit_bytes(json_t *audit, const char *name, struct bytes bytes, struct error *err);
/* A file, or all in a folder, where links are not followed. It fills options->links. */
int audit_path(json_t *audit, const char *name, const char *path, struct audit_options *options,
	       struct error *err);

/* A new audit, of only the files that are known to be binaries. */
json_t *audit_without_unread(const json_t *audit);
/* Whether it is a cubin or PTX file. Each holds one arch, so a program chooses among them. */
bool audit_is_loose_code(const json_t *facts);
/*
 * The facts of all cubin and PTX files and embedded fat binaries, as if they were one fat binary.
 */
json_t *audit_loose_code(const json_t *audit);
/* The facts of all the files together, and of their `loads` (see loads.h), which may be NULL. */
json_t *audit_total(const json_t *audit, const json_t *loads);

/* Whether one of the files is a library of that name. */
bool audit_includes(const json_t *audit, const char *library);
/*
 * Whether the library is among the files, and the file with the facts `user` finds it there. `user`
 * is NULL to ask this for a library of the box.
 */
bool audit_supplies(const json_t *audit, const json_t *user, const char *library);
/* Whether a copy among the files takes the place of the system's library of a family. */
bool audit_replaces_systems(const json_t *audit, const json_t *user, const struct family *family);
/* Whether the glob fits one of the libraries that audit_list_needs() gives. */
bool audit_needs(const json_t *audit, const char *glob);
/* Pushes the libraries that the files need, and do not include or do not find. */
void audit_list_needs(const json_t *audit, struct strvec *libraries);
