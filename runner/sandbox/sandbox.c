#include "sandbox/sandbox.h"

#include <elf.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sandbox/cure.h"
#include "sandbox/init.h"
#include "sandbox/landlock.h"
#include "sandbox/terminal.h"
#include "util/file.h"
#include "util/interrupt.h"
#include "util/process.h"

#define NAMESPACES \
	(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS)

enum { GRACE_SECONDS = 2 };

/* The namespaces that this host has refused, so that it is asked only once. */
static unsigned refused;

struct running {
	pid_t init;
	int socket_fd;
	unsigned namespaces;
};

static void running_clear(struct running *running)
{
	cleanup_close(&running->socket_fd);
	/* Init is reaped only after every other process of the sandbox has ended. */
	if (running->init > 0 &&
	    kill(running->init, running->namespaces & CLONE_NEWPID ? SIGKILL : SIGTERM) == 0)
		waitpid(running->init, NULL, 0);
	running->init = 0;
}

static int explain(const struct sandbox_result *result, struct error *err)
{
	auto_free char *program = path_absolute("/proc/self/exe");
	auto_free char *cure = cure_for(result->reached, err->errnum, "/", program);
	fail_wrap(err, "cannot make the box");
	if (!cure)
		return -1;
	/* The kernel also says ENOSPC when it allows no more namespaces. */
	err->kind = ERROR_OTHER;
	err->errnum = 0;
	return fail_advise(err, "%s", cure);
}

static unsigned wanted_namespaces(const struct sandbox_plan *plan)
{
	if (plan->paths_mode)
		return 0;
	unsigned wanted = NAMESPACES & ~refused;
	if (plan->network)
		wanted &= ~CLONE_NEWNET;
	return wanted;
}

static int start(struct running *running, const struct sandbox_plan *plan, const int streams[3],
		 struct sandbox_result *result, struct error *err)
{
	int ends[2];
	*result = (struct sandbox_result){.reached = SANDBOX_NAMESPACES};
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(err, "cannot make a socket");
	running->socket_fd = ends[0];
	auto_close int inner = ends[1];

	/* What to do without, in the order tried. */
	static const unsigned omissions[] = {0, CLONE_NEWNET, CLONE_NEWPID,
					     CLONE_NEWNET | CLONE_NEWPID};
	unsigned wanted = wanted_namespaces(plan);
	for (size_t i = 0; i < COUNT(omissions); i++) {
		running->namespaces = wanted & ~omissions[i];
		const struct init_setup setup = {
			.plan = plan,
			.namespaces = running->namespaces,
			.uid = geteuid(),
			.gid = getegid(),
			.streams = {streams[0], streams[1], streams[2]},
			.socket_fd = inner,
		};
		running->init = (pid_t)syscall(SYS_clone, running->namespaces | SIGCHLD, NULL, NULL,
					       NULL, NULL);
		if (running->init == 0)
			init_main(&setup);
		if (running->init > 0) {
			refused |= omissions[i];
			return 0;
		}
		if (errno != ENOSPC && errno != EPERM && errno != EINVAL)
			break;
	}
	fail_errno(err, "create namespaces");
	return explain(result, err);
}

static bool readable(int fd)
{
	struct pollfd wanted = {.fd = fd, .events = POLLIN};
	return poll(&wanted, 1, INTERRUPT_POLL_MS) > 0;
}

/* Init keeps the socket open while it lives, and sends on it only to report a failure. */
static int finish(struct running *running, struct sandbox_result *result, struct error *err)
{
	while (!readable(running->socket_fd))
		if (interrupt_check(err) < 0)
			return -1;
	struct init_report report;
	if (recv(running->socket_fd, &report, sizeof(report), 0) == sizeof(report)) {
		*err = report.error;
		result->reached = report.step;
		return explain(result, err);
	}

	int status = 0;
	struct rusage usage = {0};
	if (wait4(running->init, &status, 0, &usage) < 0)
		return fail_errno(err, "wait for the box");
	running->init = 0;
	*result = (struct sandbox_result){
		.status = process_status(status),
		.peak_memory = usage.ru_maxrss * 1024,
		.mount_namespace = running->namespaces & CLONE_NEWNS,
		.net_namespace = running->namespaces & CLONE_NEWNET,
		.pid_namespace = running->namespaces & CLONE_NEWPID,
		.landlock = !running->namespaces && landlock_is_there(),
		.reached = SANDBOX_PROGRAM,
	};
	return 0;
}

