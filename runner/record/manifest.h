/*
 * manifest.json: all that went into a cell and all that came out. It is itself reproducible, so
 * nothing that varies by host or run belongs in it; that goes to run.json. A manifest is stored,
 * hashed and compared whole, so it stays a JSON document.
 */
#pragma once

#include "box/box.h"
#include "record/folder.h"

/*
 * Format 2 has the same members as 1, but other rules for what the source is. Each format has its
 * own rules for what is changed in the outputs; see outputs/relocate.h.
 */
#define MANIFEST_FORMAT 4
/* In source.json, this follows the hash of the recipe's copy. */
#define SOURCE_RECIPE_MARK " recipe"

/* A new manifest, with all that is known before the source is read and anything is built. */
json_t *manifest_start(const struct box *box);
/* A source's digest, for manifest_set_source(). `files` is path -> what is there; see source.h. */
json_t *manifest_describe_source(const json_t *files);
/* The manifest gets references of its own. `untracked` is as in source.h, and may be NULL. */
void manifest_set_source(json_t *manifest, json_t *digest, json_t *untracked);
void manifest_set_outputs(json_t *manifest, json_t *outputs);
/* Records which stand-ins (see box/stand_ins.h) have answered the build that ran in `work`. */
void manifest_set_gpu_answers(json_t *manifest, const char *work);

/*
 * A use's `record`: {"recipe", "source", "manifest"}. `manifest` is that of its build. The path of
 * its source starts from the user's, or from the user's recipe if that source is fetched.
 */
json_t *manifest_describe_used(const struct cell *user, const struct use *use, json_t *manifest);
/* Gives a cell that was read from the manifest's recipe all its uses, as they were then. */
int manifest_read_uses(const json_t *manifest, struct cell *cell, struct error *err);

/* The manifest's own path, for a path that may be its cell's folder. */
char *manifest_path(const char *given);
/* Refuses a manifest that is damaged, too new, or for a platform that cudabox does not know. */
json_t *manifest_read(const char *path, struct error *err);
/* The same for the manifest in a cell's folder. */
json_t *manifest_read_in(const char *folder, struct error *err);
/* The list of source files beside a manifest, or NULL unless it is there and is that manifest's. */
json_t *manifest_source_files(const char *path, const json_t *manifest);

bool manifest_is_format_1(const json_t *manifest);
/* What the outputs run on. NULL for an unknown platform, which manifest_read() never returns. */
const struct platform *manifest_platform(const json_t *manifest);
/* The platform that it was built on. */
const struct platform *manifest_builder(const json_t *manifest);

/* Members, borrowed from the manifest. Each is NULL if it is absent, or if the manifest is NULL. */
const json_t *manifest_recipe(const json_t *manifest);	  /* Section -> key -> value. */
const json_t *manifest_patches(const json_t *manifest);	  /* As a cell's `patches`. */
const json_t *manifest_pins(const json_t *manifest);	  /* As in a lock. */
const json_t *manifest_layers(const json_t *manifest);	  /* Name -> id. */
const json_t *manifest_variables(const json_t *manifest); /* Name -> value. */
const json_t *manifest_uses(const json_t *manifest);	  /* Name -> its folder, or its build. */
const json_t *manifest_used(const json_t *manifest);	  /* Name -> manifest_describe_used(). */
const json_t *manifest_source_digest(const json_t *manifest); /* From manifest_describe_source(). */
const json_t *manifest_untracked(const json_t *manifest);     /* See source.h. */
const json_t *manifest_outputs(const json_t *manifest);	      /* See outputs/outputs.h. */
const json_t *manifest_gpu_answers(const json_t *manifest);   /* Names of stand-ins. */
const json_t *manifest_audit(const json_t *manifest);	      /* See inspect/audit.h. */
const json_t *manifest_loads(const json_t *manifest);	      /* See inspect/loads.h. */
