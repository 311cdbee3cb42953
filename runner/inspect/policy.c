#include "inspect/policy.h"

#include <stdlib.h>
#include <string.h>

#include "config/profile.h"
#include "inspect/audit.h"
#include "inspect/compat.h"
#include "inspect/loads.h"
#include "inspect/needs.h"
#include "inspect/soname.h"
#include "util/text.h"

struct judging {
	struct judgement *judgement;
	const struct demands *demands;
	const json_t *audit;
	struct strvec own_sets; /* Of all the files, without those of NVIDIA's libraries. */
};

/* A file, under the name by which messages call it. */
struct subject {
	const char *name;
	const json_t *facts;
	bool is_loaded; /* It is a library of the box, which the project cannot change. */
};

enum severity { SEVERITY_REMARK, SEVERITY_FAULT };

static enum severity fault_if(bool condition)
{
	return condition ? SEVERITY_FAULT : SEVERITY_REMARK;
}

/* `kind` matters only for a fault. */
PRINTF(4, 5)
static void add_finding(struct judgement *judgement, enum severity severity, enum fault kind,
			const char *format, ...)
{
	va_list args;
	va_start(args, format);
	auto_free char *text = xvasprintf(format, args);
	va_end(args);
	if (severity == SEVERITY_FAULT) {
		strvec_push_new(&judgement->faults, text);
		judgement->has_fault[kind] = true;
	} else {
		strvec_push_new(&judgement->remarks, text);
	}
}

static bool version_is_fault(const struct demands *demands, const struct subject *subject,
			     const struct family *family)
{
	bool is_glibc = !family->library;
	if (is_glibc || demands->strict)
		return true;
	return !family->is_optional && !demands->any_cxx && !subject->is_loaded;
}

/* Returns whether the subject needs more than the limit. */
static bool check_version(struct judging *judging, const struct subject *subject,
			  const struct family *family, const char *limit, const char *glibc)
{
	const char *version = facts_version(subject->facts, family->name);
	if (version_compare(version, limit) <= 0)
		return false;
	auto_clear(strvec) struct strvec some_symbols = STRVEC_INIT;
	facts_list_version_symbols(subject->facts, family->name, &some_symbols);
	auto_free char *symbols = strvec_join(&some_symbols, ", ");
	bool lacks_library = same(limit, "0"); /* So profiles/glibc.ini says that it has none. */
	add_finding(judging->judgement,
		    fault_if(version_is_fault(judging->demands, subject, family)), FAULT_SYSTEM,
		    "%s needs %s_%s%s%s; a glibc %s system has %s %s", subject->name, family->name,
		    version, *symbols ? " for " : "", symbols, glibc, lacks_library ? "no" : "only",
		    lacks_library ? family->library : limit);
	return true;
}

/* The newest version of a family that a baseline has, which may differ between platforms. */
static const char *limit_of(const struct ini_section *baseline, const struct family *family,
			    const struct platform *platform)
{
	auto_free char *key = xasprintf("%s on %s", family->name, platform->name);
	const char *own = profile_value(baseline, key);
	return own ? own : profile_value(baseline, family->name);
}

static void check_system(struct judging *judging, const struct subject *subject)
{
	const char *glibc = judging->demands->glibc;
	if (!glibc)
		return;
	const struct ini_section *baseline = profile_file("glibc")->items;
	array_each (section, profile_file("glibc"))
		if (version_compare(section->name, glibc) <= 0)
			baseline = section;

	/* A library may have two families, and gets only one finding. */
	const char *too_new = "";
	for (const struct family *family = families; family < families + FAMILY_COUNT; family++) {
		if (!family->library) {
			check_version(judging, subject, family, glibc, glibc);
			continue;
		}
		const json_t *user = subject->is_loaded ? NULL : subject->facts;
		bool is_shipped = *facts_version(subject->facts, family->name) &&
				  audit_replaces_systems(judging->audit, user, family);
		if (!is_shipped && !same(family->library, too_new) &&
		    check_version(judging, subject, family,
				  limit_of(baseline, family, judging->demands->platform),
				  baseline->name))
			too_new = family->library;
	}
}

