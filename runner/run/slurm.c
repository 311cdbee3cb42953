#include "run/slurm.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "inspect/log.h"
#include "project/provision.h"
#include "record/run_record.h"
#include "run/job.h"
#include "run/slurm_jobs.h"
#include "step/step_runner.h"
#include "util/console.h"
#include "util/file.h"
#include "util/interrupt.h"
#include "util/replace.h"

/* In seconds. LONGEST_TROUBLE is long enough for a Slurm controller to be restarted. */
#define FIRST_PAUSE 1.0
#define LONGEST_PAUSE 30.0
#define LONGEST_TROUBLE (30 * 60.0)

struct batch {
	struct schedule *schedule;
	const char *dir;
	bool test;
	slurm_finish *finish;
	struct slurm_jobs jobs; /* One for each phase of each task; see job_of(). */
	bool no_arrays[PHASES]; /* sbatch has refused an array for that phase. */
	unsigned scripts;	/* How many have been written. */
};

static struct slurm_job *job_of(const struct batch *batch, size_t index, enum phase phase)
{
	return &batch->jobs.items[index * PHASES + phase];
}

static size_t count_queued(const struct batch *batch)
{
	size_t count = 0;
	array_each (job, &batch->jobs)
		if (slurm_job_is_queued(job))
			count++;
	return count;
}

static bool has_phase(const struct batch *batch, const struct task *task, enum phase phase)
{
	return task->state == TASK_BUILDING &&
	       (phase == PHASE_BUILD || (batch->test && task->box.cell->scripts[STEP_TEST]));
}

/* Whether the job for that phase of that task is to be submitted now. */
static bool is_due(const struct batch *batch, size_t index, enum phase phase)
{
	struct error build = ERROR_INIT;
	if (!has_phase(batch, &batch->schedule->items[index], phase) ||
	    job_of(batch, index, phase)->id)
		return false;
	return phase == PHASE_BUILD ||
	       (job_read_answer(batch->dir, index, PHASE_BUILD, &build) && !build.status);
}

/* Writes a script for sbatch, with the user's options for that phase. Returns its path. */
static char *write_script(struct batch *batch, enum phase phase, const char *name,
			  const char *command, struct error *err)
{
	const struct settings *settings = batch->schedule->store->settings;
	const char *written = phase == PHASE_BUILD ? settings->slurm_build : settings->slurm_test;
	auto_clear(strbuf) struct strbuf options = STRBUF_INIT;
	strbuf_addf(&options, " %s ", written ? written : "");
	strbuf_replace(&options, "\n", " ");
	strbuf_replace(&options, "\t", " ");
	/* cudabox does the waiting itself. sbatch would wait for ever for a job that is held. */
	strbuf_replace(&options, " --wait ", " ");
	strbuf_replace(&options, " -W ", " ");
	auto_free char *text = xasprintf("#!/bin/sh\n#SBATCH --job-name=cudabox-%s%s\n%s\n", name,
					 options.data, command);
	auto_free char *path = xasprintf("%s/job-%u.sh", batch->dir, batch->scripts++);
	return file_replace(path, text, strlen(text), err) < 0 ? NULL : take_ptr(&path);
}

static int blame_options(enum phase phase, struct error *err)
{
	return fail_advise(err, "Its options are '%s' in [slurm] of ~/.config/cudabox/config.ini.",
			   phase_names[phase]);
}

/* Tests are submitted only after their builds, which is too late to learn of a wrong option. */
static int check_test_options(struct batch *batch, struct error *err)
{
	bool has_tests = false;
	array_each (task, batch->schedule)
		if (has_phase(batch, task, PHASE_TEST))
			has_tests = true;
	if (!has_tests)
		return 0;
	/*
	 * A held job is submitted and cancelled. sbatch --test-only would also refuse a job that
	 * only has to wait for drained nodes.
	 */
	auto_free char *script = write_script(batch, PHASE_TEST, "check", "true", err);
	auto_clear(slurm_job) struct slurm_job job = {0};
	const struct slurm_submission submission = {
		.dir = batch->dir, .script = script, .log = "check.log", .held = true};
	if (!script)
		return -1;
	if (slurm_submit(&submission, &job, err) < 0)
		return blame_options(PHASE_TEST, err);
	slurm_cancel(&(struct slurm_jobs){&job, 1});
	return 0;
}

