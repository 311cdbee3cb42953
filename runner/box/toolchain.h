/*
 * The compiler layer: conda-forge's compiler, configured to behave as a system's own. It compiles
 * against the box's glibc, adds no RPATH, and links the C++ runtime that the recipe asks for.
 */
#pragma once

#include "box/merge.h"

int toolchain_assemble(struct assembly *assembly, struct error *err);
