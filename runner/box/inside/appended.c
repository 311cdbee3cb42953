/*
 * C_APPEND_FLAGS and CXX_APPEND_FLAGS: what NVCC_APPEND_FLAGS is to nvcc, for the host compilers.
 * CFLAGS and CXXFLAGS reach only the build systems that read them, and come before the project's
 * own options, which then win.
 */
#include "appended.h"

#include <stdlib.h>

/* NULL for a command with no input, such as `gcc -v`, and for one that mixes languages. */
static const char *variable_for(struct inputs inputs, bool is_cxx_driver)
{
	if (inputs.has_other_source || (inputs.has_c && inputs.has_cxx))
		return NULL;
	if (inputs.has_c)
		return "C_APPEND_FLAGS";
	if (inputs.has_cxx)
		return "CXX_APPEND_FLAGS";
	if (!inputs.has_objects)
		return NULL;
	return is_cxx_driver ? "CXX_APPEND_FLAGS" : "C_APPEND_FLAGS";
}

struct words appended_flags(struct inputs inputs, bool is_cxx_driver)
{
	const char *variable = variable_for(inputs, is_cxx_driver);
	struct words flags = {0}, kept = {0};
	words_split(&flags, variable ? getenv(variable) : NULL);
	for (size_t i = 0; i < flags.count; i++) {
		if (inputs.is_from_nvcc && listed(flags.items[i], "-include"))
			i++;
		else
			words_add(&kept, flags.items[i]);
	}
	return kept;
}
