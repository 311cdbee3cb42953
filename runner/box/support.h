/* The support layer: the sources in inside/, compiled in a box by the cell's own gcc. */
#pragma once

#include "box/merge.h"

/* The base, baseline and compiler layers must be in the store. */
int support_assemble(struct assembly *assembly, struct error *err);
