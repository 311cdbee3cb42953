/*
 * Watches a compile with ptrace. A preloaded library would not do: it sees neither what glibc opens
 * for fopen() and dlopen(), nor anything of a static program. A seccomp filter picks the calls to
 * stop at, so that the others cost nothing.
 */
#include "cache.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/ptrace.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* The command's first process, while it runs. */
static volatile pid_t compiler;

/* The headers of glibc 2.17 lack some of the requests. */
static long request(int what, pid_t pid, long data)
{
	return syscall(SYS_ptrace, what, pid, 0L, data);
}

static void pass_on(int number)
{
	if (compiler)
		kill(compiler, number);
}

static void redirect(int stream, const char *path)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
	if (fd < 0 || dup2(fd, stream) < 0)
		die(path);
}

/* Without a watcher the selected calls would fail, so the child waits to hear that it has one. */
static _Noreturn void start(const struct command *command, const struct trace_files *files,
			    int gate_fd)
{
	bool is_watched = false;
	if (read(gate_fd, &is_watched, sizeof(is_watched)) != sizeof(is_watched))
		_exit(127);
	redirect(STDOUT_FILENO, files->out);
	redirect(STDERR_FILENO, files->err);
	setenv(WATCHED_VARIABLE, files->absences, 1);
	/* nvcc's own programs make few calls, and the shim adds it for nvcc's host compiler. */
	if (!getenv(SEED_VARIABLE))
		preload("libquiet.so");
	if (is_watched)
		calls_select();
	become(command->program, command->argv.items);
}

static bool attach(pid_t pid)
{
	/* A /proc that is not of our own pid namespace would describe other processes. */
	const char *self = realpath("/proc/self", NULL);
	if (!self || strcmp(self, format("/proc/%d", getpid())) != 0)
		return false;
	return request(PTRACE_SEIZE, pid,
		       PTRACE_O_TRACESECCOMP | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
			       PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL) == 0;
}

/* Lets a stopped process go on as it would have unwatched. */
static void resume(pid_t pid, int status)
{
	int event = status >> 16, number = WSTOPSIG(status);
	bool is_suspended = event == PTRACE_EVENT_STOP && number != SIGTRAP;
	if (is_suspended)
		request(PTRACE_LISTEN, pid, 0);
	else
		request(PTRACE_CONT, pid, event ? 0 : number);
}

static int follow(struct record *record)
{
	for (;;) {
		int status = 0;
		pid_t pid = waitpid(-1, &status, __WALL);
		if (pid < 0 && errno != EINTR)
			die("wait");
		if (pid < 0)
			continue;
		if (WIFSTOPPED(status)) {
			if (status >> 16 == PTRACE_EVENT_SECCOMP && !record->refusal)
				calls_record(record, pid);
			resume(pid, status);
		} else if (pid == compiler) {
			compiler = 0;
			return status;
		}
	}
}

int trace_run(const struct command *command, const struct trace_files *files, struct record *record)
{
	calls_note_inherited();
	int gate[2];
	if (pipe2(gate, O_CLOEXEC) < 0)
		die("pipe");
	compiler = fork();
	if (compiler < 0)
		die("fork");
	if (compiler == 0) {
		prctl(PR_SET_PDEATHSIG, SIGTERM);
		close(gate[1]);
		start(command, files, gate[0]);
	}
	/* A compiler that is told to end needs its watcher until it has removed its files. */
	signal(SIGTERM, pass_on);
	signal(SIGINT, SIG_IGN);
	signal(SIGQUIT, SIG_IGN);
	signal(SIGHUP, SIG_IGN);
	bool is_watched = attach(compiler);
	if (write(gate[1], &is_watched, sizeof(is_watched)) < 0)
		die("start the compiler");
	close(gate[0]);
	close(gate[1]);
	if (!is_watched)
		record_refuse(record, "it cannot be watched with ptrace");
	return follow(record);
}

bool trace_has_survivors(void)
{
	int status = 0;
	pid_t pid;
	while ((pid = waitpid(-1, &status, __WALL | WNOHANG)) > 0) {
		if (WIFSTOPPED(status)) {
			resume(pid, status);
			return true;
		}
	}
	return pid == 0;
}

void trace_linger(void)
{
	int status = 0;
	for (pid_t pid; (pid = waitpid(-1, &status, __WALL)) > 0;)
		if (WIFSTOPPED(status))
			resume(pid, status);
}
