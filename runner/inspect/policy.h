/* Checks an audit against what a recipe or the command line asks for. */
#pragma once

#include "config/platform.h"
#include "util/json.h"

struct demands {
	const struct platform *platform;
	const char *glibc; /* NULL for any. It also sets the limits of the other runtimes. */
	bool any_cxx;	   /* A newer C++ runtime is only remarked on. */
	const struct strvec *archs; /* As in a recipe. May be NULL. */
	bool dispatch;		    /* The kernels are picked by GPU, so an arch needs only some. */
	const char *driver;	    /* NULL for any. */
	/*
	 * Makes faults of what are otherwise remarks: a newer libgomp or libgfortran, a lack of
	 * PTX, a whole file that is only for newer GPUs, a library that is nowhere to be found, and
	 * a loaded library's need of a newer C++ runtime.
	 */
	bool strict;
	bool knows_box; /* The caller has the box, and itself names the paths that lead into it. */
};

/* Faults of one kind have one cure. */
enum fault {
	FAULT_OTHER, /* Its own message says what to do. */
	FAULT_DAMAGED,
	FAULT_FOREIGN,
	FAULT_UNLINKED,
	FAULT_VERSION,
	FAULT_THIN,
	FAULT_SYSTEM,
	FAULT_ARCH,
	FAULT_ARCH_OF_LOADED,
	FAULT_KINDS,
};

struct judgement {
	struct strvec faults, remarks;
	bool has_fault[FAULT_KINDS];
};

/* `loads` is as loads.h has it, or NULL. */
void policy_judge(struct judgement *judgement, const json_t *audit, const json_t *loads,
		  const struct demands *demands);
void judgement_clear(struct judgement *judgement);
