#include "run/verify_uses.h"

#include "cell/build.h"
#include "inspect/log.h"
#include "project/host_folder.h"
#include "project/provision.h"
#include "project/used_builds.h"
#include "record/folder.h"
#include "record/manifest.h"
#include "util/console.h"
#include "util/file.h"

enum { LOG_LINES = 12, LOG_BYTES = 1200 };

struct rebuild {
	const struct verify_uses_options *options;
	struct store *store;
	const struct cell *user;
	struct use *use;
	const json_t *manifest;
	struct recorded recorded;
	struct source source;
	struct scratch work;
};

static void rebuild_clear(struct rebuild *rebuild)
{
	scratch_clear(&rebuild->work);
	source_clear(&rebuild->source);
	recorded_clear(&rebuild->recorded);
}

static int read_source(struct rebuild *rebuild, struct error *err)
{
	struct cell *cell = rebuild->recorded.matrix.items;
	if (cell->source) {
		const char *recorded = json_get_text(rebuild->use->record, "source");
		auto_free char *path = path_join(rebuild->options->base, recorded);
		replace_text(&cell->source, path_absolute(path));
		if (!*recorded || !path_is_dir(cell->source))
			return fail_usage(err,
					  "its source is not at %s.\nIt must lie at %s from the "
					  "source that --source names.",
					  cell->source, recorded);
	}
	/* For exposure.h: these folders have gone into what a step with the network would see. */
	replace_text(&rebuild->use->location, xstrdup(cell->source));
	array_each (use, &cell->uses) {
		const struct use *users = uses_find(&rebuild->user->uses, use->name);
		if (use->kind == USE_RECIPE && users)
			replace_text(&use->location, xstrdup(users->location));
	}
	struct source *source = &rebuild->source;
	source_follow_manifest(source, rebuild->manifest);
	if (source_list(source, cell->source, cell->git, rebuild->store->settings, err) < 0 ||
	    source_hash(source, err) < 0)
		return -1;
	source_follow_untracked(source, manifest_untracked(rebuild->manifest));
	return 0;
}

/* Returns the folder with the outputs and their manifest. */
static char *build(struct rebuild *rebuild, struct error *err)
{
	const struct box *box = &rebuild->recorded.box;
	if (provision_work(&rebuild->work, rebuild->store, err) < 0)
		return NULL;
	auto_free char *frozen = path_join(rebuild->work.path, "source");
	auto_free char *work = scratch_make_dir(&rebuild->work, "cell", err);
	auto_free char *folder = scratch_make_dir(&rebuild->work, "rebuilt", err);
	if (!work || !folder || source_freeze(&rebuild->source, frozen, err) < 0 ||
	    provision_check(&box, 1, rebuild->store, err) < 0 ||
	    provision_box(box, rebuild->store, err) < 0)
		return NULL;
	const struct attempt attempt = {
		.box = box,
		.store = rebuild->store,
		.source = &rebuild->source,
		.work = work,
		.folder = folder,
		.jobs = rebuild->options->jobs,
		.rebuilding = true,
		.verbose = rebuild->options->verbose,
	};
	if (build_from_source(&attempt, err) == 0)
		return take_ptr(&folder);
	auto_free char *log = path_join(folder, LOG_FILE);
	auto_free char *tail = log_tail(log, LOG_LINES, LOG_BYTES);
	fail_advise(err, "%s", tail);
	return NULL;
}

/* Returns whether there are differences. */
static bool compare(const struct rebuild *rebuild, const char *section, const json_t *before,
		    const json_t *after, struct differences *differences)
{
	size_t first = differences->count;
	diff_members(differences, section, before, after);
	differences_name_use(differences, first, rebuild->use->name);
	return differences->count > first;
}

static int verify_one(struct rebuild *rebuild, struct differences *differences,
		      enum uses_outcome *outcome, struct error *err)
{
	struct use *use = rebuild->use;
	if (recorded_read(&rebuild->recorded, rebuild->manifest, rebuild->options->manifest,
			  rebuild->store->settings, err) < 0 ||
	    read_source(rebuild, err) < 0)
		return -1;
	if (compare(rebuild, "source", manifest_source_digest(rebuild->manifest),
		    rebuild->source.digest, differences)) {
		*outcome = USES_SOURCE_DIFFERS;
		return 0;
	}
	console_line("  use        rebuilding %s", use->name);
	auto_free char *folder = build(rebuild, err);
	auto_json json_t *rebuilt = folder ? manifest_read_in(folder, err) : NULL;
	if (!rebuilt)
		return -1;
	if (compare(rebuild, "outputs", manifest_outputs(rebuild->manifest),
		    manifest_outputs(rebuilt), differences)) {
		*outcome = USES_OUTPUTS_DIFFER;
		return 0;
	}
	struct sha256 tree;
	if (used_build_keep_outputs(folder, rebuild->store, &tree, err) < 0)
		return -1;
	/* The digest covers empty folders too, which a list of outputs does not. */
	auto_json json_t *before = json_pack("{s:s}", "sha256", use->outputs.hex);
	auto_json json_t *after = json_pack("{s:s}", "sha256", tree.hex);
	if (compare(rebuild, "outputs", before, after, differences))
		*outcome = USES_OUTPUTS_DIFFER;
	return 0;
}

/* A recipe has all the uses of those that it uses, and so more than any of them. */
static size_t count_uses(const struct use *use)
{
	return json_object_size(manifest_uses(json_object_get(use->record, "manifest")));
}

int verify_uses(struct recorded *recorded, struct store *store,
		const struct verify_uses_options *options, struct differences *differences,
		enum uses_outcome *outcome, char **source, struct error *err)
{
	*outcome = USES_IDENTICAL;
	struct cell *cell = recorded->matrix.items;
	if (host_folder_check_pins(&recorded->box, store, err) < 0)
		return -1;
	for (size_t count = 0; count < cell->uses.count; count++) {
		array_each (use, &cell->uses) {
			if (use->kind != USE_RECIPE || count_uses(use) != count)
				continue;
			auto_clear(rebuild) struct rebuild rebuild = {
				.options = options,
				.store = store,
				.user = cell,
				.use = use,
				.manifest = json_object_get(use->record, "manifest"),
				.work = SCRATCH_INIT,
			};
			if (verify_one(&rebuild, differences, outcome, err) < 0)
				return fail_wrap(err, "[use %s]", use->name);
			if (*outcome != USES_IDENTICAL) {
				replace_text(source, xstrdup(rebuild.source.dir));
				return 0;
			}
		}
	}
	return 0;
}
