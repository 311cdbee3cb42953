#include "sandbox/init.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "sandbox/filter.h"
#include "sandbox/landlock.h"
#include "sandbox/mounts.h"
#include "sandbox/reaper.h"
#include "sandbox/terminal.h"
#include "util/file.h"
#include "util/text.h"

enum { TASK_LIMIT = 4 * REAPER_PROCESS_LIMIT };

/* An inherited descriptor is a way to the host, even one that only init holds. */
static int close_others(const struct init_setup *setup, struct error *err)
{
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	if (path_list_at(AT_FDCWD, "/proc/self/fd", &names, err) < 0)
		return -1;
	strvec_each (name, &names) {
		int fd = (int)strtol(name, NULL, 10);
		bool needed = fd <= STDERR_FILENO || fd == setup->socket_fd;
		for (int i = 0; i < 3; i++)
			needed |= fd == setup->streams[i];
		if (!needed)
			close(fd);
	}
	return 0;
}

/*
 * When process 1 dies, the kernel kills all others. The poll finds a caller that died before the
 * signal was asked for.
 */
static int tie_to_caller(int socket_fd, bool own_pids, struct error *err)
{
	struct pollfd caller = {.fd = socket_fd};
	if (prctl(PR_SET_PDEATHSIG, own_pids ? SIGKILL : SIGTERM) < 0 || poll(&caller, 1, 0) != 0)
		return fail_errno(err, "tie the box to cudabox");
	return 0;
}

static int write_setting(const char *path, const char *text, struct error *err)
{
	auto_close int fd = open(path, O_WRONLY | O_CLOEXEC);
	if (fd < 0 || write(fd, text, strlen(text)) < 0)
		return fail_errno(err, "write %s", path);
	return 0;
}

static int map_ids(int inside, uid_t uid, gid_t gid, struct error *err)
{
	auto_free char *users = xasprintf("%d %u 1\n", inside, uid);
	auto_free char *groups = xasprintf("%d %u 1\n", inside, gid);
	/* Kernels before 3.19 have no such file. */
	if (write_setting("/proc/self/setgroups", "deny", err) < 0 && err->errnum != ENOENT)
		return -1;
	if (write_setting("/proc/self/uid_map", users, err) < 0)
		return -1;
	return write_setting("/proc/self/gid_map", groups, err);
}

/* A loopback interface of the sandbox's own lets a test talk to a server that it starts. */
static int set_up_network(bool own_network, struct error *err)
{
	if (sethostname(SANDBOX_HOSTNAME, strlen(SANDBOX_HOSTNAME)) < 0 || setdomainname("", 0) < 0)
		return fail_errno(err, "set the host name");
	if (!own_network)
		return 0;
	auto_close int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
	if (fd < 0 || ioctl(fd, SIOCSIFFLAGS, &request) < 0)
		return fail_errno(err, "bring up the loopback interface");
	return 0;
}

static int drop_privileges(bool deny_network, struct error *err)
{
	for (int capability = 0; prctl(PR_CAPBSET_DROP, capability) == 0; capability++)
		continue;
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct none[2] = {{0}};
	/* Init is a copy of cudabox: its memory and /proc/1/environ hold the host's variables. */
	if (syscall(SYS_capset, &header, none) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0)
		return fail_errno(err, "drop privileges");
	return filter_load(deny_network, err);
}

static int connect_streams(const struct init_setup *setup, int *terminal, struct error *err)
{
	for (int i = 0; i < 3; i++) {
		bool is_terminal = setup->streams[i] < 0;
		if (is_terminal && *terminal < 0) {
			*terminal = terminal_make(setup->socket_fd, err);
			if (*terminal < 0)
				return -1;
		}
		if (dup2(is_terminal ? *terminal : setup->streams[i], i) < 0)
			return fail_errno(err, "connect the standard streams");
	}
	return 0;
}

