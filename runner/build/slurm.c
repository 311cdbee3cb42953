#include "build/slurm.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "build/journal.h"
#include "build/order.h"
#include "build/ready.h"
#include "inspect/log.h"
#include "record/manifest.h"
#include "util/console.h"
#include "util/file.h"
#include "util/interrupt.h"
#include "util/process.h"
#include "util/replace.h"

#define FIRST_PAUSE 1.0
#define LONGEST_PAUSE 30.0
enum { QUEUE_TRIES = 10 };
/* Of half a second. A job that misses SIGTERM is killed only after KillWait, 30 s by default. */
enum { CANCEL_TRIES = 180 };

struct batch {
	struct schedule *schedule;
	const char *dir;
	bool test;
	slurm_conclusion *conclude;
	char *ids[PHASES];
	struct strvec queued; /* "ID_INDEX STATE", as last seen. */
};

static int call(struct process *process, const char *name, struct error *err)
{
	auto_free char *program = path_find_program(name);
	if (!program)
		return fail(err, "--on slurm needs %s on PATH", name);
	replace_text(&process->argv.items[0], take_ptr(&program));
	if (process_run(process, err) < 0)
		return -1;
	auto_free char *complaint = text_trimmed(process->errors.data, process->errors.len);
	return process->status ? fail(err, "%s", *complaint ? complaint : name) : 0;
}

static bool has_phase(const struct batch *batch, const struct task *task, enum phase phase)
{
	return task->state == TASK_BUILDING &&
	       (phase == PHASE_BUILD || (batch->test && task->box.cell->scripts[STEP_TEST]));
}

static int write_script(const struct batch *batch, enum phase phase, const char *path,
			struct error *err)
{
	const struct settings *settings = batch->schedule->store->settings;
	const char *options = phase == PHASE_BUILD ? settings->slurm_build : settings->slurm_test;
	auto_free char *self = path_absolute("/proc/self/exe");
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	strbuf_adds(&text, options ? options : "");
	strbuf_replace(&text, "\n", " ");
	auto_free char *program = text_quoted(self);
	auto_free char *store = text_quoted(settings->store);
	auto_free char *dir = text_quoted(batch->dir);
	auto_free char *script = xasprintf(
		"#!/bin/sh\n#SBATCH --job-name=cudabox-%s %s\n"
		"CUDABOX_STORE=%s exec %s task --offline %s \"$SLURM_ARRAY_TASK_ID\" %s\n",
		phase_names[phase], text.data, store, program, dir, phase_names[phase]);
	return file_replace(path, script, strlen(script), err);
}

static int submit(struct batch *batch, enum phase phase, struct error *err)
{
	auto_clear(strbuf) struct strbuf array = STRBUF_INIT;
	for (size_t i = 0; i < batch->schedule->count; i++)
		if (has_phase(batch, &batch->schedule->items[i], phase))
			strbuf_addf(&array, "%c%zu", array.len ? ',' : '=', i);
	if (!array.len)
		return 0;
	auto_free char *script = xasprintf("%s/%s.sh", batch->dir, phase_names[phase]);
	auto_clear(process) struct process sbatch = PROCESS_INIT;
	sbatch.dir = batch->dir;
	sbatch.patient = true;
	strvec_pushl(&sbatch.argv, "", "--parsable", NULL);
	strvec_pushf(&sbatch.argv, "--array%s", array.data);
	strvec_pushf(&sbatch.argv, "--output=%s-%%a.log", phase_names[phase]);
	if (phase == PHASE_TEST) {
		strvec_pushf(&sbatch.argv, "--dependency=aftercorr:%s", batch->ids[PHASE_BUILD]);
		strvec_push(&sbatch.argv, "--kill-on-invalid-dep=yes");
	}
	strvec_push(&sbatch.argv, script);
	if (write_script(batch, phase, script, err) < 0)
		return -1;
	if (call(&sbatch, "sbatch", err) < 0)
		return fail_hint(err,
				 "Its options are '%s' in [slurm] of ~/.config/cudabox/config.ini.",
				 phase_names[phase]);
	batch->ids[phase] = xstrndup(sbatch.out.data, strspn(sbatch.out.data, DIGITS));
	console_line("  slurm      job %s, to %s", batch->ids[phase], phase_names[phase]);
	return *batch->ids[phase] ? 0 : fail(err, "sbatch gave no job id");
}

static int look_at_queue(struct batch *batch, struct error *err)
{
	auto_clear(process) struct process squeue = PROCESS_INIT;
	squeue.patient = true;
	strvec_pushl(&squeue.argv, "", "--noheader", "--array", "--all", "--format=%F_%K %T", NULL);
	strvec_pushf(&squeue.argv, "--jobs=%s%s%s", batch->ids[PHASE_BUILD],
		     batch->ids[PHASE_TEST] ? "," : "",
		     batch->ids[PHASE_TEST] ? batch->ids[PHASE_TEST] : "");
	/* The user's own defaults could hide our jobs. */
	strvec_pushl(&squeue.env, "SQUEUE_STATES", "SQUEUE_PARTITION", "SQUEUE_NAMES",
		     "SQUEUE_ACCOUNT", "SQUEUE_QOS", "SQUEUE_USERS", NULL);
	/* Slurm forgets a job some minutes after its end. */
	if (call(&squeue, "squeue", err) < 0 && !strstr(squeue.errors.data, "Invalid job id"))
		return -1;
	strvec_clear(&batch->queued);
	strvec_split(&batch->queued, squeue.out.data, "\n");
	return 0;
}

static bool is_queued(const struct batch *batch, size_t index, enum phase phase)
{
	auto_free char *start = xasprintf("%s_%zu ", batch->ids[phase], index);
	strvec_each (line, &batch->queued)
		if (text_after(line, start))
			return true;
	return false;
}

