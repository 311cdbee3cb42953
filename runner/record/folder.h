/* The files in a cell's folder, and reading and writing those that are JSON. */
#pragma once

#include "util/json.h"

#define MANIFEST_FILE "manifest.json"
#define RUN_FILE "run.json"
#define SOURCE_FILE "source.json"
#define TIMELINE_FILE "timeline.tsv"
#define KERNELS_FILE "kernels.tsv"
/* The fingerprints of NVIDIA's static libraries, if outputs hold their code; see fatbin.h. */
#define LIBRARY_CODE_FILE "library-code.json"
#define LOG_FILE "build.log"
#define INTERRUPTED_LOG_FILE "interrupted.log"
#define OUTPUTS_DIR "out"
#define PREVIOUS_DIR "previous"		    /* The last good build, while the cell fails. */
#define KEEP_PREVIOUS_MARK ".keep-previous" /* Exists only while the folder is swapped in. */
#define SAVED_DIR "saved" /* The user's files that could not stay where they were. */

/* verify's folder has these two in place of OUTPUTS_DIR. */
#define VERIFY_REBUILT_DIR "rebuilt"
#define VERIFY_RECORDED_DIR "recorded"

/* Starts the last line of the log, if what failed was not a step. */
#define LOG_REFUSAL "==> cudabox: "

/* NULL if the file is not there, cannot be read, or holds no JSON object. */
json_t *record_read(const char *folder, const char *name);
int record_write(const char *folder, const char *name, const json_t *json, struct error *err);
/* Any bytes as a field of a .tsv file: printable, on one line, and cut after `most` bytes. */
char *record_field(const char *text, size_t most);
