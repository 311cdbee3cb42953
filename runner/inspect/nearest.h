/*
 * The smallest change of archs, toolkit or compiler that meets a need which a log has named. Each
 * function returns a value for that key of a recipe, which the caller frees; NULL if the cell meets
 * the need already, or nothing known does.
 */
#pragma once

#include "recipe/cell.h"

/* Whether each of the cell's archs has what came with `oldest`, such as "70" or "90a". */
bool archs_have(const struct cell *cell, const char *oldest);
/* The cell's archs, with the oldest that will do in place of those that are too old. */
char *nearest_archs(const struct cell *cell, const char *oldest);

/* `least` is a version, or a value of CUDA_VERSION such as 12080. */
char *nearest_cuda_from(const struct cell *cell, const char *least);
/* The last release of the major version that is `step` away from the cell's, unless the cell has
 * it. */
char *nearest_last_cuda(const struct cell *cell, int step);
char *nearest_cuda_of_next_major(const struct cell *cell);
char *nearest_cuda_until(const struct cell *cell, const char *last);
char *nearest_cuda_with_arch(const struct cell *cell, const char *arch);
/* For a standard of C++, such as "20". */
char *nearest_cuda_with_standard(const struct cell *cell, const char *standard);
char *nearest_cuda_with_gcc(const struct cell *cell, const char *major);

/* Only one that the cell's toolkit takes. */
char *nearest_gcc_from(const struct cell *cell, const char *major);
