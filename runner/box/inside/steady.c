/*
 * libsteady.so, which the nvcc shim preloads. In the toolkit's own programs, and in no others
 * (nvcc --run starts the user's), it fixes the process id, the temporary folder and files' times.
 */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel's struct stat. glibc's header would define the functions below as inlines. */
#include <asm/stat.h>

#define EPOCH 946684800

static pid_t fixed_pid;
static char folder[32];

static char *find_variable(const char *name)
{
	size_t length = strlen(name);
	for (char **entry = environ; entry && *entry; entry++)
		if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
			return *entry + length + 1;
	return NULL;
}

/* Not a constructor: a program's own constructors may ask first. */
static bool in_toolkit(void)
{
	static bool known;
	if (!known) {
		static const char toolkit[] = "/usr/local/cuda/";
		char path[sizeof(toolkit)] = "";
		const char *seed = find_variable("CUDABOX_NVCC_SEED");
		if (seed && readlink("/proc/self/exe", path, sizeof(path) - 1) > 0 &&
		    strcmp(path, toolkit) == 0) {
			snprintf(folder, sizeof(folder), "/tmp/nvcc-%.8s", seed);
			fixed_pid = (pid_t)strtol(seed, NULL, 16);
		}
		known = true;
	}
	return fixed_pid;
}

pid_t getpid(void)
{
	return in_toolkit() ? fixed_pid : (pid_t)syscall(SYS_getpid);
}

char *getenv(const char *name)
{
	return strcmp(name, "TMPDIR") == 0 && in_toolkit() ? folder : find_variable(name);
}

static int steadied(long result, struct stat *st)
{
	if (result == 0 && in_toolkit()) {
		st->st_mtime = EPOCH;
		st->st_mtime_nsec = 0;
	}
	return (int)result;
}

/* Programs built before glibc 2.33 call the __x forms. */
#define DEFINE(name, old_name, call, type)                     \
	int name(type what, struct stat *st);                  \
	int name(type what, struct stat *st)                   \
	{                                                      \
		return steadied(syscall(call, what, st), st);  \
	}                                                      \
	int old_name(int version, type what, struct stat *st); \
	int old_name(int version, type what, struct stat *st)  \
	{                                                      \
		(void)version;                                 \
		return steadied(syscall(call, what, st), st);  \
	}

DEFINE(stat, __xstat, SYS_stat, const char *)
DEFINE(stat64, __xstat64, SYS_stat, const char *)
DEFINE(fstat, __fxstat, SYS_fstat, int)
DEFINE(fstat64, __fxstat64, SYS_fstat, int)
