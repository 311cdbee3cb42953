#include "sandbox/reaper.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/interrupt.h"
#include "util/process.h"

#define WATCH_SECONDS 0.1

static sigset_t awaited(void)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGCHLD);
	sigaddset(&set, SIGTERM);
	sigaddset(&set, SIGINT);
	return set;
}

int reaper_start(struct error *err)
{
	sigset_t set = awaited();
	if (sigprocmask(SIG_BLOCK, &set, NULL) < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
		return fail_errno(err, "watch over the box's processes");
	return 0;
}

static bool is_our_child(int proc, const char *name)
{
	char path[300], line[512] = "";
	snprintf(path, sizeof(path), "%s/stat", name);
	auto_close int fd = openat(proc, path, O_RDONLY | O_CLOEXEC);
	if (fd < 0 || read(fd, line, sizeof(line) - 1) <= 0)
		return false;
	/* The line is "PID (NAME) STATE PARENT ...", where the state is one letter. */
	const char *after_name = strrchr(line, ')');
	return after_name && strlen(after_name) > 4 && strtol(after_name + 4, NULL, 10) == getpid();
}

/* Counts the processes in /proc, and sends `signal`, unless it is 0, to our own children. */
static int scan(int signal)
{
	int count = 0;
	DIR *proc = opendir("/proc");
	for (const struct dirent *entry; proc && (entry = readdir(proc));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		if (pid <= 0)
			continue;
		count++;
		if (signal && is_our_child(dirfd(proc), entry->d_name))
			kill(pid, signal);
	}
	if (proc)
		closedir(proc);
	return count;
}

/* Kills our children until none is left: the children of each that dies become ours. */
static void end_descendants(void)
{
	for (pid_t ended; (ended = waitpid(-1, NULL, WNOHANG)) >= 0;)
		if (!ended && scan(SIGKILL))
			waitpid(-1, NULL, 0);
}

int reaper_wait(pid_t program, bool own_pids)
{
	sigset_t set = awaited();
	int status = -1, reaped = 0;
	for (double counted = clock_now(); status < 0;) {
		siginfo_t info;
		const struct timespec pause = {.tv_nsec = (long)(WATCH_SECONDS * 1e9)};
		int received = sigtimedwait(&set, &info, &pause);
		/* The box itself must not be able to end its process 1. */
		if (received == SIGTERM && !own_pids)
			status = 128 + SIGTERM;
		if (received == SIGINT)
			kill(-program, SIGINT);
		for (pid_t ended; (ended = waitpid(-1, &reaped, WNOHANG)) > 0;)
			if (ended == program)
				status = process_status(reaped);
		if (!own_pids || clock_now() - counted < WATCH_SECONDS)
			continue;
		counted = clock_now();
		if (scan(0) > REAPER_PROCESS_LIMIT) {
			kill(-1, SIGKILL);
			dprintf(STDERR_FILENO,
				"\ncudabox: the box was ended for having more than %d processes\n",
				REAPER_PROCESS_LIMIT);
			status = 128 + SIGKILL;
		}
	}
	/* When process 1 exits, the kernel does this. */
	if (!own_pids)
		end_descendants();
	return status;
}
