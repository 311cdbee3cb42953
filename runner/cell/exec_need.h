/* Whether a cell's outputs need `cudabox exec` on this host. */
#pragma once

#include "config/settings.h"

/*
 * Why they do, as in "this host lacks libcublas.so.12"; or NULL. It downloads nothing. It leaves
 * the cell's plan in the store, so that the first `exec` is as fast as the next.
 */
char *exec_need_reason(const char *folder, const struct settings *settings);
