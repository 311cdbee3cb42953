/*
 * The system calls, by what they mean to the cache. Calls that touch no path run at full speed,
 * calls with a path are recorded, and any other call keeps the compile out of the cache.
 */
#include "cache.h"

#include <dirent.h>
#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/user.h>
#include <unistd.h>

#include "layers.h"

/*
 * Each architecture has its own numbers for system calls, and registers for arguments. The headers
 * of Linux 3.10 lack the numbers that are given here.
 */
#if defined(__x86_64__)
enum { CALL_GETRANDOM = 318, CALL_STATX = 332, CALL_RSEQ = 334 };
#define REGISTERS struct user_regs_struct
#define NUMBER_IN(r) (r).orig_rax
#define ARGUMENTS_IN(r) (r).rdi, (r).rsi, (r).rdx, (r).r10
#elif defined(__aarch64__)
#include <asm/ptrace.h>
enum { CALL_GETRANDOM = 278, CALL_STATX = 291, CALL_RSEQ = 293 };
#define REGISTERS struct user_pt_regs
#define NUMBER_IN(r) (r).regs[8]
#define ARGUMENTS_IN(r) (r).regs[0], (r).regs[1], (r).regs[2], (r).regs[3]
#else
#error "calls.c knows only the system calls and registers of x86-64 and Arm64"
#endif
enum { CALL_CLOSE_RANGE = 436, CALL_FACCESSAT2 = 439 };

/* Larger pages end at multiples of this too. */
enum { SMALLEST_PAGE = 4096 };

/* clang-format off */
static const int harmless[] = {
	/* On descriptors, whose opening was seen. */
	SYS_write, SYS_close, SYS_fstat, SYS_lseek, SYS_pread64, SYS_pwrite64, SYS_writev,
	SYS_ioctl, SYS_fcntl, SYS_flock, SYS_dup, SYS_dup3, SYS_pipe2,
	SYS_ppoll, SYS_pselect6, SYS_ftruncate, SYS_fallocate, SYS_fadvise64, SYS_fsync,
	SYS_fdatasync, SYS_fstatfs, SYS_fchdir, SYS_socket, CALL_CLOSE_RANGE,
	/* Memory. */
	SYS_brk, SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_msync,
	/* Signals and waiting. */
	SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_rt_sigsuspend,
	SYS_rt_sigtimedwait, SYS_sigaltstack, SYS_kill, SYS_tgkill, SYS_setitimer, SYS_futex,
	SYS_nanosleep, SYS_clock_nanosleep, SYS_sched_yield, SYS_restart_syscall,
	/* Processes and threads. New ones are watched too. */
	SYS_clone, SYS_wait4, SYS_waitid, SYS_exit, SYS_exit_group,
	SYS_prctl, SYS_personality, SYS_set_tid_address, SYS_set_robust_list,
	CALL_RSEQ, SYS_setrlimit, SYS_prlimit64, SYS_umask,
	/* Questions about the process and the machine. */
	SYS_getcwd, SYS_getpid, SYS_getppid, SYS_gettid, SYS_getpgid, SYS_getuid, SYS_geteuid,
	SYS_getgid, SYS_getegid, SYS_getgroups, SYS_getpeername, SYS_getrlimit, SYS_getrusage,
	SYS_times, SYS_gettimeofday, SYS_clock_gettime, SYS_clock_getres, SYS_sysinfo,
	SYS_uname, SYS_sched_getaffinity, SYS_sched_get_priority_min, SYS_sched_get_priority_max,
	CALL_GETRANDOM,
#if defined(__x86_64__)
	/* Calls that Arm64 never had. */
	SYS_dup2, SYS_pipe, SYS_poll, SYS_select, SYS_alarm, SYS_fork, SYS_vfork, SYS_arch_prctl,
	SYS_getpgrp, SYS_time,
#endif
};
/* clang-format on */

enum { HARMLESS_COUNT = sizeof(harmless) / sizeof(*harmless) };

