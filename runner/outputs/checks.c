#include "outputs/checks.h"

#include "ask/cpu_build.h"
#include "ask/products.h"
#include "ask/unused.h"
#include "box/stand_ins.h"
#include "inspect/audit.h"
#include "inspect/compat.h"
#include "inspect/copies.h"
#include "inspect/cuda_use.h"
#include "inspect/devlink.h"
#include "inspect/host_fit.h"
#include "inspect/loads.h"
#include "inspect/policy.h"
#include "inspect/resolve.h"
#include "inspect/static_kernels.h"
#include "outputs/box_paths.h"
#include "outputs/cures.h"
#include "package/wheel.h"
#include "recipe/sections.h"
#include "recipe/target.h"
#include "record/kernel_list.h"
#include "record/manifest.h"
#include "util/file.h"

enum { FINDINGS_SHOWN = 5 };

/*
 * Reading NVIDIA's static libraries takes long, so it is done only where it can change a finding.
 */
static int audit_outputs(json_t *audit, json_t *links, const struct attempt *attempt,
			 const char *out, struct error *err)
{
	struct audit_options options = {
		.platform = attempt->box->cell->platform,
		.spool_dir = attempt->work,
		.links = links,
	};
	if (audit_path(audit, ".", out, &options, err) < 0)
		return -1;
	if (!static_kernels_may_matter(audit))
		return 0;
	auto_json json_t *fingerprints =
		static_kernels_fingerprints(attempt->box, attempt->work, err);
	if (!fingerprints)
		return -1;
	options.library_fingerprints = fingerprints;
	if (json_object_size(fingerprints) && audit_path(audit, ".", out, &options, err) < 0)
		return -1;
	if (attempt->rebuilding)
		return 0;
	return kernel_list_keep_library_code(attempt->folder, audit, fingerprints, err);
}

static void add_box_rpaths(json_t *audit, const json_t *box_rpaths)
{
	const char *path;
	json_t *folders;
	json_each (box_rpaths, path, folders) {
		auto_clear(strvec) struct strvec list = STRVEC_INIT;
		json_get_texts(folders, &list);
		if (json_object_get(audit, path))
			facts_set_list(json_object_get(audit, path), FACT_BOX_RPATH, &list);
	}
}

static int record_box_paths(const struct attempt *attempt, const char *out, json_t *manifest,
			    struct error *err)
{
	auto_json json_t *found = box_paths_find(attempt, out, manifest_audit(manifest), err);
	if (json_object_size(found))
		json_object_set(manifest, "box_paths", found);
	return found ? 0 : -1;
}

int checks_audit(const struct attempt *attempt, const char *out, const json_t *box_rpaths,
		 json_t *manifest, struct error *err)
{
	json_t *audit = json_ensure(manifest, "audit", json_object);
	auto_json json_t *links = json_object();
	if (audit_outputs(audit, links, attempt, out, err) < 0)
		return -1;
	wheel_drop_sdist(attempt, audit);
	add_box_rpaths(audit, box_rpaths);
	resolve_files_on(attempt->box->cell->platform, audit, links);
	json_t *loads = loads_find(audit, out, attempt->box, attempt->work, err);
	if (!loads)
		return -1;
	json_object_set_new(manifest, "loads", loads);
	devlink_resolve(audit, audit);
	devlink_resolve(audit, loads);
	return attempt->rebuilding ? 0 : record_box_paths(attempt, out, manifest, err);
}

static void note_the_build(struct step_runner *runner, const json_t *manifest)
{
	auto_free char *answers = stand_ins_note(runner->attempt->box->cell, runner->attempt->work);
	if (answers)
		step_runner_note(runner, "%s", answers);
	if (!json_object_size(manifest_outputs(manifest)))
		step_runner_note(
			runner,
			"the build left nothing in /out; to keep its products, copy them there,\n"
			"as in 'install = cp program /out'");
}

static void note_box_paths(struct step_runner *runner, const json_t *found, const char *subject)
{
	auto_free char *note = box_paths_describe(found, subject);
	if (note)
		step_runner_note(runner, "%s", note);
}

