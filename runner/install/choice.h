/* The archs, toolkit and glibc that fit a project, the target and this host. */
#pragma once

#include "init/scan.h"
#include "install/target.h"
#include "recipe/cell.h"

/* Those of `option`, which is --arch; else those of the host's GPUs; else it asks, on a terminal.
 */
int choice_of_archs(struct strvec *archs, const char *option, struct error *err);
/* Refuses a project that cannot be built for the target's Python or torch. */
int choice_check_project(const struct scan *scan, const char *name, const struct target *target,
			 struct error *err);
/* `option` is --cuda, or NULL. */
int choice_of_cuda(struct short_text *cuda, const char *option, const struct scan *scan,
		   const struct strvec *archs, const struct target *target, struct error *err);
/* The usual baseline, unless this host is older or the target's packages need a newer one. */
const char *choice_of_glibc(const struct target *target);

/* Why a cell's wheel would not fit the target, to follow "it"; or NULL. */
const char *choice_objection(const struct cell *cell, const struct scan *scan,
			     const struct target *target);
