#pragma once

/* What the library was built with. This needs no GPU. */
const char *squares_about();

/* Sums the squares of the values on the GPU. Returns NULL, or what went wrong. */
const char *squares_sum(const float *values, int count, float *sum);