static void note_findings(struct step_runner *runner, const json_t *manifest,
			  const struct strvec *remarks)
{
	for (size_t i = 0; i < remarks->count && i < FINDINGS_SHOWN; i++)
		step_runner_note(runner, "%s", remarks->items[i]);
	if (remarks->count > FINDINGS_SHOWN)
		step_runner_note(runner, "and %zu more; 'cudabox audit' shows each file",
				 remarks->count - FINDINGS_SHOWN);

	note_box_paths(runner, json_object_get(manifest, "box_paths"), "these outputs");
	array_each (use, &runner->attempt->box->cell->uses) {
		auto_free char *subject = xasprintf("these files of [use %s]", use->name);
		note_box_paths(runner, box_paths_of_use(use), subject);
	}
	auto_free char *objection = host_fit_objection(
		manifest_audit(manifest), manifest_loads(manifest), runner->attempt->box);
	if (objection)
		step_runner_note(runner, "the outputs cannot run on this host: %s", objection);
}

/* "80" for sm_80 or compute_80. */
static const char *arch_of(const char *image)
{
	return strchr(image, '_') ? strchr(image, '_') + 1 : image;
}

/* Whether the recipe, or else the toolkit's default, has the arch of an image such as sm_80. */
static bool is_asked_for(const struct cell *cell, const char *image)
{
	const char *arch = arch_of(image);
	auto_free char *with_ptx = xasprintf("%s+ptx", arch);
	return strvec_has(&cell->archs, arch) || strvec_has(&cell->archs, with_ptx);
}

/* The images of the project's own code, sorted. */
static void list_built(struct strvec *built, const struct box *box, const json_t *manifest)
{
	auto_json json_t *own = copies_left_out(manifest_audit(manifest), box);
	auto_json json_t *total = audit_total(own, NULL);
	auto_clear(strvec) struct strvec sets = STRVEC_INIT;
	auto_clear(strvec) struct strvec images = STRVEC_INIT;
	facts_list(total, FACT_SETS, &sets);
	strvec_each (set, &sets)
		strvec_split(&images, set, " ");
	strvec_each (image, &images)
		strvec_push_new(built, image);
	strvec_sort(built);
}

/* A recipe that lists its archs has had them checked. */
static int check_for_jetson(const struct attempt *attempt, const json_t *manifest,
			    struct error *err)
{
	const struct cell *cell = attempt->box->cell;
	if (cell->archs_listed || attempt->rebuilding)
		return 0;
	auto_clear(strvec) struct strvec built = STRVEC_INIT;
	auto_clear(strvec) struct strvec archs = STRVEC_INIT;
	auto_clear(strvec) struct strvec lacking = STRVEC_INIT;
	list_built(&built, attempt->box, manifest);
	strvec_each (image, &built) {
		strvec_push(&archs, arch_of(image));
		if (!target_has_arch(cell->platform, arch_of(image)))
			strvec_push_new(&lacking, arch_of(image));
	}
	if (!lacking.count || !target_archs_are_jetsons(&archs))
		return 0;
	auto_free char *list = strvec_join(&lacking, ", ");
	auto_free char *of_arch = sections_heading_to_set(cell, KEY_ARCH);
	return fail_check(
		err,
		"audit: the project built only for Jetson boards, and this cell is for %s\n"
		"For a Jetson, set 'platform = aarch64' in [host] and 'arch = %s' in [%s]%s.\n"
		"For other GPUs, name them as 'arch' there, with 'force_arch = yes'.",
		cell->platform->name, list, of_arch, cell->cpu ? ", and take out 'cpu'" : "");
}

/* The run has said "for sm_80" before it built, which must not stand if the project chose. */
static void note_other_archs(struct step_runner *runner, const json_t *manifest)
{
	const struct box *box = runner->attempt->box;
	auto_clear(strvec) struct strvec built = STRVEC_INIT;
	list_built(&built, box, manifest);
	bool has_others = false;
	strvec_each (image, &built)
		if (!is_asked_for(box->cell, image))
			has_others = true;
	if (!has_others || !box->cell->archs.count || box->cell->dispatch)
		return;
	auto_free char *list = strvec_join(&built, ", ");
	auto_free char *heading = sections_heading(box->cell, KEY_ARCH);
	step_runner_note(runner,
			 "the project chose its own archs, and built %s;\nto hold it to %s "
			 "'force_arch = yes' in [%s]",
			 list,
			 box->cell->archs_listed ? "the recipe's, set" : "yours, set 'arch' and",
			 heading);
}

static void note_unused_libraries(struct step_runner *runner, const json_t *manifest)
{
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	unused_list_libraries(&names, runner->attempt, manifest_loads(manifest));
	auto_free char *list = strvec_join(&names, ", ");
	auto_free char *heading = sections_heading(runner->attempt->box->cell, KEY_LIBRARIES);
	if (names.count)
		step_runner_note(runner,
				 "nothing included or linked %s; unless the project only looks for "
				 "%s,\nor opens %s by name, 'libraries' in [%s] can do without",
				 list, names.count > 1 ? "them" : "it",
				 names.count > 1 ? "them" : "it", heading);
}

