#include "sandbox/trace.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

/* glibc 2.17 lacks some of the names. The kernel's header has them, and must come second. */
#include <linux/ptrace.h>

#include "util/file.h"
#include "util/json.h"
#include "util/replace.h"
#include "util/text.h"

enum { NONE = -1, LINKS_MAX = 40, NOTES_LIMIT = 1 << 30 };

/* Each architecture has its own numbers for system calls, and registers for arguments. */
#if defined(__x86_64__)
enum { CALL_RENAMEAT2 = 316, CALL_EXECVEAT = 322, CALL_STATX = 332 }; /* Old headers lack these. */
#define REGISTERS struct user_regs_struct
#define NUMBER_IN(r) (r).orig_rax
#define ARGUMENTS_IN(r) (r).rdi, (r).rsi, (r).rdx
#elif defined(__aarch64__)
enum { CALL_RENAMEAT2 = 276, CALL_EXECVEAT = 281, CALL_STATX = 291 };
#define REGISTERS struct user_pt_regs
#define NUMBER_IN(r) (r).regs[8]
#define ARGUMENTS_IN(r) (r).regs[0], (r).regs[1], (r).regs[2]
#else
#error "sandbox/trace.c knows only the system calls and registers of x86-64 and Arm64"
#endif
enum { CALL_OPENAT2 = 437, CALL_FACCESSAT2 = 439 };

/* The calls whose outcome depends on a path. */
static const struct call {
	int number;
	int dir_fd, path, open_flags; /* The index of each argument, or NONE. */
	enum trace_use use;
} calls[] = {
	{SYS_openat, 0, 1, 2, TRACE_READ},
	{CALL_OPENAT2, 0, 1, NONE, TRACE_READ},
	{SYS_execve, NONE, 0, NONE, TRACE_READ},
	{CALL_EXECVEAT, 0, 1, NONE, TRACE_READ},
	{SYS_linkat, 0, 1, NONE, TRACE_READ},
	{SYS_renameat, 0, 1, NONE, TRACE_MOVED},
	{CALL_RENAMEAT2, 0, 1, NONE, TRACE_MOVED},
	{SYS_getdents64, 0, NONE, NONE, TRACE_LISTED},
	{SYS_newfstatat, 0, 1, NONE, TRACE_LOOKED},
	{CALL_STATX, 0, 1, NONE, TRACE_LOOKED},
	{SYS_faccessat, 0, 1, NONE, TRACE_LOOKED},
	{CALL_FACCESSAT2, 0, 1, NONE, TRACE_LOOKED},
	{SYS_readlinkat, 0, 1, NONE, TRACE_LOOKED},
	{SYS_chdir, NONE, 0, NONE, TRACE_LOOKED},
	{SYS_mkdirat, 0, 1, NONE, TRACE_LOOKED},
	{SYS_unlinkat, 0, 1, NONE, TRACE_LOOKED},
#if defined(__x86_64__)
	/* Older forms of those, which Arm64 never had. */
	{SYS_open, NONE, 0, 1, TRACE_READ},
	{SYS_link, NONE, 0, NONE, TRACE_READ},
	{SYS_rename, NONE, 0, NONE, TRACE_MOVED},
	{SYS_getdents, 0, NONE, NONE, TRACE_LISTED},
	{SYS_rmdir, NONE, 0, NONE, TRACE_LISTED},
	{SYS_stat, NONE, 0, NONE, TRACE_LOOKED},
	{SYS_lstat, NONE, 0, NONE, TRACE_LOOKED},
	{SYS_access, NONE, 0, NONE, TRACE_LOOKED},
	{SYS_readlink, NONE, 0, NONE, TRACE_LOOKED},
	{SYS_mkdir, NONE, 0, NONE, TRACE_LOOKED},
	{SYS_unlink, NONE, 0, NONE, TRACE_LOOKED},
#endif
};

/* In memory that the caller, the tracer and the traced process share. */
struct shared {
	bool incomplete;
	int result;
	struct error error;
};

struct tracer {
	const struct trace_request *request;
	struct shared *shared;
	json_t *uses; /* Path -> its trace_use bits. */
	/* The ids of the processes that set the sandbox up, and still are copies of cudabox. */
	json_t *own;
	bool program_started;
};

static void note(struct tracer *tracer, const char *path, unsigned use)
{
	const char *below = path_below(path, tracer->request->folder);
	if (!below)
		return;
	const char *name = *below ? below : ".";
	json_int_t before = json_integer_value(json_object_get(tracer->uses, name));
	if (before && use == TRACE_CREATED)
		use = TRACE_LOOKED;
	json_object_set_new_nocheck(tracer->uses, name, json_integer(before | use));
}

