#include "project/early_step.h"

#include "inspect/log.h"
#include "record/manifest.h"
#include "source/reads.h"
#include "step/workspace.h"
#include "util/console.h"
#include "util/file.h"
#include "util/machine.h"

enum { LOG_LINES = 12, LOG_BYTES = 1500 };

struct traced_step {
	struct step_runner *runner;
	const struct step_call *call;
};

static int traced_main(void *argument, struct error *err)
{
	const struct traced_step *step = argument;
	return step_runner_run(step->runner, step->call, err);
}

static int trace_step(struct step_runner *runner, const struct step_call *call, json_t **inputs,
		      struct error *err)
{
	const struct source *source = runner->attempt->source;
	if (!inputs)
		return step_runner_run(runner, call, err);
	if (!source->dir) {
		*inputs = json_object();
		return step_runner_run(runner, call, err);
	}
	auto_free char *work = path_absolute(call->visit.work);
	auto_free char *on_host = xasprintf("%s" BOX_SOURCE, work);
	const char *folder = call->box->isolation->seen_at(on_host, BOX_SOURCE);
	auto_free char *notes = path_join(work, "trace");
	struct traced_step step = {runner, call};
	const struct trace_request request = {
		.run = traced_main, .argument = &step, .folder = folder, .notes = notes};
	auto_clear(trace) struct trace trace = {0};
	if (trace_run(&trace, &request, err) < 0)
		return -1;
	if (!trace.complete && call->step == STEP_PREFETCH)
		console_labelled("note", "prefetch could not be watched here, so the whole source "
					 "counts as its input");
	*inputs = reads_record(source, call->box->cell, &trace);
	return 0;
}

int early_step_run(const struct early_step *early, json_t **inputs, struct error *err)
{
	char *work = early->work->path;
	bool is_prefetch = early->step == STEP_PREFETCH;
	const struct box box = box_for_building(early->box);
	auto_free char *frozen = path_join(work, "source");
	auto_free char *out = path_join(work, "out");
	auto_clear(source) struct source source = {0};
	const struct attempt attempt = {.box = &box,
					.store = early->store,
					.source = &source,
					.work = work,
					.folder = work,
					.takes_source = true,
					.quiet = !is_prefetch};
	const struct step_call call = {.step = early->step,
				       .script = early->script,
				       .box = &box,
				       .visit = {.work = work,
						 .out = out,
						 .jobs = machine_jobs(machine_measure()),
						 .network = is_prefetch},
				       .is_traced = inputs != NULL};
	auto_clear(step_runner) struct step_runner runner = STEP_RUNNER_INIT;
	if (source_list_cell(&source, box.cell, box.settings, err) < 0 ||
	    source_freeze(&source, frozen, err) < 0 || step_runner_open(&runner, &attempt, err) < 0)
		return -1;
	if (workspace_fill(&runner, &box, work, err) == 0 &&
	    trace_step(&runner, &call, inputs, err) == 0)
		return 0;
	if (err->status != EXIT_FAILED)
		return -1;
	/* The log is about to be removed with the work folder, so the error quotes its end. */
	auto_free char *log = path_join(work, LOG_FILE);
	auto_free char *tail = log_tail(log, LOG_LINES, LOG_BYTES);
	return fail_advise(err, "\n%s", tail);
}