static int refuse(const struct judgement *judgement, const struct cell *cell,
		  const json_t *manifest, struct error *err)
{
	const struct strvec *faults = &judgement->faults;
	fail_check(err, "audit: %s", faults->items[0]);
	for (size_t i = 1; i < faults->count && i < FINDINGS_SHOWN; i++)
		fail_advise(err, "%s", faults->items[i]);
	if (faults->count > FINDINGS_SHOWN)
		fail_advise(err, "and %zu more", faults->count - FINDINGS_SHOWN);
	cures_add(judgement, cell, manifest, err);
	return -1;
}

/*
 * A wheel is a product even if its native part has been left out altogether. But if the audit lists
 * the wheel itself, and not its members, then the wheel could not be read.
 */
static bool has_products(const json_t *manifest, const json_t *audit)
{
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	json_get_keys(manifest_outputs(manifest), &paths);
	strvec_each (path, &paths)
		if (text_ends_with(path, ".whl") &&
		    !json_object_get(manifest_audit(manifest), path))
			return true;
	return json_object_size(audit) > 0;
}

static int check_use_of_cuda(const struct attempt *attempt, const json_t *manifest,
			     struct error *err)
{
	const struct cell *cell = attempt->box->cell;
	auto_json json_t *audit = audit_without_unread(manifest_audit(manifest));
	if (!cell->archs.count || !has_products(manifest, audit))
		return 0;
	auto_json json_t *own = copies_left_out(audit, attempt->box);
	auto_json json_t *total = audit_total(own, NULL);
	bool has_only_copies = json_object_size(audit) && !json_object_size(own);
	if (has_only_copies || compat_has_code(total))
		return 0;
	auto_free char *out = path_join(attempt->folder, OUTPUTS_DIR);
	const struct cuda_use_query query = {
		.out = out,
		.own = own,
		.loads = manifest_loads(manifest),
		.box = attempt->box,
		.spool_dir = attempt->work,
	};
	bool is_used;
	if (cuda_use_find(&query, &is_used, err) < 0)
		return -1;
	if (is_used)
		return 0;

	cpu_build_refuse(attempt, err);
	if (json_object_size(own) < json_object_size(audit))
		fail_advise(err, "Copies of others' libraries among the outputs do not count.");
	return -1;
}

/* Only `run --fix` minds that a build has kept its binaries to itself. */
static int check_products(const struct attempt *attempt, const json_t *manifest, struct error *err)
{
	auto_json json_t *audit = audit_without_unread(manifest_audit(manifest));
	if (!attempt->fixing || has_products(manifest, audit))
		return 0;
	bool has_outputs = json_object_size(manifest_outputs(manifest)) > 0;
	if (products_check(attempt, has_outputs, err) < 0)
		return -1;
	/* Without `install`, a recipe may only be meant to show that the code compiles. */
	const struct cell *cell = attempt->box->cell;
	if (!has_outputs && cell->archs.count && cell->scripts[STEP_INSTALL])
		return cpu_build_refuse_empty(attempt, err);
	return 0;
}

int checks_run(struct step_runner *runner, const json_t *manifest, struct error *err)
{
	const struct box *box = runner->attempt->box;
	const struct cell *cell = box->cell;
	const struct demands demands = {
		.platform = cell->platform,
		.glibc = cell->glibc,
		.any_cxx = box->cxx_runtime == CXX_FULL && !cell->wheel.dir,
		.archs = cell->archs_listed ? &cell->archs : NULL,
		.dispatch = cell->dispatch,
		.knows_box = true,
	};
	auto_clear(judgement) struct judgement judgement = {0};
	policy_judge(&judgement, manifest_audit(manifest), manifest_loads(manifest), &demands);
	if (check_products(runner->attempt, manifest, err) < 0)
		return -1;
	note_the_build(runner, manifest);
	note_findings(runner, manifest, &judgement.remarks);
	/*
	 * A CPU build is reported first, since a wheel without its native part often has a wrong
	 * tag too.
	 */
	if (!judgement.faults.count && check_use_of_cuda(runner->attempt, manifest, err) < 0)
		return -1;
	if (cell->wheel.dir)
		wheel_check_tag(cell, manifest, &judgement.faults);
	if (judgement.faults.count)
		return refuse(&judgement, cell, manifest, err);
	if (check_for_jetson(runner->attempt, manifest, err) < 0)
		return -1;
	note_other_archs(runner, manifest);
	note_unused_libraries(runner, manifest);
	return 0;
}
