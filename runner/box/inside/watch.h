/* What libwatch.so and the shim agree on. The log is a sequence of "STAMP PATH", each with a NUL.
 */
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#define WATCH_VARIABLE "CUDABOX_WATCH"

/* It changes when a file is written, replaced, made or removed. A folder's entries do not count. */
static inline long long stamp_of(const char *path)
{
	struct stat st;
	if (fstatat(AT_FDCWD, path, &st, 0) < 0)
		return 0;
	return S_ISDIR(st.st_mode) ? 1 : st.st_ctim.tv_sec * 1000000000LL + st.st_ctim.tv_nsec;
}