/* Whether the phase is over. The queue was read first, so an answer cannot be on its way. */
static bool is_over(const struct batch *batch, size_t index, enum phase phase,
		    struct error *outcome)
{
	if (order_read_answer(batch->dir, index, phase, outcome))
		return true;
	if (is_queued(batch, index, phase))
		return false;
	/* Listing the folder makes NFS forget that the file was not there. */
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	path_list_at(AT_FDCWD, batch->dir, &names, outcome);
	if (order_read_answer(batch->dir, index, phase, outcome))
		return true;
	auto_free char *log = xasprintf("%s/%s-%zu.log", batch->dir, phase_names[phase], index);
	auto_free char *tail = log_tail(log, 5, 1000);
	fail(outcome, "Slurm's task %s_%zu, to %s, was cancelled or lost\n%s", batch->ids[phase],
	     index, phase_names[phase],
	     *tail ? tail
		   : "It left no log. The store, the work folder and the output folder must be "
		     "shared with the nodes.");
	return true;
}

/* Returns whether the task has ended. */
static bool follow(struct batch *batch, struct task *task)
{
	size_t index = task - batch->schedule->items;
	struct error outcome = ERROR_INIT;
	if (task->state == TASK_ENDED)
		return true;
	for (enum phase phase = 0; phase < PHASES && !outcome.status; phase++)
		if (has_phase(batch, task, phase) && !is_over(batch, index, phase, &outcome))
			return false;

	auto_json json_t *run = record_read(task->attempt.folder, RUN_FILE);
	journal_show_notes(run, task->result->cell->name);
	task->result->seconds = json_number_value(json_object_get(run, "seconds"));
	result_set(task->result,
		   batch->conclude(task, outcome.status ? -1 : 0, &outcome) < 0 ? &outcome : NULL);
	task->state = TASK_ENDED;
	if (!batch->schedule->alone)
		console_line("  %s: %s", task->result->cell->name, result_word(task->result));
	return true;
}

static int pause_for(double seconds, struct error *err)
{
	for (double until = clock_now() + seconds; clock_now() < until;
	     usleep(INTERRUPT_POLL_MS * 1000))
		if (interrupt_check(err) < 0)
			return -1;
	return 0;
}

static int wait_for_all(struct batch *batch, struct error *err)
{
	double started = clock_now();
	for (int troubles = 0;;) {
		troubles = look_at_queue(batch, err) < 0 ? troubles + 1 : 0;
		size_t ended = 0;
		for (size_t i = 0; !troubles && i < batch->schedule->count; i++) {
			struct task *task = &batch->schedule->items[i];
			ended += follow(batch, task);
			if (batch->schedule->fail_fast && task->result->problem.status &&
			    !task->result->cell->may_fail)
				return 0;
		}
		if (ended == batch->schedule->count || troubles > QUEUE_TRIES)
			return troubles ? -1 : 0;
		console_status("  slurm      %zu of %zu cells done, %zu tasks in the queue", ended,
			       batch->schedule->count, batch->queued.count);
		/* A busy controller must not be asked every second for hours. */
		double pause = FIRST_PAUSE + (clock_now() - started) / 20;
		if (pause_for(pause < LONGEST_PAUSE ? pause : LONGEST_PAUSE, err) < 0)
			return -1;
	}
}

/* Their folders are about to be removed, so this waits until they have gone. */
static void cancel(struct batch *batch)
{
	struct error ignored = ERROR_INIT;
	auto_clear(process) struct process scancel = PROCESS_INIT;
	scancel.patient = true;
	strvec_pushl(&scancel.argv, "", batch->ids[PHASE_BUILD], batch->ids[PHASE_TEST], NULL);
	call(&scancel, "scancel", &ignored);
	for (int tries = 0;
	     tries < CANCEL_TRIES && look_at_queue(batch, &ignored) == 0 && batch->queued.count;
	     tries++)
		usleep(500 * 1000);
}

static int prepare_all(struct batch *batch, struct error *err)
{
	array_each (task, batch->schedule) {
		if (ready_box(&task->box, batch->schedule->store, err) == 0) {
			task->state = TASK_BUILDING;
			if (order_write(&task->attempt, batch->dir, task - batch->schedule->items,
					err) < 0)
				return -1;
			continue;
		}
		if (err->errnum == EINTR)
			return -1;
		task->state = TASK_ENDED;
		task->result->verdict = VERDICT_ERROR;
		task->result->problem = *err;
	}
	return 0;
}

int slurm_run(struct schedule *schedule, const char *dir, bool test, slurm_conclusion *conclude,
	      struct error *err)
{
	struct batch batch = {.schedule = schedule, .dir = dir, .test = test, .conclude = conclude};
	auto_free char *sbatch = path_find_program("sbatch");
	if (!sbatch)
		return fail(err, "--on slurm needs sbatch on PATH");
	bool failed = prepare_all(&batch, err) < 0 || submit(&batch, PHASE_BUILD, err) < 0 ||
		      submit(&batch, PHASE_TEST, err) < 0 ||
		      (batch.ids[PHASE_BUILD] && wait_for_all(&batch, err) < 0);
	console_status("%s", "");
	bool unfinished = false;
	array_each (task, schedule) {
		unfinished |= task->state != TASK_ENDED;
		if (task->state != TASK_ENDED)
			task->result->verdict = VERDICT_SKIPPED;
	}
	if (batch.ids[PHASE_BUILD] && unfinished)
		cancel(&batch);
	for (enum phase phase = 0; phase < PHASES; phase++)
		cleanup_free(&batch.ids[phase]);
	strvec_clear(&batch.queued);
	return failed ? -1 : 0;
}
