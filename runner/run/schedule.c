#include "run/schedule.h"

#include <string.h>
#include <sys/param.h>

#include "box/jobs.h"
#include "config/profile.h"
#include "project/provision.h"
#include "util/console.h"
#include "util/interrupt.h"
#include "util/strbuf.h"
#include "util/worker.h"

#define REDRAW_SECONDS 0.1

/*
 * Each cell starts as many compiles as the run has jobs, and most of those wait. A few processes
 * for each must stay within a user's limit, which is often 4,096.
 */
enum { STARTED_COMPILES_MAX = 1024, CELLS_ALWAYS_ALLOWED = 4 };

struct scheduler {
	struct schedule *schedule;
	struct workers workers;
	const struct task *starting; /* The task of the worker that is being forked. */
	bool preparing;		     /* A worker is provisioning a box. */
	bool stopped;		     /* By fail_fast. */
	double drawn;		     /* When the status was last drawn. */
};

static int prepare_main(void *argument, struct error *err)
{
	const struct scheduler *scheduler = argument;
	return provision_box(&scheduler->starting->needed, scheduler->schedule->store, err);
}

static int build_main(void *argument, struct error *err)
{
	const struct scheduler *scheduler = argument;
	return scheduler->schedule->build(scheduler->starting, err);
}

static int start(struct scheduler *scheduler, struct task *task, enum task_state state,
		 worker_main *run, struct error *err)
{
	scheduler->starting = task;
	task->started = clock_now();
	task->state = state;
	replace_text(&task->status, NULL);
	return workers_start(&scheduler->workers, run, scheduler, task, err);
}

static size_t count_in_state(const struct schedule *schedule, enum task_state state)
{
	size_t count = 0;
	array_each (task, schedule)
		if (task->state == state)
			count++;
	return count;
}

static size_t most_cells_at_once(int jobs)
{
	int fitting = MAX(STARTED_COMPILES_MAX / jobs, CELLS_ALWAYS_ALLOWED);
	return MIN(jobs, fitting);
}

/* An equal share among the cells that may yet run side by side, rounded up. */
static int share_of_jobs(const struct schedule *schedule)
{
	size_t unended = schedule->count - count_in_state(schedule, TASK_ENDED);
	size_t cells = MIN(unended, most_cells_at_once(schedule->jobs));
	return (int)((schedule->jobs + cells - 1) / cells);
}

/* Whether the box has a compiler that the shim does not stand for, and so cannot hold back. */
static bool has_other_compiler(const struct box *box)
{
	static const enum layer layers[] = {LAYER_TOOLS, LAYER_PACKAGES};
	for (size_t i = 0; i < COUNT(layers); i++) {
		if (!box_has(box, layers[i]))
			continue;
		array_each (pin, &box->pins.of[layers[i]]->pins)
			if (profile_matches(profile("jobs", "other compilers"), "packages",
					    pin->name))
				return true;
	}
	return false;
}

static void give_jobs(const struct schedule *schedule, struct task *task)
{
	int share = share_of_jobs(schedule);
	task->attempt.jobs = has_other_compiler(&task->box) ? share : schedule->jobs;
	task->attempt.test_jobs = share;
}

static int start_what_can(struct scheduler *scheduler, struct error *err)
{
	struct schedule *schedule = scheduler->schedule;
	array_each (task, schedule) {
		if (task->state == TASK_UNPREPARED && !scheduler->preparing) {
			scheduler->preparing = provision_is_needed(&task->needed, schedule->store);
			if (!scheduler->preparing)
				task->state = TASK_PREPARED;
			else if (start(scheduler, task, TASK_PREPARING, prepare_main, err) < 0)
				return -1;
		}
		if (task->state == TASK_PREPARED &&
		    count_in_state(schedule, TASK_BUILDING) < most_cells_at_once(schedule->jobs)) {
			give_jobs(schedule, task);
			if (start(scheduler, task, TASK_BUILDING, build_main, err) < 0)
				return -1;
		}
	}
	return 0;
}

