/* NVIDIA's redistrib_*.json: component -> platform [-> CUDA variant] -> archive. */
#pragma once

#include "recipe/cell.h"
#include "store/pin.h"

/*
 * Pins a component's archive for the cell's platform and CUDA major. `product` is the folder that
 * the manifest is in, such as "cudnn". Fails with ERROR_NOT_FOUND if there is none.
 */
int redist_pin(struct pins *pins, const json_t *manifest, const char *product,
	       const char *component, const struct cell *cell, struct error *err);

/*
 * Up to CUDA 12.9, nvcc's archive also has a library to link. A cross cell pins the target's
 * archive under this name, and takes only its libraries.
 */
#define REDIST_TARGETS_NVCC "cuda_nvcc_libraries"
