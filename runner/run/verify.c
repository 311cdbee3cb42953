#include "run/verify.h"

#include <fcntl.h>
#include <stdio.h>

#include "cell/build.h"
#include "cell/outdir.h"
#include "inspect/compare.h"
#include "outputs/outputs.h"
#include "project/provision.h"
#include "project/recorded.h"
#include "record/bundle_record.h"
#include "record/manifest.h"
#include "record/run_record.h"
#include "run/verify_uses.h"
#include "util/console.h"
#include "util/file.h"
#include "util/machine.h"
#include "util/tree.h"

struct verifier {
	struct store *store;
	const struct verify_options *options;
	struct verify_result *result;
	char *path, *dir; /* Of the manifest. */
	json_t *manifest;
	struct run_record first_run; /* Empty if there is no run.json beside the manifest. */
	struct recorded recorded;
	struct source source;
	struct scratch work;
	struct outdir outdir;
};

static void verifier_clear(struct verifier *verifier)
{
	outdir_clear(&verifier->outdir);
	scratch_clear(&verifier->work);
	source_clear(&verifier->source);
	recorded_clear(&verifier->recorded);
	run_record_clear(&verifier->first_run);
	json_decref(take_ptr(&verifier->manifest));
	cleanup_free(&verifier->dir);
	cleanup_free(&verifier->path);
}

/* A copy of the outputs, as the manifest that is being verified would record them. */
static json_t *in_its_format(const struct verifier *verifier, const json_t *outputs)
{
	return manifest_is_format_1(verifier->manifest) ? outputs_as_format_1(outputs)
							: json_deep_copy(outputs);
}

/* Adds the differences between the manifest and the outputs that lie beside it, if any do. */
static int compare_outputs_beside(struct verifier *verifier, struct error *err)
{
	struct verify_result *result = verifier->result;
	auto_free char *out = path_join(verifier->dir, OUTPUTS_DIR);
	if (!same(path_name(verifier->path), MANIFEST_FILE) || !path_is_dir(out))
		return 0;
	result->outputs = xstrdup(out);
	auto_json json_t *listed = outputs_list(out, err);
	if (!listed)
		return -1;
	auto_json json_t *found = in_its_format(verifier, listed);
	diff_members(&result->differences, "outputs", manifest_outputs(verifier->manifest), found);
	return 0;
}

/* The same for the bundle. It may be absent only where the outputs are too. */
static void compare_bundle_beside(struct verifier *verifier)
{
	struct verify_result *result = verifier->result;
	auto_json json_t *recorded = bundle_record_as_outputs(verifier->manifest);
	auto_json json_t *found = bundle_record_found(verifier->manifest, verifier->dir);
	if (!json_object_size(recorded) || (!result->outputs && !json_object_size(found)))
		return;
	diff_members(&result->differences, "bundle", recorded, found);
	replace_text(&result->outputs, xstrdup(verifier->dir));
}

static const char *choose_source_dir(const struct verifier *verifier)
{
	if (verifier->options->source)
		return verifier->options->source;
	const char *built_from = verifier->first_run.source;
	return built_from && path_is_dir(built_from) ? built_from : ".";
}

static int read_source(struct verifier *verifier, struct error *err)
{
	struct cell *cell = verifier->recorded.matrix.items;
	if (cell->source) {
		const char *dir = choose_source_dir(verifier);
		if (!path_is_dir(dir))
			return fail_usage(err, "the source %s is not a folder", dir);
		replace_text(&cell->source, xstrdup(dir));
	}
	struct source *source = &verifier->source;
	source_follow_manifest(source, verifier->manifest);
	if (source_list(source, cell->source, cell->git, verifier->store->settings, err) < 0 ||
	    source_hash(source, err) < 0)
		return -1;
	source_follow_untracked(source, manifest_untracked(verifier->manifest));
	verifier->result->source = xstrdup(source->dir);
	return 0;
}

/* Returns whether the source differs from the recorded one, and adds the differences. */
static bool compare_source(struct verifier *verifier)
{
	struct differences *differences = &verifier->result->differences;
	const json_t *old_digest = manifest_source_digest(verifier->manifest);
	auto_json json_t *digest = manifest_describe_source(verifier->source.files);
	if (json_equal(digest, old_digest))
		return false;
	auto_json json_t *old_files = manifest_source_files(verifier->path, verifier->manifest);
	if (old_files)
		diff_members(differences, "source", old_files, verifier->source.files);
	else
		diff_members(differences, "source", old_digest, digest);
	return true;
}

