#include "dev/steps.h"

#include <unistd.h>

#include "box/downloads.h"
#include "cell/test.h"
#include "dev/altered.h"
#include "dev/configure.h"
#include "dev/editable.h"
#include "dev/fetched.h"
#include "dev/files.h"
#include "dev/installed.h"
#include "dev/makefiles.h"
#include "dev/rerun.h"
#include "dev/stale.h"
#include "package/wheel.h"
#include "record/folder.h"
#include "util/console.h"
#include "util/file.h"
#include "util/interrupt.h"

/* One run of one step. */
struct step_run {
	enum step step;
	const json_t *record; /* For the test. */
	struct strbuf printed;
	bool altered_again;
};

static void step_run_clear(struct step_run *run)
{
	strbuf_clear(&run->printed);
}

static int enter_box(struct dev *dev, const struct step_run *run, struct error *err)
{
	if (run->step == STEP_TEST && dev->box->cell->wheel.dir)
		return editable_test(dev, run->record, err);
	if (run->step == STEP_TEST)
		return test_with_manifest(&dev->runner, run->record, err);
	const struct box box = box_for_building(dev->attempt.box);
	const struct cell *cell = box.cell;
	auto_free char *out = path_join(dev->folder.tree, OUTPUTS_DIR);
	const struct step_call call = {
		.step = run->step,
		.script = cell->scripts[run->step],
		.box = &box,
		.visit = {.work = dev->folder.tree,
			  .out = out,
			  .cache = dev->attempt.cache,
			  .jobs = dev->attempt.jobs,
			  .network = cell->network,
			  .gpu = cell->build_gpu,
			  .stops_gently = true},
		.is_watched = run->step == STEP_CONFIGURE,
	};
	if (run->step == STEP_CONFIGURE)
		return configure_run(dev, &call, err);
	if (run->step == STEP_WHEEL)
		return editable_install(dev, call, err);
	return step_runner_run(&dev->runner, &call, err);
}

/* Reads the log from that offset, without the lines that quote the script. */
static void read_printed(const struct dev *dev, off_t start, struct strbuf *printed)
{
	struct error ignored = ERROR_INIT;
	auto_clear(strbuf) struct strbuf log = STRBUF_INIT;
	if (lseek(dev->runner.log.fd, start, SEEK_SET) >= 0)
		file_read_fd(dev->runner.log.fd, 2 * (size_t)BUILDLOG_LIMIT, &log, &ignored);
	const char *at = log.data;
	while (text_after(at, "==> ") && strchr(at, '\n'))
		at = strchr(at, '\n') + 1;
	strbuf_truncate(printed, 0);
	strbuf_add(printed, at, log.data + log.len - at);
}

static int begin_step(struct dev *dev, enum step step, struct error *err)
{
	struct dev_state *state = &dev->state;
	state->activity = ACTIVITY_STEP;
	state->step = step;
	state->begun |= STEP_BIT(step);
	if (files_remove(dev->folder.tree, "tmp/" DOWNLOADS_WANTED, err) < 0 ||
	    files_clock(dev->folder.tree, state->step_ended, &state->step_began, err) < 0)
		return -1;
	return dev_save(dev, err);
}

static int end_step(struct dev *dev, struct step_run *run, struct error *err)
{
	const char *tree = dev->folder.tree;
	/* With a shell open, what has changed in a fetched source may be the user's work. */
	auto_clear(strvec) struct strvec edits = STRVEC_INIT;
	if (dev_folder_is_held(&dev->folder) && fetched_take_edits(tree, &edits, err) < 0)
		return -1;
	if (altered_note(dev, run->step, &run->altered_again, err) < 0 ||
	    fetched_skip(tree, err) < 0 || files_clock(tree, 0, &dev->state.step_ended, err) < 0)
		return -1;
	dev->state.activity = ACTIVITY_NONE;
	return 0;
}

static int run_once(struct dev *dev, struct step_run *run, struct error *err)
{
	auto_clear(installed) struct installed installed = {0};
	if (installed_prepare(&installed, dev, run->step, err) < 0 ||
	    begin_step(dev, run->step, err) < 0)
		return -1;
	off_t start = lseek(dev->runner.log.fd, 0, SEEK_END);
	int outcome = enter_box(dev, run, err);
	read_printed(dev, start, &run->printed);

	struct error ignored = ERROR_INIT, *late = outcome < 0 ? &ignored : err;
	const struct strbuf *printed = outcome < 0 ? NULL : &run->printed;
	interrupt_postpone(true);
	if (end_step(dev, run, late) < 0 ||
	    installed_finish(&installed, dev, run->step, printed, late) < 0)
		outcome = -1;
	interrupt_postpone(false);
	return outcome;
}

