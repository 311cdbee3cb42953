/* cuDNN and NCCL from NVIDIA: products with versions and manifests of their own. */
#pragma once

#include "lock/resolver.h"

/* Pins the newest release that fits the library's version and the cell's toolkit. */
int addon_pin(const struct request *request, const struct library *library, struct pins *pins,
	      struct error *err);