/* `indexes` names the tasks: one number, or for an array several with commas between. */
static int submit(struct batch *batch, enum phase phase, const char *indexes, struct slurm_job *job,
		  struct error *err)
{
	bool is_array = strchr(indexes, ',');
	const char *name = phase_names[phase];
	auto_free char *self = path_absolute("/proc/self/exe");
	auto_free char *program = text_quoted(self);
	auto_free char *store = text_quoted(batch->schedule->store->settings->store);
	auto_free char *dir = text_quoted(batch->dir);
	auto_free char *command =
		xasprintf("CUDABOX_STORE=%s exec %s task --offline %s %s %s", store, program, dir,
			  is_array ? "\"$SLURM_ARRAY_TASK_ID\"" : indexes, name);
	auto_free char *script = write_script(batch, phase, name, command, err);
	auto_free char *log = xasprintf("%s-%s.log", name, is_array ? "%a" : indexes);
	const struct slurm_submission submission = {.dir = batch->dir,
						    .script = script,
						    .log = log,
						    .array = is_array ? indexes : NULL};
	if (!script || interrupt_check(err) < 0)
		return -1;
	if (slurm_submit(&submission, job, err) < 0)
		return blame_options(phase, err);
	console_line("  slurm      job %s%s%s, to %s", job->id, job->cluster ? " on " : "",
		     job->cluster ? job->cluster : "", name);
	return 0;
}

static int submit_array(struct batch *batch, enum phase phase, const struct strvec *indexes,
			struct error *err)
{
	auto_clear(slurm_job) struct slurm_job array = {0};
	auto_free char *list = strvec_join(indexes, ",");
	if (submit(batch, phase, list, &array, err) < 0)
		return -1;
	strvec_each (index, indexes) {
		struct slurm_job *job = job_of(batch, strtoul(index, NULL, 10), phase);
		job->id = xasprintf("%s_%s", array.id, index);
		job->cluster = xstrdup(array.cluster);
	}
	return 0;
}

/* The kind is ERROR_NOT_SUBMITTED if sbatch has refused a job. */
static int submit_due(struct batch *batch, enum phase phase, struct error *err)
{
	auto_clear(strvec) struct strvec indexes = STRVEC_INIT;
	for (size_t i = 0; i < batch->schedule->count; i++)
		if (is_due(batch, i, phase))
			strvec_pushf(&indexes, "%zu", i);
	if (indexes.count > 1 && !batch->no_arrays[phase]) {
		if (submit_array(batch, phase, &indexes, err) == 0)
			return 0;
		if (err->kind != ERROR_NOT_SUBMITTED)
			return -1;
		/* Any refusal may be of the array as such: sites say so in their own words. */
		batch->no_arrays[phase] = true;
	}
	strvec_each (index, &indexes) {
		struct slurm_job *job = job_of(batch, strtoul(index, NULL, 10), phase);
		if (submit(batch, phase, index, job, err) < 0)
			return -1;
	}
	return 0;
}

/*
 * Whether the phase is over; if so, `outcome` says how it went. The caller has read the queue
 * before this looks for the answer, so a job that has left the queue without one is lost.
 */
