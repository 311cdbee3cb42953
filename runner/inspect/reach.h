/* Where a binary can run: from the facts of audit.h to systems, GPUs and drivers. */
#pragma once

#include "util/json.h"
#include "util/text.h"

/* Worst first. */
enum fit {
	FIT_NONE,
	FIT_PARTLY, /* Only some of its fat binaries have code for that GPU. */
	FIT_PTX,    /* Some of it must first be compiled by the driver. */
	FIT_NATIVE,
};

#define GPU_OF_THE_FUTURE 9990

/* Whether an image such as sm_80, compute_90a or sm_100f serves a GPU of an arch such as 86. */
bool reach_image_fits(const char *image, int gpu);
/* A set is the images of one fat binary, as in "compute_80 sm_80". */
enum fit reach_set_fit(const char *set, int gpu);
/* Whether all in the set are for GPUs that came after that one. */
bool reach_set_is_newer(const char *set, int gpu);
/* Pushes the sets of the facts' own code, and those of NVIDIA's libraries. */
void reach_list_sets(const json_t *facts, struct strvec *sets);
bool reach_has_code(const json_t *facts);
enum fit reach_fit(const json_t *facts, int gpu);
/* "sm_80, compute_80": all that its fat binaries offer. */
char *reach_images_text(const json_t *facts);
/* The oldest CUDA version whose driver can compile its PTX, or "". */
struct short_text reach_cuda_for_ptx(const json_t *facts);
/* The oldest driver for its machine code, or for its PTX too. "" if it needs none. */
struct short_text reach_driver(const json_t *facts, bool with_ptx);

/* The version of a family such as GLIBC that it needs, or "". */
const char *reach_version(const json_t *facts, const char *family);

/*
 * {"systems", "gpus", "gpus_partly", "driver", "ptx_driver"}, with those that apply. "gpus" run
 * every kernel, and "gpus_partly" only some.
 */
json_t *reach_describe(const json_t *facts);
/* "sm_70 (V100) to sm_89 (L40)", from "gpus" or "gpus_partly". */
char *reach_gpus_text(const json_t *gpus);
