/* What is known about a failed step, besides its log. Rules and their cures depend on it. */
#pragma once

#include "box/gpu.h"
#include "lock/lock.h"

struct circumstances {
	const struct cell *cell;
	const struct pinset *toolkit; /* The cell's pins of CUDA, or NULL. */
	const char *toolkit_dir; /* The layer of those pins; NULL if the step's box has none. */
	enum step step;
	const char *work; /* The folder that holds the build tree. */
	int jobs;
	long peak_memory;    /* Of the step's largest process, in bytes. */
	bool has_repository; /* The source has one, whether or not the box shows it. */
	bool has_network;
	const struct gpus *gpus; /* NULL if the step had none. */
};
