/* What this process may use of the machine, with affinity and cgroup limits counted. */
#pragma once

#include <stdint.h>

struct machine {
	int cores;
	uint64_t memory;
};

struct machine machine_measure(void);
/* Lowers machine to the limits of the cgroups, v1 or v2, that `membership` lists below `root`. */
void machine_apply_cgroups(struct machine *machine, const char *root, const char *membership);
/* The folder of the cgroup that has the lowest limit on memory, if that is within `memory`. */
char *machine_tightest_cgroup(uint64_t memory, const char *root, const char *membership);
/* The same for this process. NULL if only the machine limits its memory. */
char *machine_memory_cgroup(void);
/* How many compile jobs fit, by cores and by memory. At least 1. */
int machine_jobs(struct machine machine);
