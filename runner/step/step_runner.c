#include "step/step_runner.h"

#include <errno.h>
#include <sys/utsname.h>
#include <time.h>

#include "box/compiles.h"
#include "box/downloads.h"
#include "box/gpu.h"
#include "box/jobs.h"
#include "box/stand_ins.h"
#include "channel/plain.h"
#include "inspect/box_rpath.h"
#include "inspect/diagnose.h"
#include "inspect/log.h"
#include "recipe/fix.h"
#include "record/folder.h"
#include "step/cpu_cure.h"
#include "step/fetch_cure.h"
#include "step/leaks.h"
#include "step/lfs_pointers.h"
#include "step/step_timeline.h"
#include "step/unset.h"
#include "step/version_cure.h"
#include "util/console.h"
#include "util/file.h"
#include "util/interrupt.h"

static struct run_record start_record(const struct attempt *attempt)
{
	const struct cell *cell = attempt->box->cell;
	struct utsname host;
	uname(&host);
	return (struct run_record){
		.version = xstrdup(VERSION),
		.cell = xstrdup(cell->name),
		.kernel = xstrdup(host.release),
		.source = xstrdup(attempt->source->dir),
		.started = time(NULL),
		.jobs = attempt->jobs,
		.test = cell->scripts[STEP_TEST] ? TEST_NOT_RUN : TEST_NONE,
	};
}

int step_runner_open(struct step_runner *runner, const struct attempt *attempt, struct error *err)
{
	auto_free char *log = path_join(attempt->folder, LOG_FILE);
	runner->attempt = attempt;
	runner->opened = clock_now();
	if (!run_record_read(&runner->record, attempt->folder))
		runner->record = start_record(attempt);
	return buildlog_open(&runner->log, log, attempt->verbose, err);
}

int step_runner_close(struct step_runner *runner, int outcome, struct error *err)
{
	bool failed = outcome < 0;
	if (failed && err->status != EXIT_FAILED)
		return -1;
	if (failed && !runner->log.step_failed) {
		auto_free char *reason = error_summary(err);
		if (buildlog_refuse(&runner->log, reason, err) < 0)
			return -1;
	}
	struct run_record *record = &runner->record;
	record->seconds += clock_now() - runner->opened;
	record->passed = !failed;
	replace_text(&record->error, failed ? xstrdup(err->message) : NULL);
	if (run_record_write(record, runner->attempt->folder, err) < 0)
		return -1;
	return outcome;
}

void step_runner_clear(struct step_runner *runner)
{
	buildlog_clear(&runner->log);
	run_record_clear(&runner->record);
	timeline_clear(&runner->timeline);
	step_paths_clear(&runner->paths);
	strvec_clear(&runner->passed_over);
}

void step_runner_note(struct step_runner *runner, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	auto_free char *note = xvasprintf(format, args);
	va_end(args);
	run_record_add_note(&runner->record, note);
	auto_free char *shown = host_paths_shorten(note, runner->record.source, ".");
	console_labelled("note", shown);
}

void step_runner_show_notes(const char *folder, const char *cell_name)
{
	auto_clear(run_record) struct run_record record = {0};
	run_record_read(&record, folder);
	strvec_each (note, &record.notes) {
		auto_free char *shown = host_paths_shorten(note, record.source, ".");
		if (cell_name)
			console_line("  %s: note       %s", cell_name, shown);
		else
			console_labelled("note", shown);
	}
}

/* Returns false if the error names no such file. */
static bool explain_lfs_pointer(struct step_runner *runner, const struct step_call *call,
				const char *line, struct error *err)
{
	auto_free char *pointer = lfs_pointers_find(call->visit.work, line);
	if (!pointer)
		return false;
	auto_free char *build = box_plan_translate(call->box, &call->visit, "/build");
	auto_free char *seen = path_join(build, path_below(pointer, "/build"));
	auto_free char *shown = step_paths_host(&runner->paths, seen);
	error_append(err,
		     "%s is a Git LFS pointer, not the file that it stands for. Install Git LFS.\n"
		     "Then run 'git lfs pull' in a checkout, or 'cudabox lock --upgrade' for a git "
		     "source.",
		     shown);
	return true;
}

/* Nothing shows whether pip's cmake has gone without a file that was pinned for it. */
static void note_unserved_file(struct step_runner *runner, const struct step_call *call)
{
	const struct box *box = call->box;
	if (call->visit.network || !stand_ins_serve(call->step) || !downloads_cmake_is_pips(box))
		return;
	const char *file = NULL;
	for (size_t i = 0; i < box->cell->origins.count; i++)
		if (box->cell->origins.items[i].name &&
		    plain_is_file(box->pins.of[SLOT_ORIGIN + i]))
			file = box->cell->origins.items[i].name;
	struct error ignored = ERROR_INIT;
	auto_clear(strbuf) struct strbuf log = STRBUF_INIT;
	if (file && buildlog_read_step(&runner->log, &log, &ignored) == 0 &&
	    strstr(log.data, "-- Configuring done"))
		step_runner_note(runner,
				 "a cmake from pip does not get [fetch %s];\n"
				 "if file(DOWNLOAD) asks for it, take cmake from 'tools'",
				 file);
}

