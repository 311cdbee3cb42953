/* The processor that a host compiler builds for: the recipe's `cpu`, and never the builder's. */
#pragma once

#include "shim.h"

/* The options about the processor, such as -march=haswell and -mno-avx, in their order. */
struct words cpu_options_in(const struct command *command, const struct words *words);
/*
 * The options for the recipe's `cpu`, to go before all others. There are none if the recipe has no
 * `cpu`, or if the command or its `appended` options choose an -march, or on Arm an -mcpu, other
 * than native.
 */
struct words cpu_defaults(const struct command *command, const struct words *appended,
			  bool is_clang);
/* Whether clang is told to build for another kind of processor, such as wasm32. */
bool cpu_is_another(const struct words *flat);
/* Replaces each option that says native. Returns whether there was one. */
bool cpu_replace_native(struct words *words, bool is_clang);
