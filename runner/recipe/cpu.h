/*
 * Processor levels, such as x86-64-v3: which instructions code may use. They come from
 * profiles/platforms.ini, and last as long as the process. An extra is a feature that no level has,
 * named after its macro: "amx_tile" for __AMX_TILE__, "sve" for __ARM_FEATURE_SVE.
 */
#pragma once

#include "config/platform.h"
#include "util/error.h"
#include "util/strvec.h"

struct cpu_level {
	const char *name;
	const char *known_for; /* Its best-known feature, such as "AVX2". */
	int rank;	       /* 0 for the baseline. A higher level has all of a lower one. */
	const struct platform *platform;
	const struct ini_section *section;
};

/* The level that `cpu` in [host] names, as compilers spell it. */
char *cpu_parse(const struct platform *platform, const char *value, struct error *err);
/* The baseline if `name` is NULL; NULL if the platform has no such level. */
const struct cpu_level *cpu_level(const struct platform *platform, const char *name);
/* The options that give a compiler that level, with spaces between. The first is an -march. */
char *cpu_options(const struct cpu_level *level, const char *family, const char *version);
/* The processor that qemu is to be for cpu_level(). */
const char *cpu_emulated_as(const struct platform *platform, const char *name);
/* Pushes the names that /proc/cpuinfo has for the features of that level and those below it. */
void cpu_list_features(const struct cpu_level *level, struct strvec *features);

/* What code needs of a processor. */
struct cpu_need {
	const struct cpu_level *level;
	struct strvec extras; /* Sorted. */
};

void cpu_need_clear(struct cpu_need *need);
/* Raises the need to cover a macro that a compiler predefines. Most say nothing of processors. */
void cpu_need_add_macro(struct cpu_need *need, const char *macro);
void cpu_need_add(struct cpu_need *need, const struct cpu_need *other);
/* Whether a processor may have that level and yet fall short of the need. */
bool cpu_need_exceeds(const struct cpu_need *need, const struct cpu_level *level);
/* "x86-64-v4 (AVX-512) with amx_tile and avx512vnni" */
char *cpu_need_text(const struct cpu_need *need);

/* The highest level of this host's processor; NULL if /proc/cpuinfo does not tell. */
const struct cpu_level *cpu_host_level(void);
/* What this host falls short by, as in "has only x86-64-v2"; NULL if by nothing that is known. */
char *cpu_host_shortfall(const struct cpu_need *need);
