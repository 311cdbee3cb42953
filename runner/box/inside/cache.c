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
#include "timeline.h"

static const char compiling_options[] = "-c --compile -dc --device-c -dw --device-w";

/* These options are given to watch the compiler run, or make outputs that hold files' times. */
static const char live_options[] =
	"-v --verbose -### -dryrun --dryrun -wrapper -run --run -Q -time* --time* -ftime-* "
	"-fmem-report* -fproc-stat-report* -fdevice-time-trace* --fdevice-time-trace* -gmodules";

/* These differ from run to run, and no compiler reads them. */
static const char ignored_variables[] =
	"JOBS=* MAX_JOBS=* CMAKE_BUILD_PARALLEL_LEVEL=* OMP_NUM_THREADS=* MAKEFLAGS=* MFLAGS=* "
	"MAKELEVEL=* MAKE_TERM* MAKEOVERRIDES=* SHLVL=* OLDPWD=* _=*";

struct compile {
	const struct command *command;
	const char *command_hash; /* Of the program, its arguments and its environment. */
	struct memo memo;
	const char *scratch;
	/* Files in scratch. The bundle holds the outputs, and then the two streams. */
	const char *out, *err, *bundle;
};

static bool cache_is_on(void)
{
	return has_fixed_paths() && access(CACHE_DIR, W_OK) == 0;
}

static bool is_cacheable(const struct command *command)
{
	/* note_date() in record.c needs the time zone's file to be opened at its usual path. */
	const char *zone = getenv("TZ");
	if (getenv("TZDIR") || (zone && listed(zone, "/* :*")))
		return false;
	bool compiles = false;
	for (char **word = command->flat.items; word && *word; word++) {
		if (listed(*word, live_options))
			return false;
		if (listed(*word, compiling_options))
			compiles = true;
		if (word[1] && listed(*word, command->takes_value))
			word++;
	}
	return compiles;
}

static const char *hash_command(const struct command *command)
{
	struct hash hash = hash_start();
	/* The box's id covers the shim, so another version's entries have other keys. */
	hash_text(&hash, setting("box"));
	hash_text(&hash, command->program);
	hash_add(&hash, &command->argv.count, sizeof(command->argv.count));
	for (size_t i = 0; i < command->argv.count; i++)
		hash_text(&hash, command->argv.items[i]);
	for (char **variable = environ; *variable; variable++)
		if (!listed(*variable, ignored_variables))
			hash_text(&hash, *variable);
	return hash_finish(&hash);
}

static struct words outputs_of(const struct words *uses)
{
	struct words outputs = {0};
	for (size_t i = 0; i < uses->count; i++)
		if (*uses->items[i] == USE_WRITTEN)
			words_add(&outputs, uses->items[i] + 1);
	return outputs;
}

/* Other kinds of file, such as precompiled headers, hold times and addresses that no key covers. */
static bool is_object_or_text(const char *bytes, size_t length)
{
	bool is_elf = strncmp(bytes, "\177ELF", 4) == 0;
	bool is_bitcode = strncmp(bytes, "BC\xc0\xde", 4) == 0;
	return is_elf || is_bitcode || !memchr(bytes, '\0', length);
}

/* A bundle is a sequence of a length and that many bytes. */
static bool pack_file(FILE *bundle, const char *path)
{
	size_t length = 0;
	char *bytes = read_file(path, &length);
	bool packed = bytes && is_object_or_text(bytes, length) &&
		      fwrite(&length, sizeof(length), 1, bundle) == 1 &&
		      fwrite(bytes, 1, length, bundle) == length;
	free(bytes);
	return packed;
}

static bool unpack_file(FILE *bundle, const char *path)
{
	size_t length = 0;
	if (fread(&length, sizeof(length), 1, bundle) != 1)
		return false;
	char *bytes = malloc(length + 1);
	bool unpacked = bytes && fread(bytes, 1, length, bundle) == length &&
			write_file(path, bytes, length);
	free(bytes);
	return unpacked;
}

static struct words files_to_bundle(const struct compile *compile, const struct words *uses)
{
	struct words files = outputs_of(uses);
	words_add(&files, compile->out);
	words_add(&files, compile->err);
	return files;
}

static bool pack(const struct compile *compile, const struct words *uses)
{
	struct words files = files_to_bundle(compile, uses);
	FILE *bundle = fopen(compile->bundle, "wbe");
	bool whole = bundle;
	for (size_t i = 0; whole && i < files.count; i++)
		whole = pack_file(bundle, files.items[i]);
	return bundle && fclose(bundle) == 0 && whole;
}

static bool unpack(const struct compile *compile, const struct words *uses)
{
	struct words files = files_to_bundle(compile, uses);
	FILE *bundle = fopen(compile->bundle, "rbe");
	bool whole = bundle;
	for (size_t i = 0; whole && i < files.count; i++)
		whole = unpack_file(bundle, files.items[i]);
	return bundle && fclose(bundle) == 0 && whole;
}

static bool replay(const struct compile *compile)
{
	for (size_t i = 0; i < compile->memo.count; i++) {
		const struct words *uses = &compile->memo.lists[i];
		const char *key = uses_key(compile->command_hash, uses);
		if (key && ccache_get(key, compile->bundle, compile->scratch))
			return unpack(compile, uses);
	}
	return false;
}

static void keep(const struct compile *compile, struct record *record)
{
	struct words uses = {0};
	const char *key = record_finish(record, compile->command_hash, &uses);
	if (!key || !outputs_of(&uses).count || !pack(compile, &uses))
		return;
	ccache_put(key, compile->bundle, compile->scratch);
	memo_add(&compile->memo, &uses);
}

/*
 * Exits as the compile did. If the compile has left processes that still need their watcher, it
 * sends the status to `report_fd` instead, and stays.
 */
static _Noreturn void watch(const struct compile *compile, int report_fd)
{
	struct record record = {.own_folder = compile->command->own_folder};
	int status = trace_run(compile->command, compile->out, compile->err, &record);
	if (!trace_has_survivors()) {
		if (status == 0)
			keep(compile, &record);
		exit_like(status);
	}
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
	unlink(compile->out);
	unlink(compile->err);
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

int cache_run(const struct command *command)
{
	char scratch[] = "/tmp/cache-XXXXXX";
	if (getenv(WATCHED_VARIABLE))
		return run(command->program, command->argv.items, NULL);
	if (!cache_is_on() || !is_cacheable(command) || !mkdtemp(scratch))
		return budget_run(command, attempt_plain, NULL);
	double start = timeline_now();
	struct compile compile = {
		.command = command,
		.command_hash = hash_command(command),
		.memo = memo_load(command),
		.scratch = scratch,
		.out = format("%s/out", scratch),
		.err = format("%s/err", scratch),
		.bundle = format("%s/bundle.o", scratch),
	};
	int status = 0;
	if (replay(&compile))
		timeline_add_cached(command, start);
	else
		status = budget_run(command, attempt_watched, &compile);
	show(compile.out, stdout);
	show(compile.err, stderr);
	remove_folder(scratch);
	return status;
}
