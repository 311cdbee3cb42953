/*
 * What a manifest says of its cell's bundle. Its member "bundle" has the "file" in the cell's
 * folder, with its "sha256" and "size", and the lists of struct bundle_facts.
 */
#pragma once

#include "util/json.h"

#define BUNDLE_SUFFIX ".tar.zst"

struct bundle_facts {
	const struct strvec *libraries; /* The names of those that it has from the box. */
	const struct strvec *left;	/* The names of those that the target must have. */
	const struct strvec *left_uses; /* The names of the uses that have any of those. */
	const struct strvec *systems;	/* The oldest release of each distribution that runs it. */
};

/* Hashes the bundle at `path`, and adds it to the manifest. */
int bundle_record_set(json_t *manifest, const char *path, const struct bundle_facts *facts,
		      struct error *err);

/* These take a NULL manifest for one with no bundle. */

/* The member, borrowed; NULL if there is no bundle. */
const json_t *bundle_record(const json_t *manifest);
/* Its file's name; NULL if there is no bundle, or the name is not one that cudabox would give. */
const char *bundle_record_file(const json_t *manifest);
/* A new object, as the manifest's "outputs" are: its file -> {"sha256", "size"}; or empty. */
json_t *bundle_record_as_outputs(const json_t *manifest);
/* The same for the file of that name in `folder`, as it is now; empty if there is none. */
json_t *bundle_record_found(const json_t *manifest, const char *folder);
/* Whether the folder has the bundle as it is recorded. True if none is recorded. */
bool bundle_record_is_whole(const json_t *manifest, const char *folder);
/* Pushes the names of the libraries that it leaves to the target. */
void bundle_record_list_left(const json_t *manifest, struct strvec *names);
/* Pushes the names of the uses that those are from. */
void bundle_record_list_left_uses(const json_t *manifest, struct strvec *names);
/* "NAME-CELL.tar.zst (23.1 MB)", or NULL. */
char *bundle_record_title(const json_t *manifest);
/* "RHEL 8 and newer, given libcuda.so.1", to follow "runs on"; NULL if there is nothing to say. */
char *bundle_record_runs_on(const json_t *manifest);