static void draw(struct scheduler *scheduler)
{
	const struct schedule *schedule = scheduler->schedule;
	if (schedule->alone || !console_is_terminal() ||
	    clock_now() - scheduler->drawn < REDRAW_SECONDS)
		return;
	scheduler->drawn = clock_now();
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	strbuf_addf(&text, "  %zu of %zu cells done\n", count_in_state(schedule, TASK_ENDED),
		    schedule->count);
	array_each (task, schedule)
		if (task->state == TASK_PREPARING || task->state == TASK_BUILDING)
			strbuf_addf(&text, "  %-32s%s\n", task->result->cell->name,
				    task->status ? task->status : "");
	console_status("%s", text.data);
}

/* The task's result has its verdict. */
static void end_task(struct scheduler *scheduler, struct task *task)
{
	const struct result *result = task->result;
	task->state = TASK_ENDED;
	if (scheduler->schedule->fail_fast && !result_is_good(result) && !result->cell->may_fail)
		scheduler->stopped = true;
	if (!scheduler->schedule->alone && !console_is_terminal())
		console_line("  %s: %s", result->cell->name, result_word(result));
}

/* In this function and the next, `failure` is NULL if the worker succeeded. */
static void end_preparing(struct scheduler *scheduler, struct task *task,
			  const struct error *failure)
{
	scheduler->preparing = false;
	if (failure) {
		/* Never VERDICT_FAILED, which would promise a folder with a log. */
		task->result->verdict = VERDICT_ERROR;
		task->result->problem = *failure;
		end_task(scheduler, task);
		return;
	}
	task->state = TASK_PREPARED;
	if (scheduler->schedule->alone)
		console_line("  prepare    %s", text_duration(clock_now() - task->started).text);
}

static void end_building(struct scheduler *scheduler, struct task *task,
			 const struct error *failure)
{
	task->result->seconds = clock_now() - task->started;
	result_set(task->result, failure);
	end_task(scheduler, task);
}

/* A build's own lines keep their indent, on which a compiler's carets depend. */
static void show_under_name(const char *name, const char *text)
{
	if (!text_after(text, PLAIN)) {
		console_line("  %s: %s", name, text + strspn(text, " "));
		return;
	}
	auto_free char *start = xasprintf("\n  %s: ", name);
	auto_clear(strbuf) struct strbuf lines = STRBUF_INIT;
	strbuf_adds(&lines, text);
	strbuf_replace(&lines, "\n", start);
	console_line("  %s: %s", name, lines.data);
}

static void handle(struct scheduler *scheduler, const struct worker_event *event)
{
	struct task *task = event->tag;
	const char *text = event->text;
	bool has_ended = event->news == WORKER_DONE || event->news == WORKER_FAILED;
	const struct error *failure = event->news == WORKER_FAILED ? &event->error : NULL;
	if (has_ended && task->state == TASK_PREPARING)
		end_preparing(scheduler, task, failure);
	else if (has_ended)
		end_building(scheduler, task, failure);
	else if (scheduler->schedule->alone)
		worker_relay(event);
	else if (event->news == WORKER_STATUS)
		replace_text(&task->status, xstrdup(text));
	else if (event->news == WORKER_LINE)
		show_under_name(task->result->cell->name, text);
}

static int run_all(struct scheduler *scheduler, struct error *err)
{
	while (!scheduler->stopped) {
		if (start_what_can(scheduler, err) < 0)
			return -1;
		if (!scheduler->workers.count)
			break;
		draw(scheduler);
		struct worker_event event;
		if (workers_wait(&scheduler->workers, &event, err) < 0)
			return -1;
		handle(scheduler, &event);
	}
	return 0;
}

int schedule_run(struct schedule *schedule, struct error *err)
{
	if (jobs_set_budget(schedule->items[0].attempt.run_dir, schedule->jobs, err) < 0)
		return -1;
	struct scheduler scheduler = {.schedule = schedule};
	int result = run_all(&scheduler, err);
	workers_clear(&scheduler.workers);
	console_status("%s", "");
	array_each (task, schedule)
		if (task->state != TASK_ENDED)
			task->result->verdict = VERDICT_SKIPPED;
	return result;
}

void schedule_clear(struct schedule *schedule)
{
	array_each (task, schedule) {
		cleanup_free(&task->status);
		attempt_clear(&task->attempt);
	}
	cleanup_free(&schedule->items);
	schedule->count = 0;
}