static bool has_failed_by_itself(const struct dev *dev, int outcome, const struct error *err)
{
	return outcome < 0 && err->status == EXIT_FAILED && !dev->objection;
}

/*
 * A rule that makes a file of the source anew is best left alone. But `sed -i` and `patch` work on
 * their own result the second time. Which of the two a step is shows when it gets the first text.
 */
static int run_on_restored_source(struct dev *dev, struct step_run *run, bool has_tripped,
				  struct error *err)
{
	const struct sha256 unrestored = altered_digest(dev, run->step);
	console_line("  again      %s changes files of the source, so it gets them as they were",
		     step_names[run->step]);
	if (altered_restore(dev, run->step, err) < 0)
		return -1;
	int outcome = run_once(dev, run, err);
	if (has_tripped || !same(unrestored.hex, altered_digest(dev, run->step).hex))
		dev->state.restoring |= STEP_BIT(run->step);
	return outcome;
}

/* Gives the tree up if the step may pass in a new one, unless it has failed so in a new one. */
static int judge_failure(struct dev *dev, const struct step_run *run, bool is_first,
			 struct error *err)
{
	enum rerun_blame blame = rerun_blame(&run->printed);
	auto_free char *sign =
		blame == BLAME_UNKNOWN ? rerun_last_command(dev->folder.tree) : error_summary(err);
	const struct sha256 failure = digest_of(sign, strlen(sign));
	if (is_first) {
		replace_text(&dev->state.first_failure, xstrdup(failure.hex));
		return -1;
	}
	bool is_suspect = blame == BLAME_TREE || (blame == BLAME_UNKNOWN && run->step != STEP_TEST);
	if (!is_suspect || same(failure.hex, dev->state.first_failure))
		return -1;
	return dev_give_up_tree(dev, err, "%s may have failed on what an earlier build left",
				step_names[run->step]);
}

static int run_step(struct dev *dev, enum step step, const json_t *record, struct error *err)
{
	auto_clear(step_run) struct step_run run = {
		.step = step, .record = record, .printed = STRBUF_INIT};
	bool is_first = !(dev->state.begun & STEP_BIT(step));
	bool restores = step == STEP_CONFIGURE || (dev->state.restoring & STEP_BIT(step));
	if (restores && altered_restore(dev, step, err) < 0)
		return -1;
	int outcome = run_once(dev, &run, err);

	bool has_failed = has_failed_by_itself(dev, outcome, err);
	bool has_tripped = has_failed && !is_first && rerun_blame(&run.printed) == BLAME_TREE &&
			   *altered_digest(dev, step).hex;
	if (!restores && (has_tripped || (run.altered_again && (outcome == 0 || has_failed))))
		outcome = run_on_restored_source(dev, &run, has_tripped, err);
	if (has_failed_by_itself(dev, outcome, err))
		return judge_failure(dev, &run, is_first, err);
	return outcome;
}

static int configure(struct dev *dev, struct error *err)
{
	struct dev_state *state = &dev->state;
	if (!dev->box->cell->scripts[STEP_CONFIGURE])
		return 0;
	if (state->is_configured) {
		configure_recall_downloads(dev);
		return 0;
	}
	auto_free char *reason = take_ptr(&state->reconfigure_for);
	if (reason)
		console_line("  again      configure, since %s", reason);
	state->is_edited = state->is_reshaped = true;
	if (run_step(dev, STEP_CONFIGURE, NULL, err) < 0)
		return -1;
	state->is_configured = true;
	return 0;
}

static int build(struct dev *dev, struct error *err)
{
	if (makefiles_follow(dev, err) < 0)
		return -1;
	struct error ignored = ERROR_INIT;
	int outcome = run_step(dev, STEP_BUILD, NULL, err);
	return makefiles_note(dev, outcome < 0 ? &ignored : err) < 0 ? -1 : outcome;
}