/* Returns whether today's box differs from the recorded one, and adds the differences. */
static bool compare_box(struct verifier *verifier)
{
	struct differences *differences = &verifier->result->differences;
	size_t before = differences->count;
	const json_t *old = verifier->manifest;
	auto_json json_t *now = manifest_start(&verifier->recorded.box);
	diff_members(differences, "layers", manifest_layers(old), manifest_layers(now));
	diff_members(differences, "variables", manifest_variables(old), manifest_variables(now));
	return differences->count > before;
}

/* Another number of jobs than the first build had, unless the user names one. */
static int other_jobs(const struct verifier *verifier)
{
	int most = machine_jobs(machine_measure());
	if (verifier->options->jobs)
		return verifier->options->jobs;
	if (verifier->first_run.jobs != most)
		return most;
	return most > 1 ? most - 1 : 2;
}

static int rebuild(struct verifier *verifier, char *folder, struct error *err)
{
	const struct box *whole = &verifier->recorded.box;
	const struct box building = box_for_building(whole), *box = &building;
	auto_free char *frozen = path_join(verifier->work.path, "source");
	auto_free char *work = scratch_make_dir(&verifier->work, "cell", err);
	if (!work || source_freeze(&verifier->source, frozen, err) < 0 ||
	    provision_check(&box, 1, verifier->store, err) < 0 ||
	    provision_box(box, verifier->store, err) < 0)
		return -1;
	const struct attempt attempt = {
		.box = whole,
		.store = verifier->store,
		.source = &verifier->source,
		.work = work,
		.folder = folder,
		.jobs = other_jobs(verifier),
		.rebuilding = true,
		.verbose = verifier->options->verbose,
	};
	return build_from_source(&attempt, err);
}

/* Opens an output, if the tree has it as `about` describes it. Returns a descriptor, or -1. */
static int open_output(struct span *span, struct tree_entry *entry, struct tree *tree,
		       const char *path, const json_t *about)
{
	struct error ignored = ERROR_INIT;
	if (tree->fd < 0 || tree_find(tree, path, entry, &ignored) < 0 ||
	    !S_ISREG(entry->st.st_mode) || !outputs_hold_same(entry, about))
		return -1;
	return span_open_at(span, entry->dir_fd, entry->name, &ignored);
}

/*
 * For the differences of outputs, which start at index `first`: says where in the file each lies,
 * and copies the recorded output beside the rebuilt ones.
 */
static int examine(struct verifier *verifier, size_t first, const char *folder,
		   const json_t *rebuilt, struct error *err)
{
	auto_free char *old_dir = path_join(verifier->dir, OUTPUTS_DIR);
	auto_free char *new_dir = path_join(folder, OUTPUTS_DIR);
	auto_clear(tree) struct tree old = TREE_INIT;
	auto_clear(tree) struct tree new = TREE_INIT;
	auto_clear(tree) struct tree kept = TREE_INIT;
	if (tree_open(&new, new_dir, err) < 0 || tree_open(&kept, folder, err) < 0)
		return -1;
	if (path_is_dir(old_dir) && tree_open(&old, old_dir, err) < 0)
		return -1;
	struct differences *differences = &verifier->result->differences;
	for (size_t i = first; i < differences->count; i++) {
		struct difference *difference = &differences->items[i];
		const char *name = difference->name;
		auto_free char *path = json_name_to_bytes(name);
		const json_t *recorded = manifest_outputs(verifier->manifest);
		struct span before, after;
		struct tree_entry entry, other;
		auto_close int old_fd =
			open_output(&before, &entry, &old, path, json_object_get(recorded, name));
		if (old_fd < 0)
			continue;
		auto_free char *copy = path_join(VERIFY_RECORDED_DIR, path);
		if (tree_put_copy(&kept, copy, &entry, entry.st.st_mtime, NULL, err) < 0)
			return -1;
		auto_close int new_fd =
			open_output(&after, &other, &new, path, json_object_get(rebuilt, name));
		if (new_fd < 0)
			continue;
		difference->where = compare_spans(before, after);
	}
	return 0;
}

