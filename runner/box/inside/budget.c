#include "budget.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "compiles.h"
#include "memory.h"
#include "slots.h"
#include "threads.h"

/* ../jobs.c has the same names. */
#define RUN_DIR_VARIABLE "CUDABOX_RUN_DIR"
#define BUDGET_FILE "budget"
#define RETRIED_FILE "retried"

/* What a thread is expected to need until compiles of the run have ended. */
#define FIRST_GUESS_BYTES 500000000

/* How long idle jobs are left for the other files that make may be about to start. */
enum { PATIENCE_MS = 100, PATIENCE_STEP_MS = 10 };

/* The headers of glibc 2.17 lack these. */
#if !defined(SYS_memfd_create) && defined(__x86_64__)
#define SYS_memfd_create 319
#elif !defined(SYS_memfd_create) && defined(__aarch64__)
#define SYS_memfd_create 279
#endif
enum { MEMFD_CLOSE_ON_EXEC = 1 };

/* With these a command writes to a pipe, or runs a program, for as long as others let it. */
static const char streaming_words[] =
	"-E --preprocess -M -MM --generate-dependencies --generate-nonsystem-dependencies "
	"-run --run -dryrun --dryrun -### - -o- /dev/stdin /dev/stdout /dev/fd/* /proc/self/fd/*";

struct budget {
	struct slots slots;
	const char *cgroup; /* As in memory.h. */
};

static bool is_fifo(const char *path)
{
	struct stat st;
	return path && stat(path, &st) == 0 && S_ISFIFO(st.st_mode);
}

/*
 * A command that only asks something needs no job. One at either end of a pipe gets none: it could
 * hold the job that the other end waits for. Nor could it be run twice.
 */
static bool needs_job(const struct command *command)
{
	bool has_file = false;
	for (char **word = command->flat.items; word && *word; word++) {
		if (listed(*word, streaming_words))
			return false;
		if (**word != '-')
			has_file = true;
		/* As in `-Xlinker -E`. */
		if (word[1] && listed(*word, "-X* --linker-options"))
			word++;
	}
	return has_file && !is_fifo(command->source) && !is_fifo(command->output);
}

static bool budget_open(struct budget *budget)
{
	const char *folder = has_fixed_paths() ? RUN_DIR : getenv(RUN_DIR_VARIABLE);
	if (!folder)
		return false;
	const struct words words = words_load(format("%s/" BUDGET_FILE, folder));
	if (words.count != 2)
		return false;
	budget->cgroup = words.items[1];
	int jobs = (int)strtol(words.items[0], NULL, 10);
	return jobs > 0 && slots_open(&budget->slots, folder, jobs);
}

static uint64_t expected_memory(const struct budget *budget)
{
	uint64_t bytes = slots_expected_memory(&budget->slots);
	return bytes ? bytes : FIRST_GUESS_BYTES;
}

/* The guess rises at once and sinks slowly: one huge file must not hold back the whole build. */
static void learn_memory(const struct budget *budget, const struct command *command)
{
	if (!command->source || compiles_is_probe(command->source, command->output))
		return;
	uint64_t peak = memory_peak(), lowered = expected_memory(budget) / 8 * 7;
	slots_expect_memory(&budget->slots, peak > lowered ? peak : lowered);
}

/* How many more threads fit, once those that have only just begun have grown. */
static double room_in_memory(const struct budget *budget, struct census others)
{
	return (double)memory_available(budget->cgroup) / (double)expected_memory(budget) -
	       others.young;
}

/* However short memory is, one command may run. */
static bool may_start(const struct budget *budget, int threads)
{
	const struct census others = slots_census(&budget->slots);
	if (others.held == budget->slots.count)
		return false;
	return !others.held || room_in_memory(budget, others) >= threads;
}

static void take_job(struct budget *budget, int threads)
{
	slots_queue(&budget->slots);
	while (!may_start(budget, threads) || !slots_take(&budget->slots, threads))
		slots_await_change(&budget->slots);
	slots_leave_queue(&budget->slots);
}

static void take_all_jobs(struct budget *budget)
{
	slots_queue(&budget->slots);
	for (int taken = 0; taken < budget->slots.count;) {
		if (slots_take(&budget->slots, 0))
			taken++;
		else
			slots_await_change(&budget->slots);
	}
	slots_leave_queue(&budget->slots);
}

/* For a command that holds one job. */
static int count_idle(const struct budget *budget, struct census others)
{
	return budget->slots.count - others.held - 1;
}

/*
 * Takes jobs that nobody else wants, and returns how many the command then has. More files at once
 * are faster than more threads, since much of nvcc's work on a file has only one thread.
 */
