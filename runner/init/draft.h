/* A first recipe for a project: its system's template, filled in from its scan and this host. */
#pragma once

#include "box/gpu.h"
#include "init/scan.h"
#include "init/versions.h"
#include "recipe/cpu.h"

/* The values of [project]. Each is NULL where the recipe's own folder is the source. */
struct draft_source {
	const char *address, *rev, *sha256;
};

/* Those that the draft will have. */
struct versions draft_versions(const struct scan *scan, const struct gpus *gpus);
/* `gpus`, `glibc` and `cpu` are the host's. The scan must have a system. */
char *draft_recipe(const struct scan *scan, struct draft_source source, const struct gpus *gpus,
		   const char *glibc, const struct cpu_level *cpu);