static int install(struct dev *dev, struct error *err)
{
	struct dev_state *state = &dev->state;
	const char *script = dev->box->cell->scripts[STEP_INSTALL];
	if (!same(script, state->install)) {
		replace_text(&state->install, xstrdup(script));
		state->is_edited = state->is_reshaped = true;
		state->begun &= ~STEP_BIT(STEP_INSTALL);
	}
	if (script)
		return run_step(dev, STEP_INSTALL, NULL, err);
	/* The recipe may have had the step before. */
	auto_clear(installed) struct installed installed = {0};
	const struct strbuf nothing = STRBUF_INIT;
	if (!state->is_reshaped)
		return 0;
	if (installed_prepare(&installed, dev, STEP_INSTALL, err) < 0)
		return -1;
	return installed_finish(&installed, dev, STEP_INSTALL, &nothing, err);
}

static int install_editable(struct dev *dev, struct error *err)
{
	if (!editable_is_current(dev) &&
	    (run_step(dev, STEP_WHEEL, NULL, err) < 0 || editable_settle(dev, err) < 0))
		return -1;
	editable_show(dev);
	return 0;
}

int steps_build(struct dev *dev, struct error *err)
{
	const struct cell *cell = dev->box->cell;
	if (cell->scripts[STEP_WHEEL]) {
		dev_list_files(dev);
		if (wheel_remove_old(&dev->attempt, err) < 0)
			return -1;
	}
	if (rerun_prepare(dev->folder.tree, err) < 0 || configure(dev, err) < 0)
		return -1;
	if (cell->scripts[STEP_BUILD] && build(dev, err) < 0)
		return -1;
	if (install(dev, err) < 0)
		return -1;
	if (cell->wheel.dir && install_editable(dev, err) < 0)
		return -1;
	return altered_settle(dev, err);
}

/* A clean test gets a copy of the source of its own, as under `run`. */
static int test_clean(struct dev *dev, const json_t *record, struct error *err)
{
	auto_free char *work = path_join(dev->folder.tree, "clean-test");
	auto_free char *frozen = path_join(work, "source");
	auto_clear(source) struct source source = {0};
	struct attempt attempt = dev->attempt;
	attempt.box = dev->box;
	attempt.source = &source;
	attempt.work = work;
	if (tree_remove(work, err) < 0 ||
	    source_list_cell(&source, dev->box->cell, dev->box->settings, err) < 0 ||
	    source_freeze(&source, frozen, err) < 0)
		return -1;
	dev->runner.attempt = &attempt;
	int outcome = test_with_manifest(&dev->runner, record, err);
	dev->runner.attempt = &dev->attempt;
	struct error ignored = ERROR_INIT;
	tree_remove(work, &ignored);
	return outcome;
}

/* What a test leaves in the tree is no reason to start the backend. */
static int test_editable(struct dev *dev, const json_t *record, struct error *err)
{
	struct error ignored = ERROR_INIT;
	int outcome = run_step(dev, STEP_TEST, record, err);
	/* With a shell open, the change may be the user's. */
	if (!dev_folder_is_held(&dev->folder))
		editable_settle(dev, &ignored);
	return outcome;
}

bool steps_have_test(const struct dev *dev)
{
	const struct cell *cell = dev->box->cell;
	return cell->scripts[STEP_TEST] || (cell->wheel.dir && editable_has_tests(dev));
}

int steps_test(struct dev *dev, const json_t *record, struct error *err)
{
	if (dev->box->cell->wheel.dir)
		return test_editable(dev, record, err);
	if (dev->box->cell->clean)
		return test_clean(dev, record, err);
	return run_step(dev, STEP_TEST, record, err);
}

int steps_recover(struct dev *dev, struct error *err)
{
	auto_clear(step_run) struct step_run run = {.step = dev->state.step,
						    .printed = STRBUF_INIT};
	auto_clear(installed) struct installed installed = {0};
	/* There is no telling what the user has done to a fetched source or the copy since. */
	auto_clear(strvec) struct strvec edits = STRVEC_INIT;
	if (fetched_take_edits(dev->folder.tree, &edits, err) < 0 ||
	    altered_save_after_kill(dev, err) < 0)
		return -1;
	if (run.step == STEP_BUILD && stale_distrust_step(dev, err) < 0)
		return -1;
	dev->state.is_edited = true;
	if (end_step(dev, &run, err) < 0)
		return -1;
	return installed_finish(&installed, dev, run.step, NULL, err);
}
