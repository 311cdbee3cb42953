#include "sandbox/sandbox.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sandbox/init.h"
#include "sandbox/terminal.h"
#include "util/interrupt.h"
#include "util/process.h"

#define NAMESPACES \
	(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS)

void sandbox_add(struct sandbox_plan *plan, enum mount_kind kind, const char *source,
		 const char *target)
{
	*array_push(plan) = (struct sandbox_mount){kind, xstrdup(source), xstrdup(target)};
}

void sandbox_plan_clear(struct sandbox_plan *plan)
{
	array_each (entry, plan) {
		cleanup_free(&entry->source);
		cleanup_free(&entry->target);
	}
	cleanup_free(&plan->items);
	cleanup_free(&plan->anchor);
	cleanup_free(&plan->cwd);
	strvec_clear(&plan->argv);
	strvec_clear(&plan->env);
	plan->count = 0;
}

struct running {
	pid_t init;
	int channel;
};

static void running_clear(struct running *running)
{
	cleanup_close(&running->channel);
	/* Init is reaped only after the kernel has ended every process in its namespace. */
	if (running->init > 0 && kill(running->init, SIGKILL) == 0)
		waitpid(running->init, NULL, 0);
}

static int explain(struct error *err)
{
	int reason = err->errnum;
	fail_wrap(err, "cannot make the box");
	if (reason != EPERM && reason != EACCES && reason != ENOSPC && reason != EINVAL)
		return -1;
	err->errnum = 0;
	return fail_hint(
		err,
		"cudabox needs unprivileged user namespaces. An administrator can allow them:\n"
		"  RHEL, CentOS    sysctl user.max_user_namespaces=15000 "
		"user.max_net_namespaces=15000\n"
		"  Ubuntu 23.10+   sysctl kernel.apparmor_restrict_unprivileged_userns=0\n"
		"  Debian 10       sysctl kernel.unprivileged_userns_clone=1\n"
		"  Docker          --security-opt seccomp=unconfined --security-opt "
		"apparmor=unconfined\n"
		"                  --security-opt systempaths=unconfined");
}

static int start(struct running *running, const struct sandbox_plan *plan, const int streams[3],
		 struct error *err)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(err, "cannot make a socket");
	running->channel = ends[0];
	auto_close int inner = ends[1];
	const struct init_setup setup = {
		plan, geteuid(), getegid(), {streams[0], streams[1], streams[2]}, inner};
	running->init = (pid_t)syscall(SYS_clone, NAMESPACES | SIGCHLD, NULL, NULL, NULL, NULL);
	if (running->init == 0)
		init_main(&setup);
	if (running->init > 0)
		return 0;
	fail_errno(err, "create namespaces");
	return explain(err);
}

static bool readable(int fd)
{
	struct pollfd wanted = {.fd = fd, .events = POLLIN};
	return poll(&wanted, 1, INTERRUPT_POLL_MS) > 0;
}

/* Init keeps the channel open while it lives, and sends on it only to report a failure. */
static int finish(struct running *running, struct sandbox_result *result, struct error *err)
{
	while (!readable(running->channel))
		if (interrupt_check(err) < 0)
			return -1;
	struct error report;
	if (recv(running->channel, &report, sizeof(report), 0) == sizeof(report)) {
		*err = report;
		return explain(err);
	}
	int status = 0;
	struct rusage usage = {0};
	if (wait4(running->init, &status, 0, &usage) < 0)
		return fail_errno(err, "wait for the box");
	running->init = 0;
	*result = (struct sandbox_result){process_status(status), usage.ru_maxrss * 1024};
	return 0;
}

int sandbox_capture(const struct sandbox_plan *plan, sandbox_listener *listen, void *context,
		    struct sandbox_result *result, struct error *err)
{
	int input[2] = {-1, -1}, output[2] = {-1, -1};
	bool piped = pipe2(input, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0;
	auto_close int nothing = input[0];
	auto_close int reader = output[0];
	auto_close int writer = output[1];
	cleanup_close(&input[1]);
	if (!piped)
		return fail_errno(err, "cannot make a pipe");

	auto_clear(running) struct running running = {0, -1};
	if (start(&running, plan, (int[]){nothing, writer, writer}, err) < 0)
		return -1;
	cleanup_close(&writer);
	for (;;) {
		char chunk[65536];
		ssize_t got = 0;
		if (readable(reader) && (got = read(reader, chunk, sizeof(chunk))) <= 0)
			return finish(&running, result, err);
		if (interrupt_check(err) < 0 || (listen && listen(chunk, got, context, err) < 0))
			return -1;
	}
}

int sandbox_interact(const struct sandbox_plan *plan, struct sandbox_result *result,
		     struct error *err)
{
	int streams[3];
	bool needs_terminal = false;
	for (int i = 0; i < 3; i++) {
		streams[i] = isatty(i) ? -1 : i;
		needs_terminal |= streams[i] < 0;
	}
	auto_clear(running) struct running running = {0, -1};
	if (start(&running, plan, streams, err) < 0)
		return -1;
	auto_close int master = needs_terminal ? terminal_receive(running.channel) : -1;
	if (master >= 0 && terminal_relay(master, err) < 0)
		return -1;
	return finish(&running, result, err);
}

int sandbox_probe(const char *anchor, struct error *err)
{
	const struct sandbox_plan empty = {.anchor = (char *)anchor};
	struct sandbox_result result;
	return sandbox_capture(&empty, NULL, NULL, &result, err);
}
