/* What a cell's platform allows: which hosts build for it, and which of its archs are Jetson's. */
#pragma once

#include "recipe/cell.h"

/* Why the cell cannot be built for its platform on its builder, or NULL. `key` is then to blame. */
char *target_objection(const struct cell *cell, enum key *key);

/* Takes such as "87" or "87+ptx". */
bool target_arch_is_jetsons(const char *arch);
/* Whether archs such as "62" and "87" leave no doubt that the code is for a Jetson alone. */
bool target_archs_are_jetsons(const struct strvec *archs);
/* False for a Jetson's arch on a platform that has no Jetsons. */
bool target_has_arch(const struct platform *platform, const char *arch);
/* The error for such an arch, with its cure. */
int target_refuse_arch(const char *arch, struct error *err);
/* Whether the cell takes NVIDIA's build for Jetson boards in place of that for servers. */
bool target_is_jetson(const struct cell *cell);
/* Fails if the cell's archs need both of those builds. */
int target_check_archs(const struct cell *cell, struct error *err);
