/* How much memory is left for compiles, and whether the kernel has killed for lack of it. */
#pragma once

#include "shim.h"

/* In bytes. `cgroup` is the host's folder of the cgroup that limits the run, or "". */
int64_t memory_available(const char *cgroup);
/* How many processes the kernel has killed for memory so far. Always -1 before Linux 4.13. */
int64_t memory_kills(void);
/* The size of the largest process that this one has waited for, or that those have. */
uint64_t memory_peak(void);

/* In a file of the kernel's, the number after `label` on the first line that starts so; or -1. */
int64_t number_in(const char *path, const char *label);