/*
 * Where a container has covered parts of /proc, no new /proc may be mounted, and a pid namespace
 * needs one. The first such failure marks that namespace as refused.
 */
static bool should_retry_without_pids(const struct sandbox_result *result)
{
	if (result->reached != SANDBOX_PROC || (refused & CLONE_NEWPID))
		return false;
	refused |= CLONE_NEWPID;
	return true;
}

/* After an interrupt has ended the sandbox, passes on the output that is still unread. */
static void drain(int reader, sandbox_listener *listen, void *context)
{
	struct error ignored = ERROR_INIT;
	char chunk[65536];
	fcntl(reader, F_SETFL, O_NONBLOCK);
	for (ssize_t got; (got = read(reader, chunk, sizeof(chunk))) > 0;)
		if (listen(chunk, got, context, &ignored) < 0)
			return;
}

static void ask_to_stop(const struct running *running, int reader, sandbox_listener *listen,
			void *context)
{
	struct error ignored = ERROR_INIT;
	char chunk[65536];
	kill(running->init, SIGINT);
	for (double until = clock_now() + GRACE_SECONDS; clock_now() < until;) {
		if (!readable(reader))
			continue;
		ssize_t got = read(reader, chunk, sizeof(chunk));
		if (got <= 0 || (listen && listen(chunk, got, context, &ignored) < 0))
			return;
	}
}

static int capture(const struct sandbox_plan *plan, sandbox_listener *listen, void *context,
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

	auto_clear(running) struct running running = {.socket_fd = -1};
	if (start(&running, plan, (int[]){nothing, writer, writer}, result, err) < 0)
		return -1;
	cleanup_close(&writer);
	while (interrupt_check(err) == 0) {
		char chunk[65536];
		ssize_t got = 0;
		if (readable(reader)) {
			got = read(reader, chunk, sizeof(chunk));
			if (got <= 0)
				return finish(&running, result, err);
		}
		if (listen && listen(chunk, got, context, err) < 0)
			return -1;
	}
	if (plan->stops_gently)
		ask_to_stop(&running, reader, listen, context);
	running_clear(&running);
	if (listen)
		drain(reader, listen, context);
	return -1;
}

static int interact(const struct sandbox_plan *plan, struct sandbox_result *result,
		    struct error *err)
{
	int streams[3];
	bool needs_terminal = false;
	for (int i = 0; i < 3; i++) {
		streams[i] = isatty(i) ? -1 : i;
		needs_terminal |= streams[i] < 0;
	}
	auto_clear(running) struct running running = {.socket_fd = -1};
	if (start(&running, plan, streams, result, err) < 0)
		return -1;
	auto_close int master = needs_terminal ? terminal_receive(running.socket_fd) : -1;
	if (master >= 0 && terminal_relay(master, err) < 0)
		return -1;
	return finish(&running, result, err);
}

int sandbox_capture(const struct sandbox_plan *plan, sandbox_listener *listen, void *context,
		    struct sandbox_result *result, struct error *err)
{
	result->reached = SANDBOX_NAMESPACES;
	if (capture(plan, listen, context, result, err) == 0)
		return 0;
	return should_retry_without_pids(result) ? capture(plan, listen, context, result, err) : -1;
}

int sandbox_interact(const struct sandbox_plan *plan, struct sandbox_result *result,
		     struct error *err)
{
	if (interact(plan, result, err) == 0)
		return 0;
	return should_retry_without_pids(result) ? interact(plan, result, err) : -1;
}

int sandbox_probe(const char *anchor, struct sandbox_result *result, struct error *err)
{
	auto_clear(sandbox_plan) struct sandbox_plan empty = {.anchor = xstrdup(anchor)};
	return sandbox_capture(&empty, NULL, NULL, result, err);
}

bool sandbox_can_interpret(void)
{
	static bool is_known, can;
	if (is_known)
		return can;
	/* Nothing runs, so any folder serves as the anchor, and any machine for the rule. */
	auto_clear(sandbox_plan) struct sandbox_plan empty = {
		.anchor = xstrdup("/usr"), .foreign_machine = EM_SPARCV9, .interpreter = "/none"};
	struct sandbox_result result;
	struct error err = ERROR_INIT;
	can = sandbox_capture(&empty, NULL, NULL, &result, &err) == 0 && result.status == 0;
	is_known = err.kind != ERROR_INTERRUPTED;
	return can;
}