static int take_idle_jobs(struct budget *budget, struct threads threads)
{
	struct slots *slots = &budget->slots;
	slots_hope(slots, true);
	for (int waited = 0; waited < PATIENCE_MS && count_idle(budget, slots_census(slots)) > 0;
	     waited += PATIENCE_STEP_MS)
		poll(NULL, 0, PATIENCE_STEP_MS);

	slots_begin_sharing(slots);
	slots_hope(slots, false);
	const struct census others = slots_census(slots);
	int idle = slots_have_queue(slots) ? 0 : count_idle(budget, others);
	int share = (idle + others.hopeful) / (others.hopeful + 1);
	/* The memory of the project's own threads was counted with the first job. */
	double room = threads.is_given ? threads.count : room_in_memory(budget, others);
	int jobs = 1;
	while (jobs <= share && jobs < threads.count && jobs + 1 <= room &&
	       slots_take(slots, threads.is_given ? 0 : 1))
		jobs++;
	slots_end_sharing(slots);
	return jobs;
}

static struct command with_threads(const struct command *command, int threads)
{
	struct command copy = *command;
	copy.threads = threads;
	copy.argv = (struct words){0};
	words_add(&copy.argv, command->argv.items[0]);
	words_add(&copy.argv, format("--threads=%d", threads));
	words_extend(&copy.argv, command->argv.items + 1);
	return copy;
}

/* Waits for jobs, and returns the command to run with them. */
static struct command admit(struct budget *budget, const struct command *command)
{
	const struct threads threads = threads_of(command);
	take_job(budget, threads.is_given ? threads.count : 1);
	int jobs = threads.count > 1 ? take_idle_jobs(budget, threads) : 1;
	return jobs > 1 && !threads.is_given ? with_threads(command, jobs) : *command;
}

/*
 * Standard error is kept in memory while a job is held. So the complaint of an attempt that is made
 * again can be dropped, and no job is held by a compiler whose messages nobody reads yet.
 */
static int real_errors = -1;

static void end_keeping_errors(bool show)
{
	if (real_errors < 0)
		return;
	char chunk[8192];
	ssize_t got;
	for (off_t at = 0; show && (got = pread(STDERR_FILENO, chunk, sizeof(chunk), at)) > 0;
	     at += got)
		show = write(real_errors, chunk, got) == got;
	dup2(real_errors, STDERR_FILENO);
	close(real_errors);
	real_errors = -1;
}

static pid_t keeper;

/* For the message of die(). Forked copies of the shim share the file, and leave it to us. */
static void show_errors_at_exit(void)
{
	if (getpid() == keeper)
		end_keeping_errors(true);
}

static void keep_errors(void)
{
	/* Compilers colour their messages only for a terminal. */
	if (isatty(STDERR_FILENO) || fcntl(STDERR_FILENO, F_GETFD) != 0)
		return;
	int kept = (int)syscall(SYS_memfd_create, "errors", MEMFD_CLOSE_ON_EXEC);
	if (kept < 0)
		return;
	/* A program that opens /dev/stderr anew would else be written over. */
	fcntl(kept, F_SETFL, O_APPEND);
	real_errors = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	if (real_errors >= 0)
		dup2(kept, STDERR_FILENO);
	close(kept);
	if (!keeper)
		atexit(show_errors_at_exit);
	keeper = getpid();
}

/*
 * nvcc and gcc report a killed child as they report any error, and a kill by the kernel reads like
 * one by the user. So the kernel's own count decides. If its victim was another program, the only
 * cost is that a real error is found twice.
 */
static bool ran_out_of_memory(int status, int64_t kills_before)
{
	bool was_told_to_end = WIFSIGNALED(status) && WTERMSIG(status) != SIGKILL;
	return status != 0 && !was_told_to_end && memory_kills() > kills_before;
}

static void note_retry(const struct command *command)
{
	const char *file = command->source ? command->source : command->output;
	struct words note = {0};
	words_add(&note, file ? file : "a.out");
	compiles_append(RETRIED_FILE, &note);
	fprintf(stderr, "cudabox: memory ran out for %s, which then passed alone\n", note.items[0]);
}

static int run_within(struct budget *budget, const struct command *command, budget_attempt *attempt,
		      void *context)
{
	const struct command admitted = admit(budget, command);
	int64_t kills = memory_kills();
	keep_errors();
	int status = attempt(&admitted, context);
	/* With one job in all, it was alone already. */
	bool retries = budget->slots.count > 1 && ran_out_of_memory(status, kills);
	learn_memory(budget, command);
	if (retries) {
		end_keeping_errors(false);
		slots_give_back(&budget->slots);
		take_all_jobs(budget);
		keep_errors();
		status = attempt(command, context);
		learn_memory(budget, command);
	}
	slots_give_back(&budget->slots);
	end_keeping_errors(true);
	if (retries && status == 0)
		note_retry(command);
	return status;
}

int budget_run(const struct command *command, budget_attempt *attempt, void *context)
{
	struct budget budget;
	if (!needs_job(command) || may_be_suspended() || !budget_open(&budget))
		return attempt(command, context);
	/* A compiler that another has started works on that one's job, or both would wait. */
	int status = slots_held_by_ancestor(&budget.slots)
			     ? attempt(command, context)
			     : run_within(&budget, command, attempt, context);
	slots_close(&budget.slots);
	return status;
}
