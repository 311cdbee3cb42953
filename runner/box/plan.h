/* From a box to the sandbox's plan for entering it. */
#pragma once

#include "box/box.h"

/* What one visit to the box gets of the host. */
struct box_visit {
	const char *work;   /* Gets /build, /deps, /tmp and /home/builder, which last as long as it
			       does. */
	const char *source; /* To show as /build/src; NULL for build/src in work. */
	const char *out;
	const char *cache; /* The compile cache, or NULL. */
	const char *root;  /* NULL, except while the support layer is being made. */
	const char
		*driver_stub; /* To stand in for libcuda.so.1 where there is no `gpu`, or NULL. */
	int jobs;
	bool out_read_only, network, gpu;
};

/* Fills in the plan's mounts and variables, and makes the folders. */
int box_plan(const struct box *box, const struct box_visit *visit, struct sandbox_plan *plan,
	     struct error *err);
/* Makes bash run a script, which names the box's paths, as `name`. */
void box_plan_script(const struct box *box, const struct box_visit *visit, const char *script,
		     const char *name, struct sandbox_plan *plan);
/* Sets a variable whose value may name the box's paths. */
void box_plan_variable(const struct box *box, const struct box_visit *visit, const char *name,
		       const char *value, struct sandbox_plan *plan);
