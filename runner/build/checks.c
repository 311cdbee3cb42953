#include "build/checks.h"

#include "build/wheel.h"
#include "inspect/audit.h"
#include "inspect/policy.h"
#include "inspect/reach.h"
#include "util/file.h"

enum { FINDINGS_SHOWN = 5 };

int checks_audit(const struct attempt *attempt, const char *out, json_t *manifest,
		 struct error *err)
{
	(void)attempt;
	return audit_path(json_ensure(manifest, "audit", json_object), ".", out, err);
}

static void note_the_build(struct journal *journal, const json_t *manifest)
{
	const struct cell *cell = journal->attempt->box->cell;
	auto_free char *mark = xasprintf("%s/tmp/" BOX_NATIVE_MARK, journal->attempt->work);
	auto_json json_t *total = audit_total(json_object_get(manifest, "audit"));
	if (path_exists(mark))
		journal_note(journal, "-march=native was taken as x86-64, so that the outputs run "
				      "on any processor");
	if (!json_object_size(json_object_get(manifest, "outputs")))
		journal_note(
			journal,
			"the build left nothing in /out; to keep its products, copy them there,\n"
			"as in 'install = cp program /out'");
	else if (cell->archs.count && !reach_has_code(total))
		journal_note(
			journal,
			"the outputs have no device code. If the project looks for a GPU while it\n"
			"configures, force its CUDA option on, or set 'gpu = yes' in [build].\n"
			"If none is meant, set 'arch = none' in [cuda]");
}

static int refuse(const struct strvec *faults, struct error *err)
{
	fail_check(err, "audit: %s", faults->items[0]);
	for (size_t i = 1; i < faults->count && i < FINDINGS_SHOWN; i++)
		fail_hint(err, "%s", faults->items[i]);
	if (faults->count > FINDINGS_SHOWN)
		fail_hint(err, "and %zu more", faults->count - FINDINGS_SHOWN);
	if (strstr(err->message, " cannot run on sm_"))
		fail_hint(err, "The project chose its own archs. Give it the recipe's, which are "
			       "in $CUDAARCHS (for "
			       "CMake:\n-DCMAKE_CUDA_ARCHITECTURES=\"$CUDAARCHS\"), or list its "
			       "own as 'arch' in [cuda].");
	if (strstr(err->message, " system has only "))
		fail_hint(err, "Something in it was built outside the box, or against a newer C++ "
			       "runtime. Build that "
			       "here too,\nor raise 'glibc' in [host].");
	return -1;
}

int checks_run(struct journal *journal, const json_t *manifest, struct error *err)
{
	const struct box *box = journal->attempt->box;
	const struct cell *cell = box->cell;
	const json_t *audit = json_object_get(manifest, "audit");
	note_the_build(journal, manifest);

	const struct demands demands = {
		.glibc = cell->glibc,
		.any_cxx = box->cxx_runtime == CXX_FULL && !cell->wheel.dir,
		.archs = cell->archs_listed ? &cell->archs : NULL,
	};
	auto_clear(judgement) struct judgement judgement = {0};
	policy_judge(&judgement, audit, &demands);
	if (cell->wheel.dir)
		wheel_check_tag(cell, manifest, &judgement.faults);
	for (size_t i = 0; i < judgement.remarks.count && i < FINDINGS_SHOWN; i++)
		journal_note(journal, "%s", judgement.remarks.items[i]);
	if (judgement.remarks.count > FINDINGS_SHOWN)
		journal_note(journal, "and %zu more; 'cudabox audit' shows each file",
			     judgement.remarks.count - FINDINGS_SHOWN);

	auto_free char *objection = policy_host_objection(audit, !cell->wheel.dir);
	if (objection)
		journal_note(journal, "the outputs cannot run on this host: %s", objection);
	return judgement.faults.count ? refuse(&judgement.faults, err) : 0;
}
