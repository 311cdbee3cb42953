#include "sandbox/filter.h"

#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/utsname.h>

#include "util/text.h"

/* The kernel looks only at the low half of an int argument, so the filter must too. */
#define INT_EQUALS(index, value) SCMP_CMP(index, SCMP_CMP_MASKED_EQ, 0xffffffffU, value)

static const char *const denied[] = {
	/* These could rearrange the sandbox. */
	"mount",
	"umount2",
	"pivot_root",
	"chroot",
	"unshare",
	"setns",
	"open_by_handle_at",
	/* No namespace covers the user's keyring, the kernel's log or these other parts of it. */
	"add_key",
	"keyctl",
	"request_key",
	"syslog",
	"acct",
	"quotactl",
	"uselib",
	"bpf",
	"userfaultfd",
	"perf_event_open",
};

/*
 * These answer as on an old kernel, so that programs fall back to calls that the filter can judge:
 * io_uring (425 to 427), the new mount calls (428 to 433, 442) and clone3 (435). By number, since
 * an old libseccomp lacks their names, and from 424 on all architectures number alike.
 */
static const int absent[] = {425, 426, 427, 428, 429, 430, 431, 432, 433, 435, 442};

static int deny_calls(scmp_filter_ctx filter)
{
	int result = 0;
	for (size_t i = 0; !result && i < COUNT(denied); i++) {
		int number = seccomp_syscall_resolve_name(denied[i]);
		/* Lower numbers stand for calls that only other architectures have. */
		if (number >= __NR_SCMP_ERROR)
			result = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), number, 0);
	}
	for (size_t i = 0; !result && i < COUNT(absent); i++)
		result = seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), absent[i], 0);

	/* Before 4.8 a tracer can change a call after the filter has passed it. */
	struct utsname kernel;
	if (!result && uname(&kernel) == 0 && version_compare(kernel.release, "4.8") < 0)
		result = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(ptrace), 0);
	return result;
}

static int deny_arguments(scmp_filter_ctx filter, bool deny_network)
{
	const uint32_t refuse = SCMP_ACT_ERRNO(EPERM), unknown = SCMP_ACT_ERRNO(EAFNOSUPPORT);
	int result = seccomp_rule_add(filter, refuse, SCMP_SYS(clone), 1,
				      SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER));
	/* Either request could type commands into a terminal. */
	static const unsigned typing[] = {TIOCSTI, TIOCLINUX};
	for (size_t i = 0; !result && i < COUNT(typing); i++)
		result = seccomp_rule_add(filter, refuse, SCMP_SYS(ioctl), 1,
					  INT_EQUALS(1, typing[i]));

	/* Some other families, vsock for one, know nothing of network namespaces. */
	for (unsigned family = AF_INET; !result && family < AF_NETLINK; family++)
		if (deny_network || (family != AF_INET && family != AF_INET6))
			result = seccomp_rule_add(filter, unknown, SCMP_SYS(socket), 1,
						  SCMP_A0(SCMP_CMP_EQ, family, 0));
	if (result)
		return result;
	return seccomp_rule_add(filter, unknown, SCMP_SYS(socket), 1,
				SCMP_A0(SCMP_CMP_GT, AF_NETLINK, 0));
}

int filter_load(bool deny_network, struct error *err)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	if (!filter)
		return fail(err, "libseccomp does not start");
	/* Calls of another architecture, such as 32-bit ones, would get round every rule. */
	int result = seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS));
	if (!result)
		result = deny_calls(filter);
	if (!result)
		result = deny_arguments(filter, deny_network);
	if (!result)
		result = seccomp_load(filter);
	seccomp_release(filter);
	errno = -result;
	return result ? fail_errno(err, "load the seccomp filter") : 0;
}
