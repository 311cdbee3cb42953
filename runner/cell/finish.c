#include "cell/finish.h"

#include <stdio.h>

#include "cell/built_tree.h"
#include "cell/environment.h"
#include "cell/failed_tree.h"
#include "cell/namesakes.h"
#include "record/cell_keys.h"
#include "record/manifest.h"
#include "record/run_record.h"
#include "util/console.h"
#include "util/file.h"
#include "util/interrupt.h"
#include "util/tree.h"

/* A test on other inputs says nothing about the recorded build, which so keeps its result. */
static void keep_recorded_result(struct run_record *record, const struct attempt *attempt)
{
	record->tested_other_inputs = record->test != TEST_SKIPPED;
	auto_clear(run_record) struct run_record before = {0};
	if (!run_record_read(&before, attempt->recorded))
		return;
	record->passed = before.passed;
	replace_text(&record->error, take_ptr(&before.error));
}

/* Says which recipe and which inputs the record's results are about. */
static void complete_record(struct run_record *record, const struct attempt *attempt,
			    const struct outdir *outdir, bool other_inputs)
{
	const struct sha256 no_key = {""};
	auto_json json_t *manifest = record_read(attempt->folder, MANIFEST_FILE);
	/* `cudabox test` leaves these two as the run that made the build wrote them. */
	if (!attempt->tests_only) {
		replace_text(&record->recipe, namesakes_recipe_name(outdir, attempt->box->cell));
		record->build_key =
			record->build == BUILD_FINISHED ? key_of_build(manifest) : no_key;
	}

	record->test_key = no_key;
	if (other_inputs)
		keep_recorded_result(record, attempt);
	else if (record->test == TEST_PASSED || record->test == TEST_SKIPPED)
		record->test_key = key_of_test(manifest);
}

static int publish(const struct attempt *attempt, const struct outdir *outdir, bool other_inputs,
		   struct error *err)
{
	auto_clear(run_record) struct run_record record = {0};
	if (run_record_require(&record, attempt->folder, err) < 0)
		return -1;
	complete_record(&record, attempt, outdir, other_inputs);
	if (run_record_write(&record, attempt->folder, err) < 0)
		return -1;
	bool keep_previous = !record.passed;
	return outdir_publish(outdir, attempt->folder, attempt->box->cell->name, keep_previous,
			      err);
}

int finish_attempt(const struct attempt *attempt, const struct outdir *outdir, bool other_inputs,
		   int outcome, struct error *err)
{
	struct error ignored = ERROR_INIT, failure = *err;
	bool failed = outcome < 0;
	if (failed && err->kind == ERROR_DISK_FULL) {
		tree_remove(attempt->work, &ignored);
		tree_remove(attempt->folder, &ignored);
	}
	if (failed && err->status != EXIT_FAILED)
		return -1;

	if (!attempt->tests_only) {
		if (failed)
			failed_tree_keep(attempt);
		else
			failed_tree_forget(attempt);
		built_tree_keep(attempt);
	}
	tree_remove(attempt->work, &ignored);

	interrupt_postpone(true);
	int result = publish(attempt, outdir, other_inputs, err);
	interrupt_postpone(false);
	if (result < 0)
		return -1;
	auto_free char *folder = path_join(outdir->path, attempt->box->cell->name);
	environment_follow(folder, attempt->store->settings);
	*err = failure;
	return outcome;
}

void finish_interrupted(const struct attempt *attempt, const struct outdir *outdir)
{
	struct error ignored = ERROR_INIT;
	const char *name = attempt->box->cell->name;
	auto_free char *log = path_join(attempt->folder, LOG_FILE);
	auto_free char *folder = path_join(outdir->path, name);
	auto_free char *kept = path_join(folder, INTERRUPTED_LOG_FILE);
	struct stat st;
	if (stat(log, &st) < 0 || !st.st_size)
		return;

	/* If the test had begun, the outputs have moved to the attempt's folder. Put them back. */
	auto_free char *outputs = path_join(attempt->folder, OUTPUTS_DIR);
	auto_free char *out = path_join(attempt->work, "out");
	interrupt_postpone(true);
	if (!attempt->tests_only && !attempt->recorded && path_exists(outputs))
		tree_move(outputs, out, &ignored);
	auto_free char *empty = path_exists(folder) ? NULL : outdir_stage(outdir, &ignored);
	if (empty)
		outdir_publish(outdir, empty, name, false, &ignored);
	interrupt_postpone(false);

	if (!attempt->tests_only)
		failed_tree_keep(attempt);
	if (outdir_is_ours(folder) && rename(log, kept) == 0)
		console_line("  log        %s%s", kept,
			     attempt->tests_only ? ""
						 : "; 'cudabox shell --failed' enters its tree");
}
