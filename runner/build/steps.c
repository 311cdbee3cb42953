#include "build/steps.h"

#include <string.h>
#include <sys/utsname.h>
#include <time.h>

#include "box/variables.h"
#include "build/buildlog.h"
#include "build/outputs.h"
#include "inspect/log.h"
#include "record/manifest.h"
#include "util/console.h"
#include "util/file.h"
#include "util/interrupt.h"
#include "util/tree.h"

#define RUN_FORMAT 1

struct stepping {
	const struct attempt *attempt;
	char *work, *out;
	struct buildlog log;
	json_t *run;
	json_t *outputs; /* Once they are known to be good. */
};

char *steps_cache_dir(const struct cell *cell, const struct store *store)
{
	if (!cell->cache)
		return NULL;
	/* A build can write its cache, so no two projects may share one. */
	auto_free char *dir = path_absolute(cell->source);
	auto_free char *name = xasprintf("ccache-%.32s", digest_of(dir, strlen(dir)).hex);
	return store_path(store, STORE_CACHES, name);
}

static json_t *start_record(const struct attempt *attempt)
{
	char started[32];
	struct utsname host;
	strftime(started, sizeof(started), "%FT%TZ", gmtime(&(time_t){time(NULL)}));
	uname(&host);
	json_t *run = json_document("run", RUN_FORMAT);
	auto_json json_t *facts =
		json_pack("{s:s, s:s, s:s, s:s, s:i, s:o, s:[], s:s}", "version", VERSION, "cell",
			  attempt->box->cell->name, "started", started, "kernel", host.release,
			  "jobs", attempt->jobs, "source", json_text(attempt->source->dir), "steps",
			  "test", attempt->box->cell->scripts[STEP_TEST] ? "not run" : "none");
	json_object_update(run, facts);
	return run;
}

static int explain_failure(struct stepping *stepping, enum step step, int status, struct error *err)
{
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	if (buildlog_read_step(&stepping->log, &text, err) < 0)
		return -1;
	auto_free char *first = log_first_error(text.data, text.len);
	if (*first)
		fail_check(err, "%s: %s", step_names[step], first);
	else
		fail_check(err, "%s: ended with status %d, and printed nothing", step_names[step],
			   status);
	if (strstr(first, strerror(ENOSPC)) || strstr(first, strerror(EDQUOT))) {
		err->status = EXIT_HOST;
		err->errnum = ENOSPC;
	}
	return -1;
}

static int run_step(struct stepping *stepping, enum step step, struct error *err)
{
	const struct attempt *attempt = stepping->attempt;
	const char *script = attempt->box->cell->scripts[step];
	const struct box_folders folders = {
		.work = stepping->work,
		.out = stepping->out,
		.out_read_only = step == STEP_TEST,
		.cache = attempt->cache,
	};
	auto_clear(sandbox_plan) struct sandbox_plan plan = SANDBOX_PLAN_INIT;
	auto_free char *jobs = xasprintf("%d", attempt->jobs);
	variables_of(attempt->box, jobs, &plan.env, NULL);
	strvec_pushl(&plan.argv, "/bin/bash", "-e", "-c", "--", script, step_names[step], NULL);

	struct sandbox_result result;
	if (box_plan(attempt->box, attempt->store, &folders, &plan, err) < 0 ||
	    buildlog_start_step(&stepping->log, step_names[step], script, err) < 0 ||
	    sandbox_capture(&plan, buildlog_listen, &stepping->log, &result, err) < 0 ||
	    buildlog_end_step(&stepping->log, result.status, err) < 0)
		return -1;

	double seconds = clock_now() - stepping->log.started;
	json_array_append_new(json_object_get(stepping->run, "steps"),
			      json_pack("{s:s, s:f, s:i, s:I}", "name", step_names[step], "seconds",
					seconds, "status", result.status, "peak_memory",
					(json_int_t)result.peak_memory));
	if (step == STEP_TEST)
		json_set_text(stepping->run, "test", result.status ? "failed" : "passed");
	if (!attempt->quiet)
		console_line("  %-10s %s%s", step_names[step], text_duration(seconds).text,
			     result.status ? RED "  failed" PLAIN : "");
	return result.status ? explain_failure(stepping, step, result.status, err) : 0;
}

