#include "layers.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shim.h"

#define COMPILER "/opt/cudabox/compiler"

enum { CLIMBS_KEPT = 16, CLIMB_MAX = 256 };

bool quiet_path_of(int fd, char real[PATH_MAX])
{
	char link[32];
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	long length = syscall(SYS_readlinkat, QUIET_FD, link, real, PATH_MAX - 1);
	if (length > 0)
		real[length] = '\0';
	return length > 0;
}

static bool quiet_realpath(const char *path, char real[PATH_MAX])
{
	int fd = (int)syscall(SYS_openat, QUIET_FD, path, O_PATH | O_CLOEXEC);
	if (fd < 0)
		return false;
	bool is_known = quiet_path_of(fd, real);
	close(fd);
	return is_known;
}

/* What follows the folder, if the path is that folder or lies in it; else NULL. */
static const char *below(const char *path, const char *folder)
{
	size_t length = strlen(folder);
	bool is_below =
		strncmp(path, folder, length) == 0 && (path[length] == '/' || !path[length]);
	return is_below ? path + length : NULL;
}

/* Packages add to /usr/include, but never replace a header of glibc's. */
static bool is_of_glibc(const char *header)
{
	char path[PATH_MAX];
	int length = snprintf(path, sizeof(path), SUPPORT "/share/glibc-include%s", header);
	return length < PATH_MAX && syscall(SYS_faccessat, QUIET_FD, path, F_OK) == 0;
}

/* For a path without "..". The only links that leave these layers are in the compiler's sysroot. */
static enum layers layers_of_plain(const char *path)
{
	const char *sysroot = below(path, COMPILER) ? strstr(path, "/sysroot/") : NULL;
	if (sysroot)
		path = sysroot + strlen("/sysroot");
	const char *header = below(path, "/usr/include");
	if (header)
		return is_of_glibc(header) ? LAYERS_TOOLCHAIN : LAYERS_NONE;
	if (sysroot)
		return LAYERS_NONE;
	if (below(path, COMPILER) || below(path, "/opt/cudabox/base") ||
	    below(path, "/opt/cudabox/baseline") || below(path, SUPPORT))
		return LAYERS_TOOLCHAIN;
	return below(path, "/usr/local/cuda") ? LAYERS_TOOLKIT : LAYERS_NONE;
}

/* The length of the path up to and with its last "..", or 0. */
static size_t climb_length(const char *path)
{
	size_t length = 0;
	for (const char *dots = path; (dots = strstr(dots, "/..")); dots += 3)
		if (dots[3] == '/' || !dots[3])
			length = dots + 3 - path;
	return length;
}

/* A path that ends in "..", and where it leads: "" if that is not within the layers all the way. */
struct climb {
	char path[CLIMB_MAX], real[CLIMB_MAX];
};

/* After a link, ".." does not undo the step before it, so the kernel must be asked. */
static const char *resolve_climb(const char *path, size_t length)
{
	static __thread struct climb kept[CLIMBS_KEPT];
	static __thread unsigned count;
	if (length >= CLIMB_MAX)
		return "";
	for (unsigned i = 0; i < CLIMBS_KEPT; i++)
		if (strncmp(kept[i].path, path, length) == 0 && !kept[i].path[length])
			return kept[i].real;

	struct climb climb = {"", ""};
	char real[PATH_MAX];
	memcpy(climb.path, path, length - strlen("/.."));
	bool starts_inside = layers_of(climb.path) != LAYERS_NONE;
	memcpy(climb.path, path, length);
	if (starts_inside && quiet_realpath(climb.path, real) && strlen(real) < CLIMB_MAX &&
	    layers_of_plain(real) == layers_of_plain(climb.path))
		memcpy(climb.real, real, strlen(real));
	struct climb *place = &kept[count++ % CLIMBS_KEPT];
	*place = climb;
	return place->real;
}

enum layers layers_of(const char *path)
{
	size_t length = climb_length(path);
	if (!length)
		return layers_of_plain(path);
	char plain[PATH_MAX];
	const char *start = resolve_climb(path, length);
	if (!*start || snprintf(plain, sizeof(plain), "%s%s", start, path + length) >= PATH_MAX)
		return LAYERS_NONE;
	return layers_of_plain(plain);
}