void calls_select(void)
{
	const struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
	const struct sock_filter stop = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE);
	/* The box's own filter refuses the calls of other architectures. */
	struct sock_filter code[2 * HARMLESS_COUNT + 11] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		/* read() stops only for standard input, whose opening may not have been seen. */
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_read, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[0])),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, STDIN_FILENO, 2 * HARMLESS_COUNT + 6, 0),
		allow,
	};
	unsigned short length = 5;
	for (size_t i = 0; i < HARMLESS_COUNT; i++) {
		code[length++] =
			(struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, harmless[i], 0, 1);
		code[length++] = allow;
	}
	/* No other first argument, be it a number or an address, has all the bits of QUIET_FD. */
	const struct sock_filter unless_quiet[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[0])),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)QUIET_FD, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[0]) + 4),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, UINT32_MAX, 0, 1),
		allow,
		stop,
	};
	for (size_t i = 0; i < sizeof(unless_quiet) / sizeof(*unless_quiet); i++)
		code[length++] = unless_quiet[i];
	/* If this fails, no output is recorded, and so nothing is cached. */
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0)
		prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){length, code});
}

/* The files and pipes that the compile was handed open. No key covers what is read from them. */
static struct words inherited;

static const char *identity_of(const char *path)
{
	struct stat st;
	if (stat(path, &st) < 0)
		return "";
	return format("%lu %lu", st.st_dev, st.st_ino);
}

void calls_note_inherited(void)
{
	DIR *dir = opendir("/proc/self/fd");
	if (!dir)
		return;
	for (const struct dirent *entry; (entry = readdir(dir));)
		words_add(&inherited, identity_of(format("/proc/self/fd/%s", entry->d_name)));
	closedir(dir);
}

static bool has_inherited_input(pid_t pid)
{
	const char *input = identity_of(format("/proc/%d/fd/0", pid));
	for (size_t i = 0; i < inherited.count; i++)
		if (strcmp(input, inherited.items[i]) == 0)
			return true;
	return false;
}

/* The process that has stopped. */
struct caller {
	struct record *record;
	pid_t pid;
};

/* Reads less than `size` where the memory ends, which it does only at the end of a page. */
static ssize_t read_memory(pid_t pid, uintptr_t address, void *bytes, size_t size)
{
	size_t on_page = SMALLEST_PAGE - address % SMALLEST_PAGE;
	size_t first = size < on_page ? size : on_page;
	/* NOLINTBEGIN(performance-no-int-to-ptr): the addresses are another process's. */
	struct iovec here = {bytes, size}, there[] = {{(void *)address, first},
						      {(void *)(address + first), size - first}};
	/* NOLINTEND(performance-no-int-to-ptr) */
	return process_vm_readv(pid, &here, 1, there, 2, 0);
}

/* The path of a descriptor, or with AT_FDCWD of the current folder. NULL if it has none. */
static const char *path_of(pid_t pid, int fd)
{
	const char *link =
		fd == AT_FDCWD ? format("/proc/%d/cwd", pid) : format("/proc/%d/fd/%d", pid, fd);
	char path[PATH_MAX];
	ssize_t length = readlink(link, path, sizeof(path));
	return length > 0 && *path == '/' ? format("%.*s", (int)length, path) : NULL;
}

static void note_name(const struct caller *caller, enum action action, int folder_fd,
		      const char *name)
{
	/* This is Bazel's name for the current folder. */
	static const char alias[] = "/proc/self/cwd";
	if (listed(name, "/proc/self/cwd /proc/self/cwd/*")) {
		name = format(".%s", name + strlen(alias));
		folder_fd = AT_FDCWD;
	}
	if (*name == '/') {
		record_action(caller->record, caller->pid, action, format("%s", name));
		return;
	}
	const char *folder = path_of(caller->pid, folder_fd);
	if (folder)
		record_action(caller->record, caller->pid, action, format("%s/%s", folder, name));
	else
		record_refuse(caller->record, "it names a file in a folder that has no path");
}

static void note(const struct caller *caller, enum action action, int folder_fd, uintptr_t address)
{
	char name[PATH_MAX];
	ssize_t length = read_memory(caller->pid, address, name, sizeof(name));
	if (length <= 0 || !memchr(name, '\0', length))
		record_refuse(caller->record, "it names a path that cannot be read");
	else if (*name) /* An empty name stands for the descriptor itself, or for nothing. */
		note_name(caller, action, folder_fd, name);
}

