/*
 * What each kernel of a binary takes of a GPU, read from its cubins. NVIDIA publishes no
 * specification of these, so the tests hold the figures against cuobjdump's and ptxas's.
 */
#pragma once

#include "inspect/binaries.h"
#include "util/json.h"

struct kernel_usage {
	uint32_t registers; /* For each thread. */
	/* Bytes of local memory for each thread: spills, local arrays and the frames of calls. */
	uint32_t stack;
	/* The instructions that store or load a spilled register. ptxas marks them from 12.6. */
	uint32_t spills;
	bool knows_spills;
	uint32_t shared;   /* Static bytes for each block, without `reserved`. */
	uint32_t reserved; /* The driver's shared memory, where the cubin counts it. */
	uint32_t threads;  /* For each block at most, by __launch_bounds__; or 0. */
};

struct kernel {
	const char *symbol;
	const char *arch; /* Such as sm_90a. */
	struct kernel_usage usage;
};

struct kernel_visitor {
	void (*visit)(const struct kernel *kernel, void *context);
	void *context;
	const json_t *library_fingerprints; /* Of code to pass over, as in fatbin.h. May be NULL. */
};

/* Visits each kernel of each cubin. Damage fails with EXIT_FAILED. */
int kernels_read(const struct binary *binary, const struct kernel_visitor *visitor,
		 struct error *err);