static _Noreturn void exec_program(const struct sandbox_plan *plan, int terminal, int socket_fd)
{
	struct init_report report = {SANDBOX_PROGRAM, ERROR_INIT};
	struct error *err = &report.error;
	sigset_t none;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	/* A crash must not leave a core file among the outputs. */
	setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
	environ = plan->env.items;
	if (setsid() < 0 || (terminal >= 0 && ioctl(terminal, TIOCSCTTY, 0) < 0) ||
	    chdir(plan->cwd) < 0) {
		fail_errno(err, "start in %s", plan->cwd);
	} else {
		execvp(plan->argv.items[0], plan->argv.items);
		fail_errno(err, "run %s", plan->argv.items[0]);
		if (err->errnum == EACCES)
			fail_advise(
				err,
				"The store must be on a file system that is not mounted noexec.");
	}
	send(socket_fd, &report, sizeof(report), MSG_NOSIGNAL);
	_exit(EXIT_HOST);
}

static int run_program(const struct init_setup *setup, int terminal, struct error *err)
{
	pid_t program = fork();
	if (program < 0)
		return fail_errno(err, "start a process");
	if (program == 0)
		exec_program(setup->plan, terminal, setup->socket_fd);
	return reaper_wait(program, setup->namespaces & CLONE_NEWPID);
}

/*
 * From Linux 5.14, RLIMIT_NPROC counts only the sandbox's own tasks. It then holds back a fork bomb
 * until the reaper sees it.
 */
static void limit_tasks(void)
{
	struct utsname kernel;
	struct rlimit limit;
	if (uname(&kernel) == 0 && version_compare(kernel.release, "5.14") >= 0 &&
	    getrlimit(RLIMIT_NPROC, &limit) == 0 && limit.rlim_cur > TASK_LIMIT)
		setrlimit(RLIMIT_NPROC, &(struct rlimit){TASK_LIMIT, limit.rlim_max});
}

static int enter_namespaces(const struct init_setup *setup, struct init_report *report)
{
	struct error *err = &report->error;
	report->step = SANDBOX_IDS;
	/* Only the root of a user namespace can write to its binfmt_misc. */
	bool starts_as_root = setup->plan->foreign_machine != 0;
	if (map_ids(starts_as_root ? 0 : SANDBOX_UID, setup->uid, setup->gid, err) < 0)
		return -1;
	report->step = SANDBOX_LOOPBACK;
	if (set_up_network(setup->namespaces & CLONE_NEWNET, err) < 0)
		return -1;
	limit_tasks();
	if (mounts_enter(setup->plan, setup->namespaces & CLONE_NEWPID, &report->step, err) < 0)
		return -1;
	if (!starts_as_root)
		return 0;
	/* In a second user namespace, the program is the same user as in every other sandbox. */
	if (unshare(CLONE_NEWUSER) < 0)
		return fail_errno(err, "create a user namespace");
	return map_ids(SANDBOX_UID, 0, 0, err);
}

static int set_up(const struct init_setup *setup, int *terminal, struct init_report *report)
{
	const struct sandbox_plan *plan = setup->plan;
	struct error *err = &report->error;
	if (close_others(setup, err) < 0 || reaper_start(err) < 0 ||
	    tie_to_caller(setup->socket_fd, setup->namespaces & CLONE_NEWPID, err) < 0)
		return -1;
	if (setup->namespaces && enter_namespaces(setup, report) < 0)
		return -1;
	/* The filter comes last, because it denies the mount calls made before it. */
	report->step = SANDBOX_FILTER;
	if (connect_streams(setup, terminal, err) < 0)
		return -1;
	bool uses_landlock = !setup->namespaces && landlock_is_there();
	if (uses_landlock && landlock_enter(plan, err) < 0)
		return -1;
	bool deny_network = !plan->network && !(setup->namespaces & CLONE_NEWNET);
	return drop_privileges(deny_network, err);
}

void init_main(const struct init_setup *setup)
{
	/*
	 * Ignored signals would stay ignored in the program. The defaults do not endanger process
	 * 1, which gets no signal that it does not catch.
	 */
	for (int number = 1; number < NSIG; number++)
		signal(number, SIG_DFL);
	umask(022);
	/* A session of its own takes the user's terminal out of reach. */
	setsid();

	struct init_report report = {SANDBOX_PROGRAM, ERROR_INIT};
	int status = -1, terminal = -1;
	if (set_up(setup, &terminal, &report) == 0)
		status = setup->plan->argv.count ? run_program(setup, terminal, &report.error) : 0;
	if (status < 0)
		send(setup->socket_fd, &report, sizeof(report), MSG_NOSIGNAL);
	_exit(status < 0 ? EXIT_HOST : status);
}
