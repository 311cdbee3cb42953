#include "bundle/bundle.h"

#include <fcntl.h>

#include "bundle/bare_root.h"
#include "bundle/libraries.h"
#include "bundle/licences.h"
#include "bundle/loading.h"
#include "bundle/module.h"
#include "bundle/nvidia.h"
#include "bundle/patching.h"
#include "inspect/audit.h"
#include "inspect/compat.h"
#include "inspect/needs.h"
#include "outputs/outputs.h"
#include "package/wheel.h"
#include "recipe/sections.h"
#include "record/bundle_record.h"
#include "record/cell_keys.h"
#include "record/manifest.h"
#include "record/sbom.h"
#include "store/unpack.h"
#include "util/console.h"
#include "util/interrupt.h"

enum { NAME_LENGTH_MAX = 100 };

/* The project's name, which may be any text, as part of the name of a file or a module. */
static char *plain_name(const struct cell *cell)
{
	char *name = xstrndup(cell->project, strnlen(cell->project, NAME_LENGTH_MAX));
	for (char *c = name; *c; c++)
		if (!strchr(c == name ? LETTERS DIGITS : LETTERS DIGITS "._+-", *c))
			*c = '_';
	if (!*name)
		replace_text(&name, xstrdup("_"));
	return name;
}

static char *top_name(const struct cell *cell)
{
	auto_free char *name = plain_name(cell);
	return xasprintf("%s-%s", name, cell->name);
}

static int refuse_empty(const struct cell *cell, struct error *err)
{
	auto_free char *heading = sections_heading(cell, KEY_BUNDLE);
	fail_check(err, "there is nothing to bundle: the build left %s in /out",
		   cell->wheel.dir ? "only its wheel, which brings its own libraries," : "nothing");
	return fail_advise(err, "Install programs or libraries into /out, or take [%s] out.",
			   heading);
}

/* A copy of the outputs' audit, without the wheel's files. `wheel` may be NULL. */
static json_t *audit_without(const json_t *audit, const char *wheel)
{
	json_t *rest = json_object(), *facts;
	const char *path;
	json_each (audit, path, facts)
		if (!wheel || !path_below(path, wheel))
			json_object_set(rest, path, facts);
	return rest;
}

/* The build may have copied files of the box into /out, and those have licences too. */
static int review_outputs(struct staging *staging, const json_t *audit, struct error *err)
{
	auto_clear(originals) struct originals originals = {0};
	if (originals_find(&originals, staging, audit, err) < 0 ||
	    nvidia_check_outputs(staging, &originals, audit, err) < 0)
		return -1;
	const char *last = NULL;
	array_each (original, &originals) {
		if (!same(original->output, last))
			staging_note_copy(staging, original->output, original->path,
					  original->layer);
		last = original->output;
	}
	return 0;
}

static int add_sbom(struct staging *staging, const json_t *manifest, const struct strvec *packages,
		    struct error *err)
{
	auto_json json_t *of_build = key_with_test_of(manifest, NULL);
	auto_json json_t *files = outputs_list(staging->dir, err);
	auto_clear(lock) struct lock pins = LOCK_INIT;
	if (!files || lock_from_json(&pins, manifest_pins(of_build), err) < 0)
		return -1;
	manifest_set_outputs(of_build, files);
	auto_json json_t *sbom = sbom_for_bundle(of_build, &pins, packages);
	auto_free char *text = json_format(sbom);
	auto_free char *path = xasprintf("share/sbom/%s.cdx.json", staging->name);
	return staging_put_text(staging, path, text, err);
}

/* zstd gives the same bytes on any number of threads. */
static int pack(const struct staging *staging, const char *archive, struct error *err)
{
	auto_free char *folder = bare_root_folder(staging);
	auto_free char *path = path_join(folder, archive);
	auto_clear(strbuf) struct strbuf script = STRBUF_INIT;
	auto_clear(strbuf) struct strbuf output = STRBUF_INIT;
	strbuf_addf(&script,
		    "tar -c -C staged --format=gnu --sort=name --mtime=@%d --owner=0 --group=0 "
		    "--numeric-owner --mode=u=rwX,go=rX,a-st --hard-dereference",
		    TREE_EPOCH);
	bare_root_add_word(&script, staging->name);
	strbuf_addf(&script, " | zstd -q %s -T%d >",
		    profile_value(profile("bundles", "archive"), "zstd"),
		    staging->runner->attempt->jobs);
	bare_root_add_word(&script, path);
	return bare_root_run(staging, script.data, &output, err);
}

