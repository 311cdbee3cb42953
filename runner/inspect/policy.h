/* Holding an audit against what was asked for. */
#pragma once

#include "util/json.h"

struct demands {
	const char *glibc;	    /* NULL for any. It also sets the limits of the C++ runtime. */
	bool any_cxx;		    /* A newer C++ runtime is only remarked on. */
	const struct strvec *archs; /* As in a recipe. May be NULL. */
	const char *driver;	    /* NULL for any. */
	bool strict; /* Damage, and device code that fits only in part, are faults too. */
};

struct judgement {
	struct strvec faults, remarks;
};

void policy_judge(struct judgement *judgement, const json_t *audit, const struct demands *demands);
/*
 * Against the cards and driver that box/gpu.h has found: a fault if none of the device code can run
 * on one of the cards. Returns path -> "native", "ptx" or "cannot run", for the first card.
 */
json_t *policy_judge_gpu(struct judgement *judgement, const json_t *audit, const json_t *gpu);
void judgement_clear(struct judgement *judgement);

/* Why this very host cannot run the audited files, or NULL. A wheel's libraries are pip's business.
 */
char *policy_host_objection(const json_t *audit, bool check_libraries);
