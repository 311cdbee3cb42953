/*
 * What a hold gets so that a cell's outputs can be debugged on the host: a gdb that knows the box's
 * paths, and the tools of the toolkit that the recipe names, such as compute-sanitizer. Like a
 * runtime plan, it is kept in the store until the cell's record changes.
 *
 * Outputs run without any of it, so what the store has lost is left out unless it is asked for.
 */
#pragma once

#include "store/hold.h"

/* A zeroed one is empty. */
struct debug_plan {
	struct hold_links links;
	struct strvec entries;	       /* Of the store, as in claim.h. */
	struct strvec present, absent; /* The paths that it was made with, and without. */
};

/*
 * `folder` is the real path of a cell's folder, and `program` what is to be started, or NULL for a
 * shell. False, and the plan stays empty, unless the store has a plan that serves.
 */
bool debug_plan_read(struct debug_plan *plan, const char *folder, const char *program,
		     const struct settings *settings);
/* For a debugger or a tool, this fetches what the store lacks. For a shell, it tries to. */
int debug_plan_make(struct debug_plan *plan, const char *folder, const char *program,
		    const struct settings *settings, struct error *err);
void debug_plan_clear(struct debug_plan *plan);

/* Whether the program is a debugger, or one of the tools that a plan may bring. */
bool debug_plan_is_for(const char *program);
/* If `program` is a gdb that is not started by a script of the hold, pushes that script's options.
 */
void debug_plan_list_options(const char *hold, const char *program, struct strvec *options);
