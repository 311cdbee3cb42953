/* Runs a command through the cache: replays it if its key is known, and else records it. */
#include "cache.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "budget.h"
#include "spelling.h"
#include "timeline.h"

struct compile {
	const struct command *command;
	const char *command_hash;
	const char *progress; /* Of running_join(). */
	struct trace_files files;
};

/* For users who want to know why a compile is no hit. */
static void explain(const struct command *command, const char *outcome)
{
	const char *path = getenv("CUDABOX_COMPILE_LOG");
	const char *subject = command->source ? command->source : command->output;
	FILE *log = path && subject ? fopen(path, "ae") : NULL;
	if (!log)
		return;
	fprintf(log, "%s: %s\n", subject, outcome);
	fclose(log);
}

static bool replay(const struct compile *compile)
{
	double start = timeline_now();
	const struct words lists = entries_lists(compile->command_hash);
	for (size_t i = 0; i < lists.count; i++) {
		const struct words uses = entries_read_list(lists.items[i]);
		const char *key = uses.count ? uses_key_now(compile->command_hash, &uses) : NULL;
		if (!key)
			continue;
		struct bytes result = entries_read_result(key, lists.items[i]);
		if (result.data && results_unpack(result, &compile->files)) {
			timeline_add_cached(compile->command, start);
			explain(compile->command, "hit");
			return true;
		}
	}
	return false;
}

static void keep(const struct compile *compile, struct record *record)
{
	record_absences(record, compile->files.absences);
	struct bytes result = results_pack(compile->command, &compile->files, record);
	struct words uses = {0};
	const char *key = record_finish(record, compile->command_hash, &uses);
	if (key && !entries_add(compile->command_hash, &uses, key, result))
		record_refuse(record, "the cache cannot be written");
}

/*
 * Exits as the compile did. If the compile has left processes that still need their watcher, it
 * sends the status to `report_fd` instead, and stays.
 */
static _Noreturn void watch(const struct compile *compile, int report_fd)
{
	const struct command *command = compile->command;
	struct record record = {.own_folder = command->own_folder, .progress = compile->progress};
	if (cacheable_reads_any_variable(command))
		record_mark(&record, USE_EVERYTHING);
	if (cacheable_hides_names(command))
		record_mark(&record, USE_PYTHON);
	int status = trace_run(command, &compile->files, &record);
	bool has_survivors = trace_has_survivors();
	if (status)
		record_refuse(&record, "it failed");
	if (has_survivors)
		record_refuse(&record, "it leaves a process running");
	if (!record.refusal)
		keep(compile, &record);
	explain(command, record.refusal ? format("not cached: %s", record.refusal) : "miss");
	if (!has_survivors)
		exit_like(status);
	/* Whoever reads our output waits until it is closed. */
	close(STDOUT_FILENO);
	close(STDERR_FILENO);
	if (write(report_fd, &status, sizeof(status)) == sizeof(status))
		trace_linger();
	_exit(0);
}

/* The watcher is a process of its own, since a compile may start a server that outlives us. */
static int run_watched(const struct compile *compile)
{
	unlink(compile->files.out);
	unlink(compile->files.err);
	unlink(compile->files.absences);
	int report[2];
	if (pipe2(report, O_CLOEXEC) < 0)
		die("pipe");
	signal(SIGCHLD, SIG_DFL);
	pid_t watcher = fork();
	if (watcher < 0)
		die("fork");
	if (watcher == 0) {
		prctl(PR_SET_PDEATHSIG, SIGTERM);
		watch(compile, report[1]);
	}
	close(report[1]);
	int status = 0;
	if (read(report[0], &status, sizeof(status)) == sizeof(status))
		return status;
	while (waitpid(watcher, &status, 0) < 0)
		if (errno != EINTR)
			die("wait");
	return status;
}

static void show(const char *path, FILE *stream)
{
	size_t length = 0;
	const char *text = read_file(path, &length);
	if (text)
		fwrite(text, 1, length, stream);
	fflush(stream);
}

static int attempt_plain(const struct command *command, void *context)
{
	(void)context;
	double start = timeline_now();
	int status = run(command->program, command->argv.items, NULL);
	timeline_add_run(command, start, status);
	return status;
}

static int attempt_watched(const struct command *command, void *context)
{
	struct compile compile = *(const struct compile *)context;
	compile.command = command;
	double start = timeline_now();
	int status = run_watched(&compile);
	timeline_add_run(command, start, status);
	return status;
}

static int replay_or_run(struct compile *compile)
{
	if (replay(compile))
		return 0;
	if (!may_be_suspended())
		compile->progress = running_join(compile->command_hash);
	/* Even if there was no need to wait, another cell may have ended just now. */
	if (access(RUN_DIR, F_OK) == 0 && replay(compile))
		return 0;
	return budget_run(compile->command, attempt_watched, compile);
}

int cache_run(const struct command *command)
{
	if (getenv(WATCHED_VARIABLE))
		return run(command->program, command->argv.items, NULL);
	if (!has_fixed_paths() || access(CACHE_DIR, W_OK) < 0)
		return budget_run(command, attempt_plain, NULL);
	const char *refusal = cacheable_refusal(command);
	if (refusal)
		explain(command, format("not cached: %s", refusal));
	char scratch[] = "/tmp/cache-XXXXXX";
	if (refusal || !mkdtemp(scratch))
		return budget_run(command, attempt_plain, NULL);

	struct compile compile = {
		.command = command,
		.command_hash = cacheable_hash(command),
		.files = {.out = format("%s/out", scratch),
			  .err = format("%s/%s", scratch,
					cacheable_merges_streams() ? "out" : "err"),
			  .absences = format("%s/absences", scratch)},
	};
	int status = replay_or_run(&compile);
	show(compile.files.out, stdout);
	if (strcmp(compile.files.err, compile.files.out) != 0)
		show(compile.files.err, stderr);
	remove_folder(scratch);
	return status;
}
