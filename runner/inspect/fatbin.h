/*
 * Reads device code from fat binaries, cubins and PTX, and adds what it finds to a file's facts.
 * NVIDIA publishes no specification of these formats, so the tests hold the findings against
 * cuobjdump's.
 */
#pragma once

#include "inspect/device_code.h"
#include "inspect/elf.h"

#define FATBIN_MAGIC "\x50\xed\x55\xba"

/* The last EI_ABIVERSION of cubins before CUDA 13 changed their headers. */
enum { CUBIN_OLD_ABI = 7 };

struct fatbin_reading {
	json_t *facts;
	/*
	 * NVIDIA's libraries hold kernels for single archs, and pick among them. Such code is known
	 * by the name of a shared library, or, where it is linked in, by its fingerprints.
	 */
	bool is_library_code;
	const json_t *library_fingerprints; /* Fingerprint -> true. May be NULL. */
	json_t *fingerprints; /* If not NULL, it gets the fingerprints, and facts get nothing. */
	/*
	 * If not NULL, it gets each cubin that is not library code, unpacked, and facts get
	 * nothing. `arch` is such as "sm_90a".
	 */
	int (*visit_cubin)(struct span cubin, const char *arch, const void *context,
			   struct error *err);
	const void *context;
};

/* Any number of fat binaries, end to end. */
int fatbin_read(struct span span, const struct fatbin_reading *reading, struct error *err);
/* The fat binaries of a program, library or object. Those in its data go to facts_embedded(). */
int fatbin_read_elf(const struct elf_file *elf, const struct fatbin_reading *reading,
		    struct error *err);
int fatbin_read_cubin(struct span span, json_t *facts, struct error *err);
/* Gives a cubin that is a file of its own to visit_cubin(). */
int fatbin_visit_cubin(struct span span, const struct fatbin_reading *reading, struct error *err);
/* A template or a fragment of PTX names no arch. */
bool fatbin_ptx_names_arch(struct span span);
/* For PTX that names an arch. */
int fatbin_read_ptx(struct span span, json_t *facts, struct error *err);