static void check_kind(struct judging *judging, const struct subject *subject)
{
	const struct demands *demands = judging->demands;
	enum binary_kind kind = facts_kind(subject->facts);
	bool has_demands =
		demands->glibc || demands->driver || (demands->archs && demands->archs->count);
	if (kind == BINARY_DAMAGED)
		add_finding(judging->judgement, SEVERITY_FAULT, FAULT_DAMAGED,
			    "%s cannot be audited: %s", subject->name,
			    facts_text(subject->facts, FACT_ERROR));
	if (kind == BINARY_UNREAD)
		add_finding(judging->judgement, fault_if(demands->strict && has_demands),
			    FAULT_OTHER, "%s is not audited: %s", subject->name,
			    facts_text(subject->facts, FACT_ERROR));
	if (kind == BINARY_FOREIGN && has_demands)
		add_finding(judging->judgement, SEVERITY_FAULT, FAULT_FOREIGN,
			    "%s is for %s, and cannot run on %s Linux with glibc", subject->name,
			    facts_text(subject->facts, FACT_PLATFORM), demands->platform->title);
}

/* Reports what a file lacks in order to be loaded or linked. */
static void check_lacks(struct judgement *judgement, const char *path, const json_t *facts)
{
	const char *symbol = facts_first(facts, FACT_UNLINKED);
	if (symbol)
		add_finding(judgement, SEVERITY_FAULT, FAULT_UNLINKED,
			    "%s lacks its device link, so it cannot be loaded: %s is undefined",
			    path, symbol);
	struct lacked_version lacked;
	if (facts_lacked_version(facts, &lacked))
		add_finding(judgement, SEVERITY_FAULT, FAULT_VERSION,
			    "%s cannot be loaded: it needs the symbol version %s, which %s lacks",
			    path, lacked.version, lacked.library);
	if (facts_has_text(facts, FACT_LACKS_PART))
		add_finding(
			judgement, SEVERITY_FAULT, FAULT_OTHER,
			"%s cannot open its parts (%s); pack them beside it, with the links that "
			"$CUDA_HOME/lib64 has for them",
			path, facts_text(facts, FACT_LACKS_PART));
	if (facts_has_text(facts, FACT_LACKS_MEMBER))
		add_finding(
			judgement, SEVERITY_FAULT, FAULT_THIN,
			"%s is a thin archive: it only names its members, and %s is not among the "
			"files",
			path, facts_text(facts, FACT_LACKS_MEMBER));
}

static bool is_stubs(const char *dir)
{
	auto_free char *normal = path_normalize(dir);
	return same(path_name(normal), "stubs");
}

static void check_links(struct judgement *judgement, const char *path, const json_t *facts)
{
	if (soname_is_drivers(facts_text(facts, FACT_SONAME)))
		add_finding(judgement, SEVERITY_FAULT, FAULT_OTHER,
			    "%s is a copy of the driver's %s or of its stub; leave it out, since "
			    "only the machine's own can work",
			    path, facts_text(facts, FACT_SONAME));
	auto_clear(strvec) struct strvec rpath = STRVEC_INIT;
	facts_list(facts, FACT_RPATH, &rpath);
	strvec_each (dir, &rpath) {
		if (is_stubs(dir))
			add_finding(judgement, SEVERITY_FAULT, FAULT_OTHER,
				    "%s has the RPATH %s, where it would find a stub in place of "
				    "the driver; link with -L alone",
				    path, dir);
	}
}

/* For files whose box is not at hand, so this goes by the names that every box has. */
static bool is_in_any_box(const char *path)
{
	static const char *const folders[] = {BOX_LAYERS, "/build",	   "/out",
					      "/tmp",	  "/home/builder", "/deps"};
	auto_free char *normal = path_normalize(path);
	for (size_t i = 0; i < COUNT(folders); i++)
		if (path_below(normal, folders[i]))
			return true;
	return text_after(normal, BOX_CUDA) != NULL;
}