/* Pushes the oldest systems that have the symbol versions which the bundle does not bring. */
static int list_systems(const struct staging *staging, const struct dynamic_files *files,
			struct strvec *systems, struct error *err)
{
	auto_json json_t *audit = json_object();
	struct audit_options options = {.platform = staging->box->cell->platform,
					.spool_dir = staging->work};
	if (audit_path(audit, ".", staging->dir, &options, err) < 0)
		return -1;
	auto_json json_t *total = audit_total(audit, NULL);
	auto_json json_t *wanted = json_object();
	facts_set_platform(wanted, options.platform);
	for (const struct family *family = families; family < families + FAMILY_COUNT; family++) {
		bool is_brought =
			family->library && dynamic_files_nearest(files, ".", family->library);
		if (!is_brought && facts_has_version(total, family->name))
			facts_raise_version(wanted, family->name,
					    facts_version(total, family->name), NULL);
	}
	auto_clear(compat) struct compat compat = compat_of(wanted);
	strvec_extend(systems, &compat.systems);
	return 0;
}

static int record(const struct staging *staging, const struct dynamic_files *files,
		  const char *archive, json_t *manifest, struct error *err)
{
	auto_free char *path = path_join(staging->runner->attempt->folder, archive);
	auto_clear(strvec) struct strvec systems = STRVEC_INIT;
	if (list_systems(staging, files, &systems, err) < 0)
		return -1;
	const struct bundle_facts facts = {.libraries = &staging->libraries,
					   .left = &staging->left,
					   .left_uses = &staging->left_uses,
					   .systems = &systems};
	return bundle_record_set(manifest, path, &facts, err);
}

/* `notice` is as for licences_add(). */
static int make(struct step_runner *runner, json_t *manifest, struct strbuf *notice,
		struct error *err)
{
	const struct cell *cell = runner->attempt->box->cell;
	const char *wheel = cell->wheel.dir ? wheel_name(manifest) : NULL;
	auto_clear(strvec) struct strvec omitted = STRVEC_INIT;
	if (wheel)
		strvec_pushl(&omitted, wheel, wheel_sdist_name(manifest), NULL);
	if (json_object_size(manifest_outputs(manifest)) == omitted.count)
		return refuse_empty(cell, err);

	auto_free char *name = plain_name(cell);
	auto_free char *top = top_name(cell);
	auto_free char *archive = xasprintf("%s" BUNDLE_SUFFIX, top);
	auto_json json_t *audit = audit_without(manifest_audit(manifest), wheel);
	auto_clear(staging) struct staging staging = STAGING_INIT;
	auto_clear(dynamic_files) struct dynamic_files files = {.tree = TREE_INIT};
	auto_clear(strvec) struct strvec packages = STRVEC_INIT;
	if (staging_open(&staging, runner, top, &omitted, err) < 0 ||
	    review_outputs(&staging, audit, err) < 0 || libraries_add(&staging, audit, err) < 0 ||
	    dynamic_files_read(&files, runner, staging.dir, err) < 0 ||
	    patching_run(&staging, &files, err) < 0)
		return -1;
	if (licences_add(&staging, notice, &packages, err) < 0 ||
	    module_add(&staging, &files, name, err) < 0 ||
	    add_sbom(&staging, manifest, &packages, err) < 0)
		return -1;
	if (pack(&staging, archive, err) < 0 || loading_check(&staging, &files, archive, err) < 0)
		return -1;
	return record(&staging, &files, archive, manifest, err);
}

/* It enters a sandbox several times, and yet is one step in the log and in run.json. */
int bundle_make(struct step_runner *runner, json_t *manifest, struct error *err)
{
	const char *step = step_names[STEP_BUNDLE];
	struct buildlog *log = &runner->log;
	auto_clear(strbuf) struct strbuf notice = STRBUF_INIT;
	if (buildlog_start_step(log, step, "patchelf, tar and zstd; then a check in a bare root",
				err) < 0)
		return -1;
	if (make(runner, manifest, &notice, err) < 0) {
		struct error ignored = ERROR_INIT;
		buildlog_cut_step(log);
		bundle_remove(runner->attempt, &ignored);
		return fail_wrap(err, "%s", step);
	}
	if (buildlog_listen(notice.data, notice.len, log, err) < 0 ||
	    buildlog_end_step(log, 0, err) < 0)
		return -1;
	double seconds = clock_now() - log->started;
	*array_push(&runner->record.steps) =
		(struct step_record){.name = xstrdup(step), .seconds = seconds};
	if (!runner->attempt->quiet)
		console_line("  %-10s %s", step, text_duration(seconds).text);
	return 0;
}

int bundle_remove(const struct attempt *attempt, struct error *err)
{
	auto_free char *top = top_name(attempt->box->cell);
	auto_free char *path = xasprintf("%s/%s" BUNDLE_SUFFIX, attempt->folder, top);
	return tree_remove(path, err);
}

char *bundle_unpack(const struct attempt *attempt, const json_t *manifest, struct error *err)
{
	const char *file = bundle_record_file(manifest);
	auto_free char *archive = path_join(attempt->folder, file);
	auto_free char *dir = path_join(attempt->work, step_names[STEP_BUNDLE]);
	if (tree_remove(dir, err) < 0 || unpack_archive(archive, file, dir, UNPACK_LIMITS, err) < 0)
		return NULL;
	return xasprintf("%s/%.*s", dir, (int)(strlen(file) - strlen(BUNDLE_SUFFIX)), file);
}
