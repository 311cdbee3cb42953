/* "cpu" in a manifest: the most that any compile, of the build or of a used recipe, asked of the
 * processor. */
#pragma once

#include "recipe/cpu.h"
#include "util/json.h"

struct cpu_record {
	struct cpu_need need;
	const struct cpu_level *of_recipe; /* Its `cpu`, or the baseline. Only read, not written. */
	char *file; /* One of the source's files that asked for the most, or NULL. */
	char *use;  /* The name of the used recipe whose build that was; NULL for the cell's own. */
};

void cpu_record_clear(struct cpu_record *record);
void cpu_record_write(const struct cpu_record *record, json_t *manifest);
/* Fills a zeroed record. False if the manifest is NULL, or from a release that recorded none. */
bool cpu_record_read(struct cpu_record *record, const json_t *manifest);
/* {"level", "extras", "file", "use"}, borrowed from the manifest; or NULL. */
json_t *cpu_record_json(const json_t *manifest);
/* What asked for the most, as in "avx.c of [use blas]". */
char *cpu_record_asker(const struct cpu_record *record);
/* Reads on from "runs on". NULL if the manifest records none, or has no code for a processor. */
char *cpu_record_text(const json_t *manifest);