static void check_box_paths(struct judgement *judgement, const char *path, const json_t *facts)
{
	auto_clear(strvec) struct strvec rpath = STRVEC_INIT;
	auto_clear(strvec) struct strvec needs = STRVEC_INIT;
	facts_list(facts, FACT_RPATH, &rpath);
	facts_list(facts, FACT_NEEDS, &needs);
	strvec_each (dir, &rpath)
		if (is_in_any_box(dir) && !is_stubs(dir))
			strvec_pushf(&judgement->remarks,
				     "%s has the RPATH %s, a folder of the box that other machines "
				     "may lack",
				     path, dir);
	strvec_each (need, &needs)
		if (is_in_any_box(need))
			strvec_pushf(
				&judgement->remarks,
				"%s needs %s, in a folder of the box that other machines may lack",
				path, need);
}

static bool any_set_fits(const struct strvec *sets, int gpu)
{
	strvec_each (set, sets)
		if (compat_set_fit(set, gpu) != FIT_NONE)
			return true;
	return false;
}

/*
 * A set that does not fit the GPU, or NULL. A set that is only for newer GPUs is the last choice.
 */
static const char *worst_misfit(const struct strvec *sets, int gpu)
{
	const char *misfit = NULL;
	strvec_each (set, sets)
		if (compat_set_fit(set, gpu) == FIT_NONE &&
		    (!misfit || compat_set_is_newer(misfit, gpu)))
			misfit = set;
	return misfit;
}

static void refuse_arch(struct judging *judging, const struct subject *subject, int gpu,
			const char *misfit)
{
	enum fault kind = subject->is_loaded ? FAULT_ARCH_OF_LOADED : FAULT_ARCH;
	if (compat_fit(subject->facts, gpu) == FIT_NONE) {
		auto_free char *images = compat_images_text(subject->facts);
		add_finding(judging->judgement, SEVERITY_FAULT, kind,
			    "%s cannot run on sm_%d: it has only %s", subject->name, gpu, images);
		return;
	}
	const char *member = facts_member_with_set(subject->facts, misfit);
	/* A library of the box may pick its kernels by GPU, and no key of a recipe can say so. */
	add_finding(judging->judgement, fault_if(!subject->is_loaded), kind,
		    "only some of the kernels of %s run on sm_%d: %s%s has only %s", subject->name,
		    gpu, *member ? "its member " : "an object in it", member, misfit);
}

static void check_arch(struct judging *judging, const struct subject *subject,
		       const struct strvec *sets, int gpu)
{
	const struct demands *demands = judging->demands;
	const char *misfit = worst_misfit(sets, gpu);
	if (!misfit)
		return;
	bool is_picked = demands->dispatch && !subject->is_loaded;
	bool is_for_newer = compat_set_is_newer(misfit, gpu);
	bool is_idle = !any_set_fits(sets, gpu);
	/*
	 * A misfit is excused if kernels are picked by GPU, or if it is only for newer GPUs.
	 * Neither excuse holds if the GPU is left with no kernel of the project at all.
	 */
	bool nothing_runs = !subject->is_loaded && judging->own_sets.count &&
			    !any_set_fits(&judging->own_sets, gpu);
	bool is_excused = is_picked || (is_for_newer && !(demands->strict && is_idle));

	if (nothing_runs || !is_excused)
		refuse_arch(judging, subject, gpu, misfit);
	else if (!is_picked)
		add_finding(judging->judgement, SEVERITY_REMARK, FAULT_ARCH,
			    "%s has kernels that are only for GPUs newer than sm_%d (%s)",
			    subject->name, gpu, misfit);
}

