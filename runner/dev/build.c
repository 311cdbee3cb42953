#include "dev/build.h"

#include "dev/altered.h"
#include "dev/clangd.h"
#include "dev/commands.h"
#include "dev/configure.h"
#include "dev/configured.h"
#include "dev/copy.h"
#include "dev/fetched.h"
#include "dev/files.h"
#include "dev/key.h"
#include "dev/publish.h"
#include "dev/record.h"
#include "dev/rerun.h"
#include "dev/shadows.h"
#include "dev/stale.h"
#include "dev/steps.h"
#include "dev/sync.h"
#include "project/provision.h"
#include "record/folder.h"
#include "util/console.h"
#include "util/file.h"
#include "util/interrupt.h"

static void dev_clear(struct dev *dev)
{
	step_runner_clear(&dev->runner);
	cleanup_free(&dev->attempt.cache);
	cleanup_free(&dev->objection);
	source_clear(&dev->source);
	index_clear(&dev->index);
	dev_state_clear(&dev->state);
	dev_folder_clear(&dev->folder);
}

void dev_result_clear(struct dev_result *result)
{
	cleanup_free(&result->folder);
	cleanup_free(&result->afresh);
	strvec_clear(&result->outputs);
	strvec_clear(&result->steps);
}

/* Reads the tree's notes. Returns why it cannot be built in, or NULL. */
static char *open_tree(struct dev *dev, const json_t *key)
{
	auto_json json_t *old = dev_key_read(&dev->folder);
	if (!old)
		return xstrdup("the last build ended before its first step");
	char *objection = dev_key_objection(old, key);
	if (objection)
		return objection;
	if (!dev_state_read(&dev->state, dev->folder.tree) ||
	    !index_read(&dev->index, dev->folder.tree))
		return xstrdup("the tree's records are damaged");
	if (dev->state.activity == ACTIVITY_COPYING)
		return xstrdup("the last build was killed while it copied the source");
	return NULL;
}

/* The key comes last: without it, the tree is of no use. */
static int make_tree(struct dev *dev, const json_t *key, struct error *err)
{
	if (altered_save_from_old_tree(dev, err) < 0)
		return -1;
	index_clear(&dev->index);
	dev_state_clear(&dev->state);
	strvec_clear(&dev->runner.passed_over);
	dev->state.is_edited = dev->state.is_reshaped = true;
	if (dev_folder_renew_tree(&dev->folder, err) < 0 || copy_fill(dev, err) < 0 ||
	    dev_save(dev, err) < 0)
		return -1;
	return dev_key_write(&dev->folder, key, err);
}

static int add_fetched_edits(struct dev *dev, struct changes *changes, struct error *err)
{
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	if (fetched_take_edits(dev->folder.tree, &paths, err) < 0)
		return -1;
	strvec_each (path, &paths) {
		dev->state.is_edited = true;
		if (path_below(path, "src"))
			changes_add(changes, path_below(path, "src"), CHANGE_TEXT);
	}
	return 0;
}

static int follow_shells(struct dev *dev, struct error *err)
{
	dev->had_shell = dev_folder_had_shell(&dev->folder);
	if (!dev->had_shell)
		return 0;
	dev->state.is_edited = true;
	if (dev_folder_is_held(&dev->folder))
		console_labelled("note", "a shell is open in this tree; do not build there until "
					 "this build has ended");
	configured_follow_shell(dev);
	return altered_follow_shell(dev, err);
}

/* What was copied before a failure counts all the same, since it will not be copied again. */
static int follow_changes(struct dev *dev, const struct changes *changes, struct error *err)
{
	array_each (change, changes)
		if (!change->is_product && !change_is_editors(change) && !change_is_of_code(change))
			dev->state.is_reshaped = true;
	configure_consider(dev, changes);
	if (index_write(&dev->index, dev->folder.tree, err) < 0 ||
	    stale_remove_orphans(dev, changes, err) < 0 || shadows_follow(dev, changes, err) < 0)
		return -1;
	dev->state.activity = ACTIVITY_NONE;
	return 0;
}

static int update_tree(struct dev *dev, struct error *err)
{
	auto_clear(changes) struct changes changes = {0};
	dev_folder_sweep(&dev->folder);
	if (publish_recover(&dev->folder, err) < 0 ||
	    (dev->state.activity == ACTIVITY_STEP && steps_recover(dev, err) < 0) ||
	    altered_save_edits(dev, err) < 0 || follow_shells(dev, err) < 0 ||
	    add_fetched_edits(dev, &changes, err) < 0)
		return -1;
	struct error ignored = ERROR_INIT;
	int outcome = sync_source(dev, &changes, err);
	interrupt_postpone(true);
	if (dev->had_shell)
		stale_add_passing_files(dev, &changes);
	int followed = follow_changes(dev, &changes, outcome < 0 ? &ignored : err);
	interrupt_postpone(false);
	if (outcome < 0 || followed < 0)
		return -1;
	dev_folder_forget_shells(&dev->folder);
	return 0;
}

