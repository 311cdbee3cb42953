/*
 * libsteady.so, which the nvcc shim preloads. In the toolkit's own programs, and in no others
 * (nvcc --run starts the user's), it fixes the process id, the temporary folder and files' times,
 * and makes nvlinks take turns.
 */
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel's struct stat. glibc's headers would define the functions below as inlines. */
#include <asm/stat.h>
#include <linux/fcntl.h>

/* On other architectures, glibc's struct stat may differ from the kernel's. */
#if !defined(__x86_64__) && !defined(__aarch64__)
#error "steady.c knows only the struct stat of x86-64 and Arm64"
#endif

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
	return fixed_pid != 0;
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

/*
 * With --threads, the nvlinks of all archs end by reading and rewriting one NAME.reg.c, and one
 * that reads while another writes fails. Each looks for that file first, and from then on holds a
 * lock.
 */
static void take_turn(const char *path)
{
	if (strcmp(program_invocation_short_name, "nvlink") != 0 || !strstr(path, ".reg.c") ||
	    !in_toolkit())
		return;
	struct flock byte = {.l_type = F_WRLCK, .l_start = fixed_pid, .l_len = 1};
	long fd = syscall(SYS_openat, AT_FDCWD, "/run/lock/cudabox-nvlink",
			  O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	syscall(SYS_fcntl, fd, F_SETLKW, &byte);
}

static int stat_path(const char *path, struct stat *st)
{
	take_turn(path);
	return steadied(syscall(SYS_newfstatat, AT_FDCWD, path, st, 0), st);
}

static int stat_descriptor(int fd, struct stat *st)
{
	return steadied(syscall(SYS_fstat, fd, st), st);
}

/* Programs built before glibc 2.33 call the __x forms. */
#define DEFINE(name, old_name, call, type)                     \
	int name(type what, struct stat *st);                  \
	int name(type what, struct stat *st)                   \
	{                                                      \
		return call(what, st);                         \
	}                                                      \
	int old_name(int version, type what, struct stat *st); \
	int old_name(int version, type what, struct stat *st)  \
	{                                                      \
		(void)version;                                 \
		return call(what, st);                         \
	}

DEFINE(stat, __xstat, stat_path, const char *)
DEFINE(stat64, __xstat64, stat_path, const char *)
DEFINE(fstat, __fxstat, stat_descriptor, int)
DEFINE(fstat64, __fxstat64, stat_descriptor, int)
