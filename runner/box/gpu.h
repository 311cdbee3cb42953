/* The host's GPUs and driver: what they are, and showing them to a box. */
#pragma once

#include "sandbox/sandbox.h"
#include "util/json.h"

#define BOX_DRIVER "/opt/cudabox/driver"

/*
 * Asks the driver, once, in a process of its own; CUDA_VISIBLE_DEVICES counts. The result is
 * borrowed: {"driver": "580.65.06", "cuda": "13.0", "library": PATH, "cards": [{"name", "arch"}]},
 * or {"absent": WHY}.
 */
const json_t *gpu_probe(void);
bool gpu_is_there(void);

/* Adds the device nodes, the driver's libraries and the variables that choose a card. */
void gpu_show(struct sandbox_plan *plan);
/* Shows one file as a library of the driver's. */
void gpu_show_library(struct sandbox_plan *plan, const char *path, const char *name);
