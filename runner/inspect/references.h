/* Whether the code or the data of an x86-64 binary refers to an address. It needs no symbols. */
#pragma once

#include "inspect/cudart.h"

/* Sorts the targets. The code from `skip` up to `skip_end` does not count. */
bool references_any(const struct elf_file *elf, struct addresses *targets, uint64_t skip,
		    uint64_t skip_end);