/* A build may go on after a failed download, with an empty file or without a feature. */
static void note_failed_downloads(struct step_runner *runner, const struct step_call *call)
{
	auto_clear(strvec) struct strvec urls = STRVEC_INIT;
	wants_take_unanswered(&urls, call->visit.work);
	if (!urls.count || call->visit.network || !stand_ins_serve(call->step))
		return;
	step_runner_note(runner, "%s has no network, and went on after asking for %s%s",
			 step_names[call->step], urls.items[0],
			 urls.count > 1 ? " and others" : "");
	strvec_extend(&runner->passed_over, &urls);
}

static int explain_failure(struct step_runner *runner, const struct step_call *call,
			   const struct sandbox_result *result, struct error *err)
{
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	if (buildlog_read_step(&runner->log, &text, err) < 0)
		return -1;
	auto_clear(log_error) struct log_error first = log_first_error(text.data, text.len);
	auto_free char *shown = step_paths_repeat(&runner->paths, first.as_printed);
	if (*shown)
		fail_check(err, "%s: %s", step_names[call->step], shown);
	else
		fail_check(err, "%s: ended with status %d, and printed nothing",
			   step_names[call->step], result->status);

	const struct cell *cell = call->box->cell;
	const struct failed_step failed = {.work = call->visit.work,
					   .script = call->script,
					   .log = text.data,
					   .context = first.context,
					   .passed_over = &runner->passed_over,
					   .cmake_is_pips = downloads_cmake_is_pips(call->box)};
	auto_clear(wants) struct wants wants = {0};
	/* A test that cannot connect more likely lacks a server of its own than a download. */
	if (!call->visit.network && call->step != STEP_TEST)
		wants_find(&wants, &failed);
	if (fetch_cure_offer(&wants, false, cell, err) ||
	    explain_lfs_pointer(runner, call, first.line, err) ||
	    version_cure_offer(first.context, cell, err))
		return -1;

	auto_free char *toolkit_dir =
		box_has(call->box, LAYER_CUDA) ? box_layer_dir(call->box, LAYER_CUDA) : NULL;
	const struct circumstances circumstances = {
		.cell = cell,
		.toolkit = call->box->pins.of[LAYER_CUDA],
		.toolkit_dir = toolkit_dir,
		.step = call->step,
		.work = call->visit.work,
		.jobs = call->visit.jobs,
		.peak_memory = result->peak_memory,
		.has_repository = version_cure_has_repository(cell),
		.has_network = call->visit.network,
		.gpus = call->visit.gpu ? gpu_probe() : NULL,
	};
	auto_clear(diagnosis) struct diagnosis diagnosis = diagnose(first.context, &circumstances);
	if (diagnosis.advice)
		fail_advise(err, "%s", diagnosis.advice);
	cpu_cure_offer(runner->attempt, call->step, err);
	source_tell_empty_submodules(runner->attempt->source, err);
	if (diagnosis.fixes)
		fix_offer(err, "%s", diagnosis.fixes);
	/* Only CMake passes over a failed download, and a known cause is the likelier one. */
	bool may_lack_download = text_after(first.line, "CMake Error");
	/* An earlier step's download is only a guess, but `run --fix` can try it and take it back.
	 */
	if (runner->attempt->fixing && runner->passed_over.count)
		may_lack_download = true;
	if (!diagnosis.advice && may_lack_download)
		fetch_cure_offer(&wants, true, cell, err);
	if (call->step == STEP_TEST)
		err->kind = ERROR_IN_TEST;
	if (diagnosis.disk_is_full) {
		err->status = EXIT_HOST;
		err->kind = ERROR_DISK_FULL;
	}
	return -1;
}

static enum file_isolation file_isolation_of(const struct sandbox_result *result)
{
	if (result->mount_namespace)
		return FILES_NAMESPACE;
	return result->landlock ? FILES_LANDLOCK : FILES_SHARED;
}

/* For the step that was recorded last. */
static void take_timeline(struct step_runner *runner, const struct step_call *call)
{
	struct step_records *steps = &runner->record.steps;
	auto_free char *build = box_plan_translate(call->box, &call->visit, "/build");
	const struct timed_step step = {.record = &steps->items[steps->count - 1],
					.index = steps->count - 1,
					.build = build};
	step_timeline_take(&runner->timeline, &step, call->visit.work);
}

static void show_step(const struct step_record *step)
{
	const struct compile_counts *compiles = &step->compiles;
	auto_clear(strbuf) struct strbuf cached = STRBUF_INIT;
	if (compiles->cached)
		strbuf_addf(&cached, ", %zu of %zu compile%s cached", compiles->cached,
			    compiles->total, text_plural(compiles->total));
	console_line("  %-10s %s%s%s", step->name, text_duration(step->seconds).text, cached.data,
		     step->status ? RED "  failed" PLAIN : "");
}

