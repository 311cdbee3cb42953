/* The CUDA layer: NVIDIA's classic /usr/local/cuda, whichever source the pieces came from. */
#pragma once

#include "box/merge.h"

/* Libraries from elsewhere that conda-forge's CUDA packages need; the root links to them. */
#define CUDA_FOREIGN_LIBRARIES "extras/system"

int cuda_assemble(struct assembly *assembly, struct error *err);
/* Adds the static libraries of CUDA among the cell's `packages`, which go into the toolkit. */
void cuda_list_borrowed(const struct box *box, struct pins *borrowed);
