/*
 * manifest.json: all that went into a cell and all that came out. It is itself reproducible, so
 * nothing that varies by host or run belongs in it; that goes to run.json.
 */
#pragma once

#include "box/box.h"

/* Format 2 has the same members as 1, but other rules for what the source is. */
#define MANIFEST_FORMAT 2
/* In source.json, this follows the hash of the recipe's copy. */
#define SOURCE_RECIPE_MARK " recipe"

/* What a cell's folder holds. */
#define MANIFEST_FILE "manifest.json"
#define RUN_FILE "run.json"
#define SOURCE_FILE "source.json"
#define LOG_FILE "build.log"
#define LOG_REFUSAL "==> cudabox: " /* Starts its last line, if what failed was not a step. */
#define OUTPUTS_DIR "out"
#define PREVIOUS_DIR "previous"
#define KEEP_PREVIOUS_MARK ".keep-previous" /* Only while the folder is swapped in. */
#define SAVED_DIR "saved"
#define INTERRUPTED_LOG_FILE "interrupted.log"

/* One of those records; NULL if it is not there, or cannot be read. */
json_t *record_read(const char *folder, const char *name);
int record_write(const char *folder, const char *name, const json_t *json, struct error *err);

/* The manifest but for its "source", "outputs" and "audit". */
json_t *manifest_start(const struct box *box);
/* `files` is path -> what is there, as source.h gives it. */
json_t *manifest_source(const json_t *files);
bool manifest_is_format_1(const json_t *manifest);

/* The manifest's own path, for a path that may be its cell's folder. */
char *manifest_path(const char *given);
json_t *manifest_read(const char *path, struct error *err);
/* The list of source files beside a manifest, or NULL unless it is there and is that manifest's. */
json_t *manifest_source_files(const char *path, const json_t *manifest);
