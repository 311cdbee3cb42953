/*
 * The values of a recipe's keys, checked and brought to one spelling. Lists are pushed to `items`.
 * Errors say what is wrong; the caller adds where.
 */
#pragma once

#include "util/error.h"
#include "util/strvec.h"

/* "70", "90a" or "90+ptx", oldest first, from 8.0, sm_80 and the like. "none" gives no item. */
int value_archs(struct strvec *items, const char *value, struct error *err);
/* "cublas" or "cudnn 9", sorted. */
int value_libraries(struct strvec *items, const char *value, struct error *err);
/* conda-forge packages as "cmake", "fmt 11" or "cmake >=3.20,<4", sorted. */
int value_packages(struct strvec *items, const char *value, struct error *err);
/* pip's requirements, one a line or with commas between, sorted. */
int value_requirements(struct strvec *items, const char *value, struct error *err);
/*
 * The length of the line's first requirement. A comma does not end it where it separates extras or
 * versions, as in a[x,y]>=1,<2, or lies in the marker after a ';'.
 */
size_t value_requirement_length(const char *line);
/* The Python modules of 'import' in [wheel]. */
int value_modules(struct strvec *items, const char *value, struct error *err);
/* What 'bundle' in [wheel] may name: NVIDIA's libraries that PyPI has, and "torch". */
int value_bundle(struct strvec *items, const char *value, struct error *err);
/* A wheel's local version in its normal form, such as "cu126.torch2.6"; NULL on failure. */
char *value_local_version(const char *value, struct error *err);
/* The CUDA versions that one item of a list means: itself, or every minor of a range. */
int value_cuda_versions(struct strvec *items, const char *item, struct error *err);
