/* The host's GPUs and driver, as the driver itself describes them. */
#pragma once

#include "util/json.h"

/*
 * Asks the driver, once, in a process of its own; CUDA_VISIBLE_DEVICES counts. The result is
 * borrowed: {"driver": "580.65.06", "cuda": "13.0", "library": PATH, "cards": [{"name", "arch"}]},
 * or {"absent": WHY}.
 */
const json_t *gpu_probe(void);
bool gpu_is_there(void);

/* The driver's version, from the real name of one of its libraries; "" for a stub, and for WSL's.
 */
const char *gpu_version_in_name(const char *path);