static enum action action_of_open(int flags)
{
	if ((flags & O_CREAT) && (flags & O_EXCL))
		return ACTION_CREATE;
	if ((flags & O_CREAT) && (flags & O_TRUNC))
		return ACTION_REPLACE;
	if (flags & O_PATH)
		return ACTION_LOOK;
	bool only_reads = (flags & O_ACCMODE) == O_RDONLY && !(flags & (O_CREAT | O_TRUNC));
	return only_reads ? ACTION_READ : ACTION_AMEND;
}

/* glibc tries nscd's socket, which the box lacks. A server that is there could answer anything. */
static void note_connection(const struct caller *caller, uintptr_t address, size_t size)
{
	struct sockaddr_un peer = {0};
	read_memory(caller->pid, address, &peer, size < sizeof(peer) ? size : sizeof(peer) - 1);
	if (peer.sun_family == AF_UNIX && *peer.sun_path)
		note_name(caller, ACTION_LOOK, AT_FDCWD, peer.sun_path);
	else
		record_refuse(caller->record, "it opens a connection");
}

/* Returns false for any call but the older forms, without a folder, that Arm64 never had. */
static bool note_old_call(const struct caller *caller, long number, const uintptr_t *args)
{
	switch (number) {
#if defined(__x86_64__)
	case SYS_open:
		note(caller, action_of_open((int)args[1]), AT_FDCWD, args[0]);
		return true;
	case SYS_creat:
		note(caller, ACTION_REPLACE, AT_FDCWD, args[0]);
		return true;
	case SYS_stat:
	case SYS_lstat:
	case SYS_access:
	case SYS_readlink:
		note(caller, ACTION_LOOK, AT_FDCWD, args[0]);
		return true;
	case SYS_getdents:
		note_name(caller, ACTION_LIST, (int)args[0], ".");
		return true;
	case SYS_chmod:
		note(caller, ACTION_AMEND, AT_FDCWD, args[0]);
		return true;
	case SYS_unlink:
		note(caller, ACTION_REMOVE, AT_FDCWD, args[0]);
		return true;
	case SYS_rename:
		note(caller, ACTION_AMEND, AT_FDCWD, args[0]);
		note(caller, ACTION_REPLACE, AT_FDCWD, args[1]);
		return true;
#endif
	default:
		(void)caller;
		(void)args;
		return false;
	}
}

void calls_record(struct record *record, pid_t pid)
{
	const struct caller caller = {record, pid};
	REGISTERS registers;
	struct iovec buffer = {&registers, sizeof(registers)};
	if (syscall(SYS_ptrace, PTRACE_GETREGSET, pid, (long)NT_PRSTATUS, &buffer) < 0) {
		record_refuse(record, "it cannot be watched with ptrace");
		return;
	}
	const uintptr_t args[] = {ARGUMENTS_IN(registers)};
	long number = (long)NUMBER_IN(registers);
	switch (number) {
	case SYS_openat:
		note(&caller, action_of_open((int)args[2]), (int)args[0], args[1]);
		break;
	case SYS_statfs:
	case SYS_chdir:
		note(&caller, ACTION_LOOK, AT_FDCWD, args[0]);
		break;
	case SYS_newfstatat:
	case SYS_faccessat:
	case SYS_readlinkat:
	case CALL_FACCESSAT2:
	case CALL_STATX:
		note(&caller, ACTION_LOOK, (int)args[0], args[1]);
		break;
	case SYS_getdents64:
		note_name(&caller, ACTION_LIST, (int)args[0], ".");
		break;
	case SYS_execve:
		note(&caller, ACTION_RUN, AT_FDCWD, args[0]);
		break;
	case SYS_fchmodat:
		note(&caller, ACTION_AMEND, (int)args[0], args[1]);
		break;
	case SYS_unlinkat:
		note(&caller, ACTION_REMOVE, (int)args[0], args[1]);
		break;
	case SYS_renameat:
		note(&caller, ACTION_AMEND, (int)args[0], args[1]);
		note(&caller, ACTION_REPLACE, (int)args[2], args[3]);
		break;
	case SYS_connect:
		note_connection(&caller, args[1], args[2]);
		break;
	case SYS_read:
		if (has_inherited_input(pid))
			record_refuse(record, "it reads standard input");
		break;
	default:
		if (!note_old_call(&caller, number, args))
			record_refuse(record, format("it makes system call %ld", number));
	}
}