static bool is_over(const struct batch *batch, size_t index, enum phase phase,
		    struct error *outcome)
{
	const struct slurm_job *job = job_of(batch, index, phase);
	if (!job->id)
		return false;
	if (job_read_answer(batch->dir, index, phase, outcome))
		return true;
	if (job->absences) {
		/* Listing the folder makes NFS forget that the answer was not there. */
		struct error ignored = ERROR_INIT;
		auto_clear(strvec) struct strvec names = STRVEC_INIT;
		path_list_at(AT_FDCWD, batch->dir, &names, &ignored);
		if (job_read_answer(batch->dir, index, phase, outcome))
			return true;
	}
	if (slurm_job_is_queued(job))
		return false;
	auto_free char *log = xasprintf("%s/%s-%zu.log", batch->dir, phase_names[phase], index);
	auto_free char *tail = log_tail(log, 5, 1000);
	fail(outcome, "Slurm's task %s, to %s, was cancelled or lost\n%s", job->id,
	     phase_names[phase],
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

	step_runner_show_notes(task->attempt.folder, task->result->cell->name);
	auto_clear(run_record) struct run_record record = {0};
	run_record_read(&record, task->attempt.folder);
	task->result->seconds = record.seconds;
	bool failed = batch->finish(task, outcome.status ? -1 : 0, &outcome) < 0;
	result_set(task->result, failed ? &outcome : NULL);
	task->state = TASK_ENDED;
	if (!batch->schedule->alone)
		console_line("  %s: %s", task->result->cell->name, result_word(task->result));
	return true;
}

/* Returns whether there is nothing more to wait for. */
static bool follow_all(struct batch *batch)
{
	size_t ended = 0;
	array_each (task, batch->schedule) {
		if (follow(batch, task))
			ended++;
		if (batch->schedule->fail_fast && task->result->problem.status &&
		    !task->result->cell->may_fail)
			return true;
	}
	console_progress("  slurm      %zu of %zu cells done, %zu tasks in the queue", ended,
			 batch->schedule->count, count_queued(batch));
	return ended == batch->schedule->count;
}

static int pause_for(double seconds, struct error *err)
{
	double until = clock_now() + seconds;
	while (clock_now() < until) {
		if (interrupt_check(err) < 0)
			return -1;
		usleep(INTERRUPT_POLL_MS * 1000);
	}
	return 0;
}

/*
 * Gives up after LONGEST_TROUBLE of trouble without a break. Trouble is a queue that cannot be
 * read, or a job that is refused while none of ours is queued.
 */
static int wait_for_all(struct batch *batch, struct error *err)
{
	double started = clock_now(), last_untroubled = started;
	bool had_trouble = false;
	for (;;) {
		struct error trouble = ERROR_INIT;
		slurm_look(&batch->jobs, &trouble);
		if (follow_all(batch))
			return 0;
		for (enum phase phase = 0; phase < PHASES && !trouble.status; phase++) {
			if (submit_due(batch, phase, err) == 0)
				continue;
			if (err->kind != ERROR_NOT_SUBMITTED)
				return -1;
			/* A site may limit a user's jobs, so there is room once one has ended. */
			if (!count_queued(batch))
				trouble = *err;
		}
		if (!trouble.status) {
			last_untroubled = clock_now();
		} else if (clock_now() - last_untroubled > LONGEST_TROUBLE) {
			*err = trouble;
			return -1;
		} else if (!had_trouble) {
			console_line("  slurm      will try again: %s", trouble.message);
		}
		had_trouble = trouble.status != EXIT_DONE;
		/* A busy controller must not be asked every second for hours. */
		double pause = FIRST_PAUSE + (clock_now() - started) / 20;
		if (pause_for(pause < LONGEST_PAUSE ? pause : LONGEST_PAUSE, err) < 0)
			return -1;
	}
}

static int prepare_all(struct batch *batch, struct error *err)
{
	array_each (task, batch->schedule) {
		if (provision_box(&task->box, batch->schedule->store, err) == 0) {
			task->state = TASK_BUILDING;
			if (job_write(&task->attempt, batch->dir, task - batch->schedule->items,
				      err) < 0)
				return -1;
			continue;
		}
		if (err->kind == ERROR_INTERRUPTED)
			return -1;
		task->state = TASK_ENDED;
		task->result->verdict = VERDICT_ERROR;
		task->result->problem = *err;
	}
	return 0;
}

static int run_all(struct batch *batch, struct error *err)
{
	if (prepare_all(batch, err) < 0 || check_test_options(batch, err) < 0)
		return -1;
	if (submit_due(batch, PHASE_BUILD, err) < 0) {
		/* If sbatch takes not even one job, waiting will not help. */
		bool may_have_room_later =
			err->kind == ERROR_NOT_SUBMITTED && count_queued(batch) > 0;
		if (!may_have_room_later)
			return -1;
	}
	return wait_for_all(batch, err);
}

int slurm_run(struct schedule *schedule, const char *dir, bool test, slurm_finish *finish,
	      struct error *err)
{
	if (slurm_check_programs(err) < 0)
		return -1;
	struct batch batch = {.schedule = schedule, .dir = dir, .test = test, .finish = finish};
	for (size_t i = 0; i < schedule->count * PHASES; i++)
		array_push(&batch.jobs);
	int result = run_all(&batch, err);
	console_status("%s", "");
	bool unfinished = false;
	array_each (task, schedule) {
		if (task->state == TASK_ENDED)
			continue;
		unfinished = true;
		task->result->verdict = VERDICT_SKIPPED;
	}
	/* No job may go on, since the folders that it works in are about to be removed. */
	if (unfinished)
		slurm_cancel(&batch.jobs);
	array_each (job, &batch.jobs)
		slurm_job_clear(job);
	free(batch.jobs.items);
	return result;
}