static void record_step(struct step_runner *runner, const struct step_call *call,
			const struct sandbox_result *result)
{
	struct run_record *record = &runner->record;
	double seconds = clock_now() - runner->log.started;
	*array_push(&record->steps) = (struct step_record){
		.name = xstrdup(step_names[call->step]),
		.started = clock_calendar() - seconds,
		.seconds = seconds,
		.status = result->status,
		.peak_memory = result->peak_memory,
	};
	if (stand_ins_serve(call->step))
		take_timeline(runner, call);
	if (!call->visit.network) {
		record->has_isolation = true;
		record->isolation = (struct isolation_record){
			.net_namespace = result->net_namespace,
			.pid_namespace = result->pid_namespace,
			.files = file_isolation_of(result),
		};
	}
	/* A clean box has few of the files that the log names. */
	if (result->status || !call->box->clean) {
		json_decref(record->paths);
		record->paths = path_map_to_json(&runner->paths.map);
	}
	if (call->visit.gpu)
		run_record_set_gpus(record, gpu_probe());
	if (!runner->attempt->quiet)
		show_step(&record->steps.items[record->steps.count - 1]);
}

/*
 * A step with a network gets the recipe's script as written, with its credentials. That is only a
 * part of the call's script where cudabox adds commands around it, as it does for a wheel.
 */
static char *script_to_run(const struct step_call *call)
{
	const struct cell *cell = call->box->cell;
	struct strbuf script = STRBUF_INIT;
	strbuf_adds(&script, call->script);
	if (call->visit.network && cell->scripts[call->step])
		strbuf_replace(&script, cell->scripts[call->step],
			       cell->private.scripts[call->step]);
	return strbuf_take(&script);
}

/* Says what is amiss in the recipe, before the first step that builds. */
static int note_recipe(struct step_runner *runner, const struct step_call *call, struct error *err)
{
	if (runner->has_begun_building)
		return 0;
	runner->has_begun_building = true;
	auto_clear(strvec) struct strvec notes = STRVEC_INIT;
	auto_free char *warning = cpu_cure_warning(call->box->cell);
	if (warning)
		strvec_push(&notes, warning);
	if (unset_list_notes(&notes, call->box, &call->visit, err) < 0)
		return -1;
	strvec_each (note, &notes)
		step_runner_note(runner, "%s", note);
	return 0;
}

static int plan_step(const struct attempt *attempt, const struct step_call *call,
		     struct sandbox_plan *plan, struct error *err)
{
	struct box_visit visit = call->visit;
	visit.run_dir = attempt->run_dir;
	visit.builds = stand_ins_serve(call->step);
	if (!unset_applies(call->step))
		return unset_plan_without(call->box, &visit, plan, err);
	if (box_plan(call->box, &visit, plan, err) < 0)
		return -1;
	return visit.builds ? compiles_watch(visit.work, plan, err) : 0;
}

static int capture(struct step_runner *runner, const struct step_call *call,
		   const struct sandbox_plan *plan, struct sandbox_result *result,
		   struct error *err)
{
	struct step_paths *paths = &runner->paths;
	step_paths_clear(paths);
	if (!call->is_traced) {
		step_paths_open(paths, runner->attempt, call->box, &call->visit, plan);
		if (call->is_watched)
			paths->relative.listed = &runner->attempt->source->listing.paths;
		buildlog_watch(&runner->log, paths, call->is_watched ? NULL : paths->build_tree);
	}
	if (sandbox_capture(plan, buildlog_listen, &runner->log, result, err) < 0) {
		buildlog_cut_step(&runner->log);
		return -1;
	}
	if (call->is_traced && result->status)
		step_paths_open(paths, runner->attempt, call->box, &call->visit, plan);
	if (!call->is_traced || result->status)
		step_paths_end(paths, result->status != 0);
	return 0;
}

int step_runner_run(struct step_runner *runner, const struct step_call *call, struct error *err)
{
	const char *name = step_names[call->step];
	auto_clear(sandbox_plan) struct sandbox_plan plan = SANDBOX_PLAN_INIT;
	if (stand_ins_serve(call->step) && note_recipe(runner, call, err) < 0)
		return -1;
	if (plan_step(runner->attempt, call, &plan, err) < 0)
		return -1;
	if (call->audit &&
	    box_rpath_supply(call->box, call->audit, call->visit.work, &plan, err) < 0)
		return -1;
	auto_free char *script = script_to_run(call);
	box_plan_script(call->box, &call->visit, script, name, &plan);
	if (call->variable)
		strvec_set(&plan.env, call->variable, call->value);

	struct sandbox_result result;
	if (buildlog_start_step(&runner->log, name, call->script, err) < 0 ||
	    capture(runner, call, &plan, &result, err) < 0)
		return -1;
	if (buildlog_end_step(&runner->log, result.status, err) < 0)
		return -1;
	record_step(runner, call, &result);
	auto_free char *retried = jobs_take_note(call->visit.work);
	if (retried)
		step_runner_note(runner, "%s", retried);
	if (result.status)
		return explain_failure(runner, call, &result, err);
	note_failed_downloads(runner, call);
	note_unserved_file(runner, call);
	return call->visit.network ? leaks_check(&call->visit, name, err) : 0;
}
