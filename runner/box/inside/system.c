/* Files, processes and settings, for the rest of the shim. */
#include "shim.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

char *format(const char *pattern, ...)
{
	va_list args;
	va_start(args, pattern);
	char *text = NULL;
	if (vasprintf(&text, pattern, args) < 0)
		die("memory");
	va_end(args);
	return text;
}

void die(const char *what)
{
	fprintf(stderr, "cudabox: %s: %s\n", what, strerror(errno));
	exit(127);
}

void *allocate(size_t size)
{
	void *bytes = malloc(size);
	if (!bytes)
		die("memory");
	return bytes;
}

char *read_file(const char *path, size_t *length)
{
	/* A pipe must be left for the compiler to read. */
	struct stat st;
	FILE *file = stat(path, &st) == 0 && S_ISREG(st.st_mode) ? fopen(path, "rbe") : NULL;
	if (!file)
		return NULL;
	char *bytes = allocate(st.st_size + 1);
	size_t got = fread(bytes, 1, st.st_size, file);
	fclose(file);
	bytes[got] = '\0';
	if (length)
		*length = got;
	return bytes;
}

bool write_file(const char *path, const char *bytes, size_t length)
{
	unlink(path);
	FILE *file = fopen(path, "wbe");
	if (!file)
		return false;
	bool whole = fwrite(bytes, 1, length, file) == length;
	return fclose(file) == 0 && whole;
}

static const char *read_settings(const char *name)
{
	/* In paths mode the root layer is not at /, but the shim is always in its usr/bin. */
	const char *text = NULL, *path = format("/etc/cudabox/%s", name);
	char *self = realpath("/proc/self/exe", NULL);
	if (self)
		text = read_file(format("%s/../..%s", dirname(self), path), NULL);
	if (!text)
		text = read_file(path, NULL);
	if (!text)
		die(path);
	return text;
}

static const char *value_in(const char *text, const char *name)
{
	char *start = format("\n%s=", name);
	const char *value = strstr(text, start);
	value = value ? value + strlen(start) : "";
	return format("%.*s", (int)strcspn(value, "\n"), value);
}

const char *setting(const char *name)
{
	static const char *text;
	if (!text)
		text = read_settings("shim.conf");
	return value_in(text, name);
}

const char *cache_setting(const char *name)
{
	static const char *text;
	if (!text)
		text = read_settings("cache.conf");
	return value_in(text, name);
}

bool has_fixed_paths(void)
{
	return strcmp(setting("fixed_paths"), "yes") == 0;
}

bool may_be_suspended(void)
{
	int fd = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	return fd >= 0 && close(fd) == 0;
}

bool forces_archs(void)
{
	return strcmp(setting("force_arch"), "yes") == 0;
}

const char *arch_number(const char *arch)
{
	return format("%.*s", (int)strcspn(arch, "+"), arch);
}

void preload(const char *library)
{
	const char *others = getenv("LD_PRELOAD");
	setenv("LD_PRELOAD",
	       format("%s%s" SUPPORT "/lib/%s", others ? others : "", others ? ":" : "", library),
	       1);
}

void become(const char *program, char *const *argv)
{
	execv(program, argv);
	die(program);
}

int run(const char *program, char *const *argv, const char *log)
{
	signal(SIGCHLD, SIG_DFL);
	pid_t child = fork();
	if (child < 0)
		die("fork");
	if (child == 0) {
		/* Whoever kills the shim means to kill the compiler. */
		prctl(PR_SET_PDEATHSIG, SIGTERM);
		int fd = log ? open(log, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600) : -1;
		if (log && (dup2(fd, STDOUT_FILENO) < 0 || dup2(fd, STDERR_FILENO) < 0))
			_exit(127);
		become(program, argv);
	}
	int status = 0;
	while (waitpid(child, &status, 0) < 0)
		if (errno != EINTR)
			die("wait");
	return status;
}

void exit_like(int status)
{
	if (WIFSIGNALED(status)) {
		signal(WTERMSIG(status), SIG_DFL);
		raise(WTERMSIG(status));
	}
	exit(WIFEXITED(status) ? WEXITSTATUS(status) : 127);
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *where)
{
	(void)st;
	(void)type;
	(void)where;
	remove(path);
	return 0;
}

void remove_folder(const char *path)
{
	nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}
