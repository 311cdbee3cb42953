/*
 * The paths that a layer's id stands for, so that the cache need not look at them. Both the watcher
 * and libquiet.so use this, so it allocates nothing and makes only quiet calls.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>

/*
 * A system call is *quiet* if it has this for a folder's descriptor: the watcher does not stop it.
 * The kernel ignores the descriptor of an absolute path, and refuses this one for any other.
 */
#define QUIET_FD (-0x43554441L)

enum layers {
	LAYERS_NONE,
	LAYERS_TOOLCHAIN, /* glibc, the compiler and cudabox's own files. Every key covers these. */
	LAYERS_TOOLKIT,
};

/* Where an absolute path leads, whether or not a file is there. LAYERS_NONE if it may be elsewhere.
 */
enum layers layers_of(const char *path);
/* The path of an open file, with no link in it. */
bool quiet_path_of(int fd, char real[PATH_MAX]);
