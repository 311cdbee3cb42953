/* A quick look at the text of a C, C++ or CUDA file. It heeds neither conditions nor comments. */
#pragma once

#include "util/strvec.h"

/*
 * Pushes the names in the file's #include lines. Returns whether it knows CUDA only as nvcc: it
 * tests __NVCC__, and none of clang's macros.
 */
bool includes_read(const char *path, struct strvec *names);
