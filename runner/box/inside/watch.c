/*
 * libwatch.so, which the shim preloads while it preprocesses. It logs each path that gcc's
 * preprocessor asks for, found or not: a header that is missing today may shadow another tomorrow.
 */
#include "watch.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static void note(const char *path)
{
	static int log = -1;
	/* gcc 7 reads a random seed, which preprocessing has no use for. */
	if (strncmp(program_invocation_short_name, "cc1", 3) != 0 ||
	    strcmp(path, "/dev/urandom") == 0)
		return;
	int reason = errno;
	if (log < 0)
		log = (int)syscall(SYS_open, getenv(WATCH_VARIABLE),
				   O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
	/* A log with a gap must not pass for a whole one. */
	if (dprintf(log, "%lld %s%c", stamp_of(path), path, 0) < 0)
		_exit(1);
	errno = reason;
}

/* Under other names, since glibc's headers declare these, and some as inlines. */
#define DEFINE(suffix)                                                                   \
	int watched_open##suffix(const char *, int, int) __asm__("open" #suffix);        \
	int watched_open##suffix(const char *path, int flags, int mode)                  \
	{                                                                                \
		note(path);                                                              \
		return (int)syscall(SYS_open, path, flags, mode);                        \
	}                                                                                \
	int watched_stat##suffix(const char *, void *) __asm__("stat" #suffix);          \
	int watched_stat##suffix(const char *path, void *st)                             \
	{                                                                                \
		note(path);                                                              \
		return (int)syscall(SYS_stat, path, st);                                 \
	}                                                                                \
	int watched_xstat##suffix(int, const char *, void *) __asm__("__xstat" #suffix); \
	int watched_xstat##suffix(int version, const char *path, void *st)               \
	{                                                                                \
		(void)version;                                                           \
		return watched_stat##suffix(path, st);                                   \
	}

DEFINE()
DEFINE(64)

/* Only __TIMESTAMP__ asks for this. A file's time is no more to be remembered than a device. */
char *asctime(const struct tm *moment)
{
	static char text[64];
	note("/dev/null");
	return asctime_r(moment, text);
}