/* Where we find what the process knows as `path`. */
static char *path_from_outside(pid_t pid, const char *path)
{
	const char *own = path_below(path, "/proc/self");
	if (!own)
		own = path_below(path, "/proc/thread-self");
	return own ? xasprintf("/proc/%d/%s", pid, own) : xasprintf("/proc/%d/root%s", pid, path);
}

/* Resolves an absolute path as the kernel is about to, and notes each name on the way. */
static void follow(struct tracer *tracer, pid_t pid, const char *path, unsigned use)
{
	auto_free char *here = xstrdup("/");
	auto_free char *rest = xstrdup(path);
	const char *next = rest;
	for (int links = 0; links < LINKS_MAX;) {
		next += strspn(next, "/");
		if (!*next)
			return;
		auto_free char *name = xstrndup(next, strcspn(next, "/"));
		auto_free char *joined = path_join(here, name);
		auto_free char *step = path_normalize(joined);
		auto_free char *outside = path_from_outside(pid, step);
		next += strlen(name);
		bool is_last = !next[strspn(next, "/")];

		auto_free char *target = path_read_link_at(AT_FDCWD, outside);
		bool is_there = target || errno == EINVAL;
		note(tracer, step, is_last && !target ? use : TRACE_LOOKED);
		if (!is_there)
			return;
		if (!target) {
			replace_text(&here, take_ptr(&step));
			continue;
		}
		links++;
		if (*target == '/')
			replace_text(&here, xstrdup("/"));
		replace_text(&rest, xasprintf("%s/%s", target, next));
		next = rest;
	}
}

/* Stops early at an address that is not mapped, where the call itself will fail. */
static void read_text(pid_t pid, unsigned long long address, struct strbuf *text)
{
	/* Whole words, since the page after the text may not be mapped. */
	size_t skip = address % sizeof(long);
	for (address -= skip; text->len < PATH_MAX; address += sizeof(long), skip = 0) {
		char word[sizeof(long)];
		if (syscall(SYS_ptrace, PTRACE_PEEKDATA, pid, address, word) < 0)
			return;
		size_t length = strnlen(word + skip, sizeof(word) - skip);
		strbuf_add(text, word + skip, length);
		if (skip + length < sizeof(word))
			return;
	}
}

static enum trace_use use_of_open(unsigned long long flags)
{
	if (flags & O_CREAT && flags & O_EXCL)
		return TRACE_CREATED;
	return flags & (O_PATH | O_TRUNC) ? TRACE_LOOKED : TRACE_READ;
}

static void see_call(struct tracer *tracer, pid_t pid)
{
	REGISTERS registers;
	struct iovec buffer = {&registers, sizeof(registers)};
	if (syscall(SYS_ptrace, PTRACE_GETREGSET, pid, (long)NT_PRSTATUS, &buffer) < 0)
		return;
	const unsigned long long arguments[] = {ARGUMENTS_IN(registers)};
	const struct call *call = NULL;
	for (size_t i = 0; i < COUNT(calls); i++)
		if (calls[i].number == (int)NUMBER_IN(registers))
			call = &calls[i];
	if (!call)
		return;

	int fd = call->dir_fd == NONE ? AT_FDCWD : (int)arguments[call->dir_fd];
	auto_free char *link = fd == AT_FDCWD ? xasprintf("/proc/%d/cwd", pid)
					      : xasprintf("/proc/%d/fd/%d", pid, fd);
	auto_free char *start = path_read_link_at(AT_FDCWD, link);
	/* ENOENT only means that the descriptor is not open. A program can also deny access. */
	if (!start && (errno != ENOENT || fd == AT_FDCWD))
		tracer->shared->incomplete = true;

	auto_clear(strbuf) struct strbuf given = STRBUF_INIT;
	if (call->path != NONE)
		read_text(pid, arguments[call->path], &given);
	enum trace_use use = call->use;
	if (call->open_flags != NONE)
		use = use_of_open(arguments[call->open_flags]);
	/* Whether a folder can be removed depends on what it holds. */
	if (call->number == SYS_unlinkat && arguments[2] & AT_REMOVEDIR)
		use = TRACE_LISTED;
	if (*given.data == '/') {
		follow(tracer, pid, given.data, use);
	} else if (start && *start == '/') {
		auto_free char *path = xasprintf("%s/%s", start, given.data);
		follow(tracer, pid, path, use);
	}
}

/* The kernel itself opens the interpreter that a script names, which may be in the folder too. */
static void see_program(struct tracer *tracer, pid_t pid)
{
	auto_free char *link = xasprintf("/proc/%d/exe", pid);
	auto_free char *program = path_read_link_at(AT_FDCWD, link);
	if (program)
		note(tracer, program, TRACE_READ);
	else
		tracer->shared->incomplete = true;
}