/* If the bundles differ, puts each among the copies that are kept, and says where they differ. */
static int compare_rebuilt_bundle(struct verifier *verifier, const char *folder,
				  const json_t *rebuilt, struct error *err)
{
	struct differences *differences = &verifier->result->differences;
	const char *file = bundle_record_file(rebuilt);
	auto_json json_t *old = bundle_record_as_outputs(verifier->manifest);
	auto_json json_t *new = bundle_record_as_outputs(rebuilt);
	diff_members(differences, "bundle", old, new);
	if (!file || json_equal(old, new))
		return 0;

	auto_clear(tree) struct tree beside = TREE_INIT;
	auto_clear(tree) struct tree kept = TREE_INIT;
	if (tree_open(&beside, verifier->dir, err) < 0 || tree_open(&kept, folder, err) < 0)
		return -1;
	auto_free char *made = path_join(folder, file);
	auto_free char *moved = xasprintf("%s/" OUTPUTS_DIR "/%s", folder, file);
	if (rename(made, moved) < 0)
		return fail_errno(err, "cannot move %s", made);
	struct span before, after;
	struct tree_entry entry;
	auto_close int old_fd =
		open_output(&before, &entry, &beside, file, json_object_get(old, file));
	if (old_fd < 0)
		return 0;
	auto_free char *copy = path_join(VERIFY_RECORDED_DIR, file);
	auto_close int new_fd = span_open_at(&after, AT_FDCWD, moved, err);
	if (new_fd < 0 || tree_put_copy(&kept, copy, &entry, entry.st.st_mtime, NULL, err) < 0)
		return -1;
	differences->items[differences->count - 1].where = compare_spans(before, after);
	return 0;
}

static int compare_rebuilt(struct verifier *verifier, const char *folder, bool *differs,
			   struct error *err)
{
	auto_json json_t *rebuilt = manifest_read_in(folder, err);
	if (!rebuilt)
		return -1;
	struct differences *differences = &verifier->result->differences;
	size_t first = differences->count;
	auto_json json_t *outputs = in_its_format(verifier, manifest_outputs(rebuilt));
	diff_members(differences, "outputs", manifest_outputs(verifier->manifest), outputs);
	if (examine(verifier, first, folder, outputs, err) < 0 ||
	    compare_rebuilt_bundle(verifier, folder, rebuilt, err) < 0)
		return -1;
	*differs = differences->count > first;
	return 0;
}

static char *kept_name(const struct verifier *verifier)
{
	return xasprintf("verify-%s", verifier->recorded.box.cell->name);
}

/* What an earlier verify kept would go on saying that the outputs differ. */
static int forget_kept(struct verifier *verifier, struct error *err)
{
	auto_free char *name = kept_name(verifier);
	auto_free char *path = path_join(verifier->options->out, name);
	if (!outdir_is_ours(path))
		return 0;
	if (outdir_open(&verifier->outdir, verifier->options->out, err) < 0)
		return -1;
	return outdir_remove(&verifier->outdir, name, err);
}

static int keep(struct verifier *verifier, const char *folder, struct error *err)
{
	auto_free char *name = kept_name(verifier);
	if (outdir_open(&verifier->outdir, verifier->options->out, err) < 0)
		return -1;
	auto_free char *staged = outdir_stage(&verifier->outdir, err);
	if (!staged)
		return -1;
	static const struct {
		const char *from, *to;
	} parts[] = {{OUTPUTS_DIR, VERIFY_REBUILT_DIR}, {VERIFY_RECORDED_DIR, VERIFY_RECORDED_DIR}};
	for (size_t i = 0; i < COUNT(parts); i++) {
		auto_free char *from = path_join(folder, parts[i].from);
		auto_free char *to = path_join(staged, parts[i].to);
		if (path_exists(from) && tree_move(from, to, err) < 0)
			return -1;
	}
	auto_clear(tree) struct tree from = TREE_INIT;
	auto_clear(tree) struct tree to = TREE_INIT;
	struct tree_entry log;
	if (tree_open(&from, folder, err) < 0 || tree_open(&to, staged, err) < 0 ||
	    tree_find(&from, LOG_FILE, &log, err) < 0 ||
	    tree_put_shared(&to, LOG_FILE, &log, err) < 0)
		return -1;
	verifier->result->kept = path_join(verifier->outdir.path, name);
	return outdir_publish(&verifier->outdir, staged, name, false, err);
}

/* Sets the verdict. */
static int rebuild_and_compare(struct verifier *verifier, struct error *err)
{
	struct verify_result *result = verifier->result;
	bool has_other_box = compare_box(verifier);
	if (provision_work(&verifier->work, verifier->store, err) < 0)
		return -1;
	auto_free char *folder = scratch_make_dir(&verifier->work, "rebuilt", err);
	if (!folder)
		return -1;

	if (rebuild(verifier, folder, err) < 0) {
		if (err->status != EXIT_FAILED)
			return -1;
		result->error = xstrdup(err->message);
		result->verdict = has_other_box ? VERIFY_LAYERS_DIFFER : VERIFY_BUILD_FAILED;
		return keep(verifier, folder, err);
	}
	bool differs;
	if (compare_rebuilt(verifier, folder, &differs, err) < 0)
		return -1;
	if (differs) {
		result->verdict = has_other_box ? VERIFY_LAYERS_DIFFER : VERIFY_OUTPUTS_DIFFER;
		return keep(verifier, folder, err);
	}
	result->verdict = VERIFY_IDENTICAL;
	return forget_kept(verifier, err);
}

