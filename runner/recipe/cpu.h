/* Processor levels, such as x86-64-v3: which instructions the outputs may use. */
#pragma once

#include "config/platform.h"
#include "util/error.h"

/* The level that `cpu` in [host] names. */
char *cpu_parse(const struct platform *platform, const char *value, struct error *err);
