/*
 * Leaves word, for the manifest, of which processor each compile asked for; ../compiles.c reads it.
 * Each record is a file that is named by its contents. So under nvcc, the compile cache takes it
 * for one more output, and writes it again on a hit.
 */
#pragma once

#include "shim.h"

/* Set under nvcc, whose own files have made-up names: the file that nvcc was given. */
#define NVCC_SOURCE_VARIABLE "CUDABOX_NVCC_SOURCE"

/* What to record once the command has passed. */
struct compile_record {
	const char *path; /* NULL if there is nothing to record. */
	const char *text;
	const char *program; /* The program that the command links, or NULL. */
};

/* `options` are those of cpu_options_in(), and `source` may be NULL. */
struct compile_record compiles_prepare(const struct command *command, const struct words *options,
				       const char *source, bool is_clang);
void compiles_write(const struct compile_record *record);
/* What a host compiler's -o names, or NULL. */
const char *compiles_output_of(const struct command *command);
/* Whether a build system compiles only to learn something. `output` may be NULL. */
bool compiles_is_probe(const char *source, const char *output);
/* Sets NVCC_SOURCE_VARIABLE. `output` is NULL if the command names none. */
void compiles_enter_nvcc(const char *source, const char *output);
void compiles_mark_native(void);
/* Adds the words to a file of the same folder, if the step has that. */
void compiles_append(const char *name, const struct words *words);