/* Returns whether one of the archs can run the subject only through its PTX. */
static bool check_archs(struct judging *judging, const struct subject *subject)
{
	const struct demands *demands = judging->demands;
	auto_clear(strvec) struct strvec sets = STRVEC_INIT;
	compat_list_sets(subject->facts, &sets);
	auto_free char *images = compat_images_text(subject->facts);
	bool lacks_ptx = sets.count && !any_set_fits(&sets, GPU_OF_THE_FUTURE) &&
			 !demands->dispatch && !subject->is_loaded;
	bool needs_ptx = false;
	strvec_each (arch, demands->archs) {
		char *rest = NULL;
		int gpu = (int)strtol(arch, &rest, 10);
		check_arch(judging, subject, &sets, gpu);
		if (same(rest, "+ptx") && lacks_ptx && any_set_fits(&sets, gpu))
			add_finding(judging->judgement, fault_if(demands->strict), FAULT_ARCH,
				    "%s has no PTX for newer GPUs, only %s", subject->name, images);
		strvec_each (set, &sets)
			if (compat_set_fit(set, gpu) == FIT_PTX)
				needs_ptx = true;
	}
	return needs_ptx;
}

static void check_device(struct judging *judging, const struct subject *subject)
{
	const struct demands *demands = judging->demands;
	bool needs_ptx = false;
	if (demands->archs)
		needs_ptx = check_archs(judging, subject);
	struct short_text driver = compat_driver(subject->facts, needs_ptx);
	/* "535" stands for that whole series. */
	if (demands->driver && version_compare(driver.text, demands->driver) > 0 &&
	    !version_in(driver.text, demands->driver))
		add_finding(judging->judgement, SEVERITY_FAULT, FAULT_OTHER,
			    "%s needs driver %s%s, not %s", subject->name, driver.text,
			    needs_ptx ? " to compile its PTX" : "", demands->driver);
}

static char *name_of_loose_code(const json_t *audit, const struct strvec *paths)
{
	strvec_each (path, paths)
		if (facts_embedded(json_object_get(audit, path)))
			return xasprintf("the code that is loaded by hand, such as the fat binary "
					 "embedded in %s,",
					 path);
	return xstrdup("the loose cubin and PTX code");
}

static void judge_files(struct judging *judging)
{
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	json_get_keys(judging->audit, &paths);
	strvec_each (path, &paths) {
		const struct subject file = {.name = path,
					     .facts = json_object_get(judging->audit, path)};
		check_kind(judging, &file);
		check_lacks(judging->judgement, path, file.facts);
		check_system(judging, &file);
		check_links(judging->judgement, path, file.facts);
		if (!judging->demands->knows_box)
			check_box_paths(judging->judgement, path, file.facts);
		if (!audit_is_loose_code(file.facts))
			check_device(judging, &file);
	}
	auto_json json_t *loose = audit_loose_code(judging->audit);
	auto_free char *name = name_of_loose_code(judging->audit, &paths);
	check_device(judging, &(struct subject){.name = name, .facts = loose});
}

static void judge_loads(struct judging *judging, const json_t *loads)
{
	auto_clear(strvec) struct strvec libraries = STRVEC_INIT;
	json_get_keys(loads, &libraries);
	strvec_each (library, &libraries) {
		auto_free char *name = xasprintf("the box's %s", library);
		const struct subject loaded = {
			.name = name, .facts = json_object_get(loads, library), .is_loaded = true};
		auto_free char *gap = loads_gap(loads, library);
		if (gap)
			add_finding(
				judging->judgement, fault_if(judging->demands->strict), FAULT_OTHER,
				"%s%s", gap,
				facts_has_text(loaded.facts, FACT_LIES_AT)
					? ";\npack the two together, with the library under that "
					  "name, and link with an RPATH\nsuch as "
					  "-Wl,-rpath,'$ORIGIN/../lib'"
					: "");
		check_system(judging, &loaded);
		check_device(judging, &loaded);
	}
}

void policy_judge(struct judgement *judgement, const json_t *audit, const json_t *loads,
		  const struct demands *demands)
{
	struct judging judging = {.judgement = judgement, .demands = demands, .audit = audit};
	auto_json json_t *total = audit_total(audit, NULL);
	facts_list(total, FACT_SETS, &judging.own_sets);
	judge_files(&judging);
	judge_loads(&judging, loads);
	strvec_clear(&judging.own_sets);
}

void judgement_clear(struct judgement *judgement)
{
	strvec_clear(&judgement->faults);
	strvec_clear(&judgement->remarks);
}
