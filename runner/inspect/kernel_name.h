/* A name for a kernel that people can read, and that is the same with every toolkit. */
#pragma once

#include <stdbool.h>

/*
 * Leaves out what toolkits spell differently: the hashes of anonymous namespaces and static
 * functions, and the versioned namespaces of Thrust, CUB and libcu++.
 *
 * With `demangle`, the host's libstdc++ demangles it, if there is one. A short symbol can stand for
 * a name of many gigabytes, and that library cannot be stopped. Such a symbol ends the process by
 * SIGVTALRM, so demangle only in a worker.
 */
char *kernel_name(const char *symbol, bool demangle);
/*
 * From such a name, the one by which kernels are matched. Thrust and CUB move their kernels among
 * namespaces, and rename their tuning policies, in most releases; so for theirs both are left out.
 */
char *kernel_name_for_matching(const char *name);
