#include "cell/freshness.h"

#include "box/cross.h"
#include "box/gpu.h"
#include "cell/test.h"
#include "outputs/outputs.h"
#include "project/taint.h"
#include "record/bundle_record.h"
#include "record/cell_keys.h"
#include "record/manifest.h"
#include "record/run_record.h"
#include "util/file.h"

static bool holds_its_outputs(const char *folder, const json_t *manifest)
{
	struct stat st;
	auto_free char *out = path_join(folder, OUTPUTS_DIR);
	return lstat(out, &st) == 0 && S_ISDIR(st.st_mode) &&
	       outputs_are_whole(out, manifest_outputs(manifest)) &&
	       bundle_record_is_whole(manifest, folder);
}

static bool is_tested(const struct cell *cell, const struct run_record *record,
		      const json_t *manifest, struct freshness_options options)
{
	if (!same(record->test_key.hex, key_of_test(manifest).hex))
		return false;
	if (!run_record_test_is(record, TEST_SKIPPED))
		return true;
	if (cell->platform != platform_host())
		return cross_skips_test(cell);
	/* A test that was skipped is due once there is a GPU for it. */
	return !options.gpu_in_reach && !gpu_is_there();
}

static bool used_damage(const struct box *box, time_t started, const json_t *manifest)
{
	if (taint_is_in_build(box, started))
		return true;
	if (!box->cell->clean)
		return false;
	const struct box clean = test_clean_box(box, manifest);
	return taint_is_in_build(&clean, started);
}

int freshness_of(const char *folder, const struct box *box, struct source *source,
		 struct freshness_options options, enum freshness *freshness, struct error *err)
{
	*freshness = FRESHNESS_STALE;
	auto_clear(run_record) struct run_record record = {0};
	run_record_read(&record, folder);
	auto_json json_t *old = record_read(folder, MANIFEST_FILE);
	if (!old || !cell_is_hermetic(box->cell) ||
	    !same(record.build_key.hex, key_of_build(old).hex))
		return 0;

	/* Hashing takes longest, so the other inputs are compared first, with the old source. */
	auto_json json_t *now = manifest_start(box);
	auto_json json_t *old_source = json_deep_copy(manifest_source_digest(old));
	manifest_set_source(now, old_source, source->untracked);
	if (!same(record.build_key.hex, key_of_build(now).hex) ||
	    used_damage(box, record.started, old))
		return 0;
	if (source_hash(source, err) < 0)
		return -1;
	if (!json_equal(source->digest, old_source) || !holds_its_outputs(folder, old))
		return 0;

	auto_json json_t *with_todays_test = key_with_test_of(old, now);
	bool must_test = options.test && box->cell->scripts[STEP_TEST];
	bool is_current = json_equal(with_todays_test, old) && record.passed &&
			  (!must_test || is_tested(box->cell, &record, old, options));
	*freshness = is_current ? FRESHNESS_CURRENT : FRESHNESS_BUILT;
	return 0;
}

json_t *freshness_read_build(const char *folder, struct error *err)
{
	auto_clear(run_record) struct run_record record = {0};
	run_record_read(&record, folder);
	auto_free char *path = path_join(folder, MANIFEST_FILE);
	if (!path_exists(path) || record.build != BUILD_FINISHED) {
		fail_usage(err, "%s holds no finished build; 'cudabox run --no-test' makes one",
			   folder);
		return NULL;
	}
	auto_json json_t *manifest = manifest_read(path, err);
	if (manifest && !holds_its_outputs(folder, manifest)) {
		fail_usage(err,
			   "the outputs in %s are not those that its manifest records; were "
			   "their modes lost in copying?",
			   folder);
		return NULL;
	}
	return json_incref(manifest);
}

int freshness_compare(const char *folder, const json_t *manifest, const struct box *box,
		      struct source *source, char **difference, struct error *err)
{
	auto_json json_t *now = manifest_start(box);
	if (!key_has_same_recipe(manifest, now)) {
		bool has_same_uses = json_equal(manifest_used(manifest), manifest_used(now)) ||
				     !manifest_used(now);
		*difference = xstrdup(has_same_uses ? "the recipe or its lock" : "a used recipe");
		return 0;
	}
	if (source_hash(source, err) < 0)
		return -1;
	auto_free char *path = path_join(folder, MANIFEST_FILE);
	auto_json json_t *old_files = manifest_source_files(path, manifest);
	if (!old_files) {
		if (!json_equal(source->digest, manifest_source_digest(manifest)))
			*difference = xstrdup("the source");
		return 0;
	}
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	json_get_keys(old_files, &paths);
	json_get_keys(source->files, &paths);
	strvec_each (name, &paths) {
		/* A clean test sees no repository. The recipe was compared above. */
		if (same(name, ".git") || same(name, source->recipe))
			continue;
		if (!same(json_get_text(old_files, name), json_get_text(source->files, name))) {
			*difference = xstrdup(name);
			break;
		}
	}
	return 0;
}
