/* kernels.tsv: each kernel in a cell's outputs, but for those of NVIDIA's libraries. */
#pragma once

#include "inspect/kernels.h"
#include "record/result.h"

struct listed_kernel {
	const struct kernel *kernel;
	const char *name;   /* From kernel_name(). */
	const char *member; /* The output's path; in a wheel or tarball, its path inside that. */
};

struct kernel_listener {
	void (*listen)(const struct listed_kernel *listed, void *context);
	void *context;
	bool demangle;	     /* See kernel_name.h. */
	struct strvec *gaps; /* Gets a sentence for each output that is not read in full. */
};

/* Reads the outputs in the cell's folder, writes the file there, and tells the listener each line.
 */
int kernel_list_write(const struct result *result, const struct kernel_listener *listener,
		      struct error *err);
/*
 * If NVIDIA's static libraries are linked into an output, keeps their fingerprints in the cell's
 * folder: the list is made later, when the box may be gone.
 */
int kernel_list_keep_library_code(const char *folder, const json_t *audit,
				  const json_t *fingerprints, struct error *err);
