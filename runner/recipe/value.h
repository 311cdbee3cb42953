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
/* "nvidia" and "conda-forge" in the order given. */
int value_sources(struct strvec *items, const char *value, struct error *err);
/* The CUDA versions that one item of a list means: itself, or every minor of a range. */
int value_cuda_versions(struct strvec *items, const char *item, struct error *err);

/* The index of value among the choices, which end in NULL; or -1. */
int value_choice(const char *value, const char *const *choices, struct error *err);
int value_yes_no(const char *value, bool *yes, struct error *err);
/* One value, without quotes around it. */
char *value_single(const char *value);
/* A path, relative to dir, or to the home if it starts with "~/". */
char *value_path(const char *value, const char *dir);
bool value_is_path(const char *value);
