/*
 * libquiet.so, which a watched host compiler preloads. A preprocessor names a path some 5,000 times
 * even for a small CUDA file, and a stop for each would double its time. Nearly all of those paths
 * are in the toolchain, or lead nowhere. This library uses the first kind with quiet calls (see
 * layers.h), and names the second in a file for the watcher to read afterwards.
 *
 * It only saves time: whatever it does not take for such a path, the watcher sees as before.
 */
#undef _FORTIFY_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cache.h"
#include "layers.h"

static const char *absences;
static bool is_under_nvcc;

__attribute__((constructor)) static void start(void)
{
	absences = getenv(WATCHED_VARIABLE);
	is_under_nvcc = getenv(SEED_VARIABLE);
}

static bool note_absence(const char *use)
{
	long fd = syscall(SYS_openat, QUIET_FD, absences, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC,
			  0600);
	if (fd < 0)
		return false;
	size_t size = strlen(use) + 1;
	bool is_whole = write((int)fd, use, size) == (ssize_t)size;
	close((int)fd);
	return is_whole;
}

/* If there is no such file, the watcher has been told. */
static bool is_absent(enum use kind, const char *path)
{
	char folder[PATH_MAX], use[PATH_MAX];
	*folder = '\0';
	if (*path != '/' && !getcwd(folder, sizeof(folder)))
		return false;
	if (snprintf(use, sizeof(use), "%c%s%s%s", kind, folder, *folder ? "/" : "", path) >=
	    PATH_MAX)
		return false;
	const char *whole = use + 1;
	/* What such a path means depends on who asks. */
	if (strstr(whole, "/proc/") || strstr(whole, "/dev/"))
		return false;
	return syscall(SYS_faccessat, QUIET_FD, whole, F_OK) < 0 && errno == ENOENT &&
	       note_absence(use);
}

enum way { WATCHED, QUIETLY, NOT_AT_ALL };

/* How to make a call that only reads. With NOT_AT_ALL, errno is set. */
static enum way way_to(enum use kind, const char *path)
{
	if (!absences || !path || !*path)
		return WATCHED;
	int before = errno;
	enum layers layers = *path == '/' ? layers_of(path) : LAYERS_NONE;
	/* nvcc's own key covers the toolkit. */
	bool is_covered = layers == LAYERS_TOOLCHAIN || (layers == LAYERS_TOOLKIT && is_under_nvcc);
	if (!is_covered && is_absent(kind, path)) {
		errno = ENOENT;
		return NOT_AT_ALL;
	}
	errno = before;
	return is_covered ? QUIETLY : WATCHED;
}

static long folder_for(enum way way)
{
	return way == QUIETLY ? QUIET_FD : AT_FDCWD;
}

static int open_file(const char *path, int flags, va_list more)
{
	bool only_reads = (flags & O_ACCMODE) == O_RDONLY && !(flags & (O_CREAT | O_TRUNC));
	/* These would also act on a link that leads nowhere. */
	bool follows = !(flags & (O_NOFOLLOW | O_PATH));
	enum way way = only_reads && follows ? way_to(USE_READ, path) : WATCHED;
	if (way == NOT_AT_ALL)
		return -1;
	mode_t mode = only_reads ? 0 : va_arg(more, mode_t);
	return (int)syscall(SYS_openat, folder_for(way), path, flags, mode);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved. */
#define DEFINE_OPEN(name)                              \
	int name(const char *path, int flags, ...)     \
	{                                              \
		va_list more;                          \
		va_start(more, flags);                 \
		int fd = open_file(path, flags, more); \
		va_end(more);                          \
		return fd;                             \
	}

DEFINE_OPEN(open)
DEFINE_OPEN(open64)

/* glibc's asks about each folder on the way. */
char *realpath(const char *path, char *resolved)
{
	enum way way = way_to(USE_LOOKED, path);
	if (way == NOT_AT_ALL)
		return NULL;
	/* The watcher's note of this one call covers the real path. */
	long fd = syscall(SYS_openat, folder_for(way), path, O_PATH | O_CLOEXEC);
	if (fd < 0)
		return NULL;
	char real[PATH_MAX];
	bool is_known = quiet_path_of((int)fd, real);
	close((int)fd);
	if (!is_known)
		return NULL;
	return resolved ? memcpy(resolved, real, strlen(real) + 1) : strdup(real);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
