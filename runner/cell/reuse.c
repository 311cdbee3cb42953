#include "cell/reuse.h"

#include <unistd.h>

#include "cell/built_tree.h"
#include "cell/test.h"
#include "outputs/outputs.h"
#include "record/bundle_record.h"
#include "record/cell_keys.h"
#include "record/manifest.h"
#include "util/console.h"
#include "util/file.h"

/* Copies run.json, and takes it and the copy of build.log back to the end of the build. */
static int copy_run_record(const struct attempt *attempt, struct error *err)
{
	auto_clear(run_record) struct run_record record = {0};
	if (run_record_require(&record, attempt->recorded, err) < 0)
		return -1;
	run_record_cut_to_build(&record);
	record.test = attempt->box->cell->scripts[STEP_TEST] ? TEST_NOT_RUN : TEST_NONE;
	record.tested_other_inputs = false;
	record.passed = true;
	cleanup_free(&record.error);

	if (record.has_build_extent) {
		auto_free char *log = path_join(attempt->folder, LOG_FILE);
		if (truncate(log, record.build_extent.log_bytes) < 0 && errno != ENOENT)
			return fail_errno(err, "cannot write %s", log);
	}
	return run_record_write(&record, attempt->folder, err);
}

struct folder_copy {
	struct tree to;
	const json_t *outputs;
	const char *bundle; /* Its file's name, or NULL. */
};

static void folder_copy_clear(struct folder_copy *copy)
{
	tree_clear(&copy->to);
}

/* The user's own files stay behind, so that the test sees what a new build would leave. */
static int copy_entry(const struct tree_entry *entry, void *context, struct error *err)
{
	struct folder_copy *copy = context;
	const char *output = path_below(entry->path, OUTPUTS_DIR);
	bool is_record = same(entry->path, LOG_FILE) || same(entry->path, SOURCE_FILE) ||
			 same(entry->path, TIMELINE_FILE) || same(entry->path, LIBRARY_CODE_FILE);
	if (is_record && S_ISREG(entry->st.st_mode))
		return tree_put_same(&copy->to, entry->path, entry, err);
	if (same(entry->path, copy->bundle) && S_ISREG(entry->st.st_mode))
		return tree_put_shared(&copy->to, entry->path, entry, err);
	if (!output)
		return TREE_SKIP;
	if (S_ISDIR(entry->st.st_mode))
		return tree_put_dir(&copy->to, entry->path, err);
	if (!outputs_find(copy->outputs, output))
		return 0;
	if (S_ISREG(entry->st.st_mode))
		return tree_put_shared(&copy->to, entry->path, entry, err);
	auto_free char *target = path_read_link_at(entry->dir_fd, entry->name);
	if (!target)
		return fail_errno(err, "cannot read %s", entry->path);
	return tree_put_symlink(&copy->to, entry->path, target, err);
}

/* `manifest` is the one to write: the recorded manifest, perhaps with another test. */
static int copy_build(const struct attempt *attempt, const json_t *manifest, struct error *err)
{
	auto_clear(folder_copy) struct folder_copy copy = {
		.to = TREE_INIT,
		.outputs = manifest_outputs(manifest),
		.bundle = bundle_record_file(manifest),
	};
	if (tree_open(&copy.to, attempt->folder, err) < 0 ||
	    tree_walk(attempt->recorded, copy_entry, &copy, err) < 0 ||
	    record_write(attempt->folder, MANIFEST_FILE, manifest, err) < 0)
		return -1;
	return copy_run_record(attempt, err);
}

static int import_again(const struct attempt *attempt, const json_t *manifest, struct error *err)
{
	auto_clear(step_runner) struct step_runner runner = STEP_RUNNER_INIT;
	if (step_runner_open(&runner, attempt, err) < 0)
		return -1;
	int outcome = test_import(&runner, manifest, err);
	runner.record.build = outcome == 0 ? BUILD_FINISHED : BUILD_WITHDRAWN;
	return step_runner_close(&runner, outcome, err);
}

int reuse_for_test(const struct attempt *attempt, bool with_todays_test, struct error *err)
{
	auto_json json_t *recorded = manifest_read_in(attempt->recorded, err);
	if (!recorded)
		return -1;
	if (!with_todays_test)
		return copy_build(attempt, recorded, err);
	auto_json json_t *now = manifest_start(attempt->box);
	auto_json json_t *manifest = key_with_test_of(recorded, now);
	return copy_build(attempt, manifest, err);
}

int reuse_for_run(const struct attempt *attempt, bool *reused, struct error *err)
{
	const struct cell *cell = attempt->box->cell;
	*reused = false;
	auto_json json_t *recorded = manifest_read_in(attempt->recorded, err);
	if (!recorded)
		return 0;
	bool needs_built_tree = cell->scripts[STEP_TEST] && !cell->clean;
	if (needs_built_tree && !built_tree_restore(attempt, recorded)) {
		console_line("  note       the test runs in the build's tree, which is not kept as "
			     "it was built");
		return 0;
	}

	*reused = true;
	if (!attempt->quiet)
		console_line("  build      reused");
	auto_json json_t *now = manifest_start(attempt->box);
	auto_json json_t *manifest = key_with_test_of(recorded, now);
	if (copy_build(attempt, manifest, err) < 0)
		return -1;
	step_runner_show_notes(attempt->folder, NULL);

	/* A wheel is imported beside the test's wheels, so that check is due when those change. */
	bool has_other_test_wheels = !json_equal(manifest_pins(manifest), manifest_pins(recorded));
	if (cell->wheel.dir && has_other_test_wheels)
		return import_again(attempt, manifest, err);
	return 0;
}