static int take_outputs(struct stepping *stepping, struct error *err)
{
	if (outputs_normalize(stepping->out, err) < 0 ||
	    !(stepping->outputs = outputs_describe(stepping->out, err)))
		return -1;
	auto_free char *mark = xasprintf("%s/tmp/" BOX_NATIVE_MARK, stepping->work);
	if (path_exists(mark))
		console_line("  note       -march=native was taken as x86-64, so that the outputs "
			     "run on any processor");
	if (!json_object_size(stepping->outputs))
		console_line("  note       the build left nothing in /out; to keep its products, "
			     "copy them there,\n"
			     "             as in 'install = cp program /out'");
	return 0;
}

static int run_steps(struct stepping *stepping, struct error *err)
{
	const struct attempt *attempt = stepping->attempt;
	const struct cell *cell = attempt->box->cell;
	auto_free char *build = path_join(stepping->work, "build");
	auto_free char *src = path_join(stepping->work, BOX_SOURCE + 1);
	if (path_make_dirs(build, err) < 0 || path_make_dirs(stepping->out, err) < 0 ||
	    (attempt->takes_source
		     ? tree_move(attempt->source->frozen, src, err)
		     : source_copy(attempt->source, src, attempt->backwards, err)) < 0)
		return -1;
	for (enum step step = 0; step < STEP_TEST; step++)
		if (cell->scripts[step] && run_step(stepping, step, err) < 0)
			return -1;
	if (take_outputs(stepping, err) < 0)
		return -1;
	return attempt->test && cell->scripts[STEP_TEST] ? run_step(stepping, STEP_TEST, err) : 0;
}

static int write_record(const char *folder, const char *name, const json_t *json, struct error *err)
{
	auto_free char *path = path_join(folder, name);
	return json_write(json, path, err);
}

static int write_records(struct stepping *stepping, const struct error *failure, struct error *err)
{
	const struct attempt *attempt = stepping->attempt;
	json_set_text(stepping->run, "result", failure ? "failed" : "passed");
	if (failure)
		json_set_text(stepping->run, "error", failure->message);
	if (write_record(attempt->folder, RUN_FILE, stepping->run, err) < 0)
		return -1;
	if (!stepping->outputs)
		return 0;

	auto_json json_t *manifest = manifest_start(attempt->box);
	json_object_set_new(manifest, "source", manifest_source(attempt->source->files));
	json_object_set(manifest, "outputs", stepping->outputs);
	auto_free char *out = path_join(attempt->folder, OUTPUTS_DIR);
	if (tree_move(stepping->out, out, err) < 0 ||
	    write_record(attempt->folder, SOURCE_FILE, attempt->source->files, err) < 0)
		return -1;
	return write_record(attempt->folder, MANIFEST_FILE, manifest, err);
}

static int run_and_record(struct stepping *stepping, struct error *err)
{
	const struct attempt *attempt = stepping->attempt;
	auto_free char *log = path_join(attempt->folder, LOG_FILE);
	if (buildlog_open(&stepping->log, log, attempt->verbose, err) < 0)
		return -1;
	double started = clock_now();
	bool failed = run_steps(stepping, err) < 0;
	if (failed && err->status != EXIT_FAILED)
		return -1;
	json_object_set_new(stepping->run, "seconds", json_real(clock_now() - started));
	struct error failure = *err;
	if (write_records(stepping, failed ? &failure : NULL, err) < 0)
		return -1;
	*err = failure;
	return failed ? -1 : 0;
}

int steps_run(const struct attempt *attempt, struct error *err)
{
	auto_free char *work = scratch_make_dir(attempt->work, "cell", err);
	if (!work)
		return -1;
	auto_free char *out = path_join(work, "out");
	struct stepping stepping = {attempt, work, out, BUILDLOG_INIT, start_record(attempt), NULL};
	int result = run_and_record(&stepping, err);
	buildlog_clear(&stepping.log);
	json_decref(stepping.run);
	json_decref(stepping.outputs);
	struct error ignored = ERROR_INIT;
	tree_remove(work, &ignored);
	return result;
}
