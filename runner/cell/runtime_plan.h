/*
 * What goes into the environment of a cell's outputs, on any host. Working that out takes the box's
 * layers and a look at each binary, so the plan is kept in the store until the manifest changes.
 */
#pragma once

#include "cell/runtime_uses.h"
#include "recipe/cpu.h"
#include "store/hold.h"
#include "util/json.h"

struct planned_library {
	char *name;
	char *path;
	bool is_systems; /* The compiler's or the base's. No recipe names it, so any copy may do. */
	bool is_on_path; /* A used folder's `library_dirs` lead to it, so it gets no link. */
	bool is_in_reach; /* As in inspect/runtime.h. */
};

/* A zeroed one is empty. */
struct runtime_plan {
	struct strvec program_dirs, library_dirs; /* Within the outputs; "." for their top. */
	struct used_folders folders;
	struct {
		struct planned_library *items;
		size_t count;
	} libraries;
	struct hold_links links; /* What the libraries need beside them in a hold. */
	struct strvec variables; /* The names of those that get the hold's HOLD_PREFIX. */
	struct strvec entries;	 /* Of the store, as in claim.h. */
	struct cpu_need cpu;	 /* Its level is NULL if the manifest records none. */
	bool may_pick_code;	 /* That need is above the recipe's `cpu`. */
};

/*
 * `folder` is the real path of a cell's folder. False, and the plan stays empty, unless the store
 * has a plan for that folder's manifest and all that the plan names.
 */
bool runtime_plan_read(struct runtime_plan *plan, const char *folder,
		       const struct settings *settings);
/*
 * Works the plan out, and keeps it if the folder has a home in the store (see hold.h). Layers that
 * the store lacks are fetched by the manifest's pins; without `may_fetch`, that is an error.
 */
int runtime_plan_make(struct runtime_plan *plan, const char *folder,
		      const struct settings *settings, bool may_fetch, struct error *err);
/* Whether all that it names is still there, and each folder of [use] where it was. */
bool runtime_plan_is_whole(const struct runtime_plan *plan);
void runtime_plan_clear(struct runtime_plan *plan);
