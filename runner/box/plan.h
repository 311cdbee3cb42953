/* From a box to the sandbox's plan for entering it. */
#pragma once

#include "box/box.h"

/* A visit is one entry into the box, for a step or a shell. This is what it gets of the host. */
struct box_visit {
	const char *work;    /* The folder that holds /build, /deps, /tmp and /home/builder. */
	const char *source;  /* To show as /build/src; NULL for build/src in `work`. */
	const char *out;     /* To show as /out. */
	const char *cache;   /* The compile cache, or NULL. */
	const char *run_dir; /* As in step/attempt.h, or NULL. */
	const char *root; /* In place of the root layer while the support layer is made; or NULL. */
	/* To stand in for libcuda.so.1 where there is no `gpu`, or NULL. */
	const char *driver_stub;
	int jobs;
	bool builds; /* If it has no `gpu`, it gets the stand-ins of stand_ins.h. */
	bool is_shell;
	bool out_read_only, network, gpu;
	bool stops_gently; /* As in sandbox/plan.h. */
};

/* Fills in the plan's mounts and variables, and makes the folders. */
int box_plan(const struct box *box, const struct box_visit *visit, struct sandbox_plan *plan,
	     struct error *err);
/* A text that names the box's paths, as it must read on this visit; see translate.h. */
char *box_plan_translate(const struct box *box, const struct box_visit *visit, const char *text);
/* Makes bash run a script, which names the box's paths, as `name`. */
void box_plan_script(const struct box *box, const struct box_visit *visit, const char *script,
		     const char *name, struct sandbox_plan *plan);
/* Sets a variable whose value may name the box's paths. */
void box_plan_variable(const struct box *box, const struct box_visit *visit, const char *name,
		       const char *value, struct sandbox_plan *plan);