/* Returns the record of the outputs. */
static json_t *make_outputs(struct dev *dev, struct error *err)
{
	if (commands_watch(dev->folder.tree, err) < 0 || steps_build(dev, err) < 0 ||
	    publish_outputs(dev, err) < 0)
		return NULL;
	dev->state.passed = dev->state.step_ended;
	dev->state.is_edited = dev->state.is_reshaped = false;
	return dev_record_write(dev, err);
}

static int test_outputs(struct dev *dev, json_t *record, struct error *err)
{
	if (!steps_have_test(dev)) {
		console_labelled("note", "the recipe has no [test]");
		return 0;
	}
	return dev_record_audit(record, &dev->attempt, err) < 0 ? -1 : steps_test(dev, record, err);
}

/* Whatever the steps have come to. The tree then is as they left it, and the turn still ours. */
static void after_steps(struct dev *dev, const struct error *failure)
{
	if (dev->objection)
		return;
	if (failure)
		dev_record_failure(dev, failure);
	if (commands_time(dev->folder.tree))
		clangd_follow(dev);
}

static int build_in_tree(struct dev *dev, const json_t *key, bool is_new, bool tests,
			 struct error *err)
{
	int outcome = is_new ? make_tree(dev, key, err) : update_tree(dev, err);
	auto_json json_t *record = outcome == 0 ? make_outputs(dev, err) : NULL;
	after_steps(dev, record ? NULL : err);
	if (!record || (tests && test_outputs(dev, record, err) < 0)) {
		struct error ignored = ERROR_INIT;
		dev_save(dev, &ignored);
		return -1;
	}
	return dev_save(dev, err);
}

static int build(struct dev *dev, const struct dev_options *options, struct dev_result *result,
		 struct error *err)
{
	auto_json json_t *key = dev_key_make(&dev->folder, dev->box);
	bool has_tree = path_exists(dev->folder.tree);
	if (has_tree && !options->clean) {
		dev->objection = open_tree(dev, key);
		int outcome =
			dev->objection ? -1 : build_in_tree(dev, key, false, options->test, err);
		if (!dev->objection)
			return outcome;
		result->afresh = take_ptr(&dev->objection);
		console_labelled("afresh", result->afresh);
		*err = (struct error)ERROR_INIT;
	}
	result->is_tree_new = true;
	return build_in_tree(dev, key, true, options->test, err);
}

static int check_tree_path(const struct dev *dev, struct error *err)
{
	if (dev->box->isolation->has_fixed_paths ||
	    text_is_made_of(dev->folder.tree, LETTERS DIGITS "._+-/@"))
		return 0;
	return fail_usage(err,
			  "--isolation paths writes %s into commands, so it must be free of spaces "
			  "and signs; choose another --out",
			  dev->folder.tree);
}

static int provision(const struct box *box, struct store *store, struct error *err)
{
	if (store_begin(store, err) < 0)
		return -1;
	if (!provision_is_needed(box, store))
		return 0;
	return provision_check(&box, 1, store, err) < 0 ? -1 : provision_box(box, store, err);
}

/* The source is listed only now, so that a build which has waited gets the files of its own time.
 */
static int start(struct dev *dev, const char *out, struct error *err)
{
	auto_free char *log = path_join(dev->folder.path, LOG_FILE);
	if (dev_folder_take_turn(&dev->folder, out, err) < 0 || tree_remove(log, err) < 0 ||
	    source_list_cell(&dev->source, dev->box->cell, dev->box->settings, err) < 0)
		return -1;
	return step_runner_open(&dev->runner, &dev->attempt, err);
}

int dev_build(struct dev_result *result, const struct box *box, struct store *store,
	      const struct dev_options *options, struct error *err)
{
	auto_clear(rerun_box) struct rerun_box rerun;
	rerun_box_init(&rerun, box);
	auto_clear(dev) struct dev dev = {
		.box = box, .folder = DEV_FOLDER_INIT, .runner = STEP_RUNNER_INIT};
	dev_folder_init(&dev.folder, options->out, box->cell->name);
	if (check_tree_path(&dev, err) < 0 || provision(box, store, err) < 0)
		return -1;
	dev.attempt = (struct attempt){.box = &rerun.box,
				       .store = store,
				       .source = &dev.source,
				       .work = dev.folder.tree,
				       .folder = dev.folder.path,
				       .cache = attempt_cache_dir(box->cell, store),
				       .jobs = options->jobs,
				       .takes_source = true,
				       .verbose = !options->hides_output};
	if (start(&dev, options->out, err) < 0)
		return -1;

	result->folder = xstrdup(dev.folder.path);
	int outcome = build(&dev, options, result, err);
	array_each (step, &dev.runner.record.steps)
		strvec_push(&result->steps, step->name);
	result->test_skipped = dev.runner.record.test == TEST_SKIPPED;
	if (outcome == 0 || err->kind == ERROR_IN_TEST)
		publish_list(&dev.folder, &result->outputs);
	return outcome;
}