/* The paths of used recipes' sources start from the cell's own, or else from its recipe. */
static char *base_of_uses(const struct verifier *verifier)
{
	if (verifier->source.dir || verifier->options->source || !verifier->first_run.recipe)
		return xstrdup(choose_source_dir(verifier));
	auto_free char *recipe = xasprintf("%s/../%s", verifier->dir, verifier->first_run.recipe);
	return path_dir(recipe);
}

/* Sets the verdict, unless each use is as the manifest records it. */
static int compare_uses(struct verifier *verifier, bool *differ, struct error *err)
{
	struct verify_result *result = verifier->result;
	auto_free char *base = base_of_uses(verifier);
	const struct verify_uses_options options = {.manifest = verifier->path,
						    .base = base,
						    .jobs = other_jobs(verifier),
						    .verbose = verifier->options->verbose};
	enum uses_outcome outcome;
	if (verify_uses(&verifier->recorded, verifier->store, &options, &result->differences,
			&outcome, &result->source, err) < 0)
		return -1;
	*differ = outcome != USES_IDENTICAL;
	if (*differ)
		result->verdict = outcome == USES_SOURCE_DIFFERS ? VERIFY_SOURCE_DIFFERS
								 : VERIFY_OUTPUTS_DIFFER;
	return 0;
}

int verify_manifest(struct store *store, const struct verify_options *options,
		    struct verify_result *result, struct error *err)
{
	auto_clear(verifier) struct verifier verifier = {
		.store = store,
		.options = options,
		.result = result,
		.path = manifest_path(options->manifest),
		.work = SCRATCH_INIT,
		.outdir = OUTDIR_INIT,
	};
	verifier.dir = path_dir(verifier.path);
	verifier.manifest = manifest_read(verifier.path, err);
	if (!verifier.manifest || recorded_read(&verifier.recorded, verifier.manifest,
						verifier.path, store->settings, err) < 0)
		return -1;
	run_record_read(&verifier.first_run, verifier.dir);

	if (compare_outputs_beside(&verifier, err) < 0)
		return -1;
	compare_bundle_beside(&verifier);
	if (result->differences.count) {
		result->verdict = VERIFY_OUTPUTS_CHANGED;
		return 0;
	}
	if (read_source(&verifier, err) < 0)
		return -1;
	if (compare_source(&verifier)) {
		result->verdict = VERIFY_SOURCE_DIFFERS;
		return 0;
	}
	auto_free char *about = box_describe(&verifier.recorded.box);
	console_line("  using      %s", about);
	bool uses_differ;
	if (compare_uses(&verifier, &uses_differ, err) < 0)
		return -1;
	return uses_differ ? 0 : rebuild_and_compare(&verifier, err);
}

void verify_result_clear(struct verify_result *result)
{
	differences_clear(&result->differences);
	cleanup_free(&result->outputs);
	cleanup_free(&result->source);
	cleanup_free(&result->kept);
	cleanup_free(&result->error);
}

const char *verify_verdict_word(enum verify_verdict verdict)
{
	static const char *const words[] = {
		[VERIFY_IDENTICAL] = "identical",
		[VERIFY_OUTPUTS_CHANGED] = "outputs changed",
		[VERIFY_SOURCE_DIFFERS] = "source differs",
		[VERIFY_LAYERS_DIFFER] = "layers differ",
		[VERIFY_BUILD_FAILED] = "build failed",
		[VERIFY_OUTPUTS_DIFFER] = "outputs differ",
	};
	return words[verdict];
}

json_t *verify_result_to_json(const struct verify_result *result)
{
	json_t *json = json_object();
	json_set_text(json, "verdict", verify_verdict_word(result->verdict));
	json_object_set_new(json, "differences", differences_to_json(&result->differences));
	json_set_text(json, "outputs", result->outputs);
	bool has_read_source = result->verdict != VERIFY_OUTPUTS_CHANGED;
	if (has_read_source)
		json_set_text(json, "source", result->source);
	if (result->kept)
		json_set_text(json, "kept", result->kept);
	if (result->error)
		json_set_text(json, "error", result->error);
	return json;
}
