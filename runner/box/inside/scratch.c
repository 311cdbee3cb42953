/*
 * Part of libeveryone.so. CMake runs each probe in a folder with a random name, which the probe may
 * put into its program. Here that folder gets the first free number instead, so that the compile
 * cache knows the probe again.
 */
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define BLANK "XXXXXX"
#define PROBE "/CMakeScratch/TryCompile-" BLANK

enum { ATTEMPTS = 1000000 };

static bool ends_with(const char *text, const char *end)
{
	size_t length = strlen(text);
	return length >= strlen(end) && strcmp(text + length - strlen(end), end) == 0;
}

/* glibc's own mkdtemp() is out of reach without libdl, but mkstemp() chooses names in the same way.
 */
static bool choose_at_random(char *path, char *blank)
{
	memcpy(blank, BLANK, sizeof(BLANK));
	int fd = mkstemp(path);
	return fd >= 0 && close(fd) == 0 && unlink(path) == 0;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's is reserved. */
char *mkdtemp(char *path)
{
	if (!ends_with(path, BLANK)) {
		errno = EINVAL;
		return NULL;
	}
	const bool is_for_probe = ends_with(path, PROBE);
	char *blank = path + strlen(path) - strlen(BLANK);
	for (unsigned number = 0; number < ATTEMPTS; number++) {
		if (is_for_probe)
			snprintf(blank, sizeof(BLANK), "%06u", number);
		else if (!choose_at_random(path, blank))
			return NULL;
		if (mkdir(path, 0700) == 0)
			return path;
		if (errno != EEXIST)
			return NULL;
	}
	return NULL;
}
