/*
 * A library to preload. With KILL_AT=N it kills the process group just before its Nth change to
 * the file system, so that a test can meet moments that are too short to be met by chance.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static long *changes_left; /* One count for the process and all its forks. */
static pid_t group;

__attribute__((constructor)) static void begin(void)
{
	const char *number = getenv("KILL_AT");
	changes_left =
		mmap(NULL, sizeof(long), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (!number || changes_left == MAP_FAILED)
		abort();
	*changes_left = strtol(number, NULL, 10);
	group = getpgrp();
	unsetenv("LD_PRELOAD");
}

/* A box is outside the group, and its set-up is not counted. */
static void count_change(void)
{
	if (getpgrp() == group && __atomic_sub_fetch(changes_left, 1, __ATOMIC_SEQ_CST) == 0)
		kill(0, SIGKILL);
}

#define COUNTED(name, parameters, ...)                                         \
	int name parameters                                                    \
	{                                                                      \
		count_change();                                                \
		return ((typeof(name) *)dlsym(RTLD_NEXT, #name))(__VA_ARGS__); \
	}

/* A file that was only just made is met by the call that comes after it, such as fchmod. */
COUNTED(fchmod, (int fd, mode_t mode), fd, mode)
COUNTED(flock, (int fd, int operation), fd, operation)
COUNTED(mkdir, (const char *path, mode_t mode), path, mode)
COUNTED(mkdirat, (int fd, const char *path, mode_t mode), fd, path, mode)
COUNTED(rename, (const char *old, const char *new), old, new)
COUNTED(rmdir, (const char *path), path)
COUNTED(unlink, (const char *name), name)
COUNTED(unlinkat, (int fd, const char *name, int flag), fd, name, flag)