static void see_stop(struct tracer *tracer, pid_t pid, int status)
{
	int event = status >> 16, stop_signal = WSTOPSIG(status);
	auto_free char *id = xasprintf("%d", pid);
	if (!tracer->program_started)
		json_object_set_new(tracer->own, id, json_true());
	if (event == PTRACE_EVENT_EXEC) {
		tracer->program_started = true;
		json_object_del(tracer->own, id);
		see_program(tracer, pid);
	}
	if (event == PTRACE_EVENT_SECCOMP && !json_object_get(tracer->own, id))
		see_call(tracer, pid);

	/* A process that a signal has stopped stays so, and other signals are passed on. */
	if (event == PTRACE_EVENT_STOP && stop_signal != SIGTRAP)
		syscall(SYS_ptrace, PTRACE_LISTEN, pid, 0L, 0L);
	else
		syscall(SYS_ptrace, PTRACE_CONT, pid, 0L, event ? 0L : (long)stop_signal);
}

static bool load_filter(void)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	if (!filter)
		return false;
	/* The sandbox's own filter answers the calls of other architectures. */
	int result = seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ALLOW);
	for (size_t i = 0; !result && i < COUNT(calls); i++)
		result = seccomp_rule_add(filter, SCMP_ACT_TRACE(0), calls[i].number, 0);
	bool loaded = !result && seccomp_load(filter) == 0;
	seccomp_release(filter);
	return loaded;
}

static _Noreturn void traced_main(const struct tracer *tracer, pid_t parent, int gate)
{
	struct shared *shared = tracer->shared;
	char go;
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent || read(gate, &go, 1) != 1)
		_exit(EXIT_HOST);
	/* With no tracer attached, the filter would make the traced calls fail. */
	if (!shared->incomplete && !load_filter())
		shared->incomplete = true;
	shared->result = tracer->request->run(tracer->request->argument, &shared->error);
	_exit(0);
}

/* Each record is a byte for the uses, the path and a NUL. */
static int write_notes(const struct tracer *tracer, struct error *err)
{
	auto_clear(strbuf) struct strbuf notes = STRBUF_INIT;
	const char *path;
	json_t *uses;
	json_object_foreach (tracer->uses, path, uses) {
		strbuf_addc(&notes, (char)json_integer_value(uses));
		strbuf_add(&notes, path, strlen(path) + 1);
	}
	return file_replace(tracer->request->notes, notes.data, notes.len, err);
}

static int tracer_main(void *argument, struct error *err)
{
	struct tracer *tracer = argument;
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) < 0)
		return fail_errno(err, "cannot make a pipe");
	auto_close int gate = ends[0];
	auto_close int opener = ends[1];
	pid_t self = getpid(), child = fork();
	if (child < 0)
		return fail_errno(err, "cannot start a process");
	if (child == 0)
		traced_main(tracer, self, gate);
	/* The wait below cannot check for interrupts. When we die, so does all that we trace. */
	signal(SIGTERM, SIG_DFL);

	const long options = PTRACE_O_TRACESECCOMP | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
			     PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL;
	if (syscall(SYS_ptrace, PTRACE_SEIZE, child, 0L, options) < 0)
		tracer->shared->incomplete = true;
	if (file_write_fd(opener, "g", 1, err) < 0)
		return -1;
	for (;;) {
		int status;
		pid_t pid = waitpid(-1, &status, __WALL);
		if (pid < 0)
			return fail_errno(err, "cannot wait for the step");
		if (WIFSTOPPED(status))
			see_stop(tracer, pid, status);
		else if (pid == child && status == 0)
			return write_notes(tracer, err);
		else if (pid == child)
			return fail(err, "one of cudabox's processes ended early");
	}
}

static int read_notes(struct trace *trace, const char *path, struct error *err)
{
	auto_clear(strbuf) struct strbuf notes = STRBUF_INIT;
	if (file_read(path, NOTES_LIMIT, &notes, err) < 0)
		return -1;
	for (const char *at = notes.data; at < notes.data + notes.len; at += strlen(at) + 1)
		*array_push(trace) = (struct trace_entry){xstrdup(at + 1), (unsigned char)*at};
	return 0;
}

int trace_run(struct trace *trace, const struct trace_request *request, struct error *err)
{
	struct shared *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
				     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (shared == MAP_FAILED)
		return fail_errno(err, "cannot share memory");
	auto_json json_t *uses = json_object();
	auto_json json_t *own = json_object();
	struct tracer tracer = {.request = request, .shared = shared, .uses = uses, .own = own};
	int result = worker_run(tracer_main, &tracer, err);
	if (result == 0 && shared->result < 0) {
		*err = shared->error;
		result = -1;
	}
	trace->complete = !shared->incomplete;
	munmap(shared, sizeof(*shared));
	return result < 0 ? -1 : read_notes(trace, request->notes, err);
}

void trace_clear(struct trace *trace)
{
	array_each (entry, trace)
		cleanup_free(&entry->path);
	cleanup_free(&trace->items);
	trace->count = 0;
}
