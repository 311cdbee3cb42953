/*
 * What options such as -march=znver3 ask of the processor. The box's compiler says so in the macros
 * that it predefines, and so no table need know its names of processors.
 */
#pragma once

#include "recipe/cpu.h"
#include "step/attempt.h"

/* `compiler` is "gcc" or "clang". `options` has spaces between them. Raises `need`. */
int macros_ask(struct cpu_need *need, const struct attempt *attempt, const char *compiler,
	       const char *options, struct error *err);
