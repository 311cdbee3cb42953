#include "inspect/policy.h"

#include <fcntl.h>
#include <gnu/libc-version.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/audit.h"
#include "inspect/fatbin.h"
#include "inspect/reach.h"
#include "recipe/profile.h"
#include "util/loader.h"
#include "util/text.h"

static const char *const cxx_families[] = {"GLIBCXX", "CXXABI", "GCC"};

static void check_version(struct strvec *findings, const char *path, const json_t *facts,
			  const char *family, const char *limit, const char *glibc)
{
	const json_t *need = json_object_get(json_object_get(facts, "versions"), family);
	if (!limit || version_compare(json_get_text(need, "version"), limit) <= 0)
		return;
	auto_free char *symbols = json_join(json_object_get(need, "symbols"));
	strvec_pushf(findings, "%s needs %s_%s%s%s; a glibc %s system has only %s", path, family,
		     json_get_text(need, "version"), *symbols ? " for " : "", symbols, glibc,
		     limit);
}

static void check_system(struct judgement *judgement, const char *path, const json_t *facts,
			 const struct demands *demands)
{
	const struct ini_section *baseline = profile_file("glibc")->items;
	array_each (section, profile_file("glibc"))
		if (version_compare(section->name, demands->glibc) <= 0)
			baseline = section;
	check_version(&judgement->faults, path, facts, "GLIBC", demands->glibc, demands->glibc);
	/* The first that is too new says enough. */
	struct strvec *findings = demands->any_cxx ? &judgement->remarks : &judgement->faults;
	for (size_t i = 0, before = findings->count;
	     i < COUNT(cxx_families) && findings->count == before; i++)
		check_version(findings, path, facts, cxx_families[i],
			      profile_value(baseline, cxx_families[i]), baseline->name);
}

static void check_links(struct judgement *judgement, const char *path, const json_t *facts)
{
	if (profile_matches(profile("gpus", "driver"), "libraries", json_get_text(facts, "soname")))
		strvec_pushf(&judgement->faults,
			     "%s is a copy of the driver's %s or of its stub; leave it out, since "
			     "only the "
			     "machine's own can work",
			     path, json_get_text(facts, "soname"));
	auto_clear(strvec) struct strvec rpath = STRVEC_INIT;
	json_get_texts(json_object_get(facts, "rpath"), &rpath);
	strvec_each (dir, &rpath) {
		auto_free char *normal = path_normalize(dir);
		if (same(path_name(normal), "stubs"))
			strvec_pushf(&judgement->faults,
				     "%s has the RPATH %s, where it would find a stub in place of "
				     "the driver; "
				     "link with -L alone",
				     path, dir);
		else if (path_below(normal, "/opt/cudabox") || path_below(normal, "/build") ||
			 path_below(normal, "/out") || path_below(normal, "/tmp") ||
			 text_after(normal, "/usr/local/cuda"))
			strvec_pushf(&judgement->remarks,
				     "%s has the RPATH %s, a folder of the box that other machines "
				     "may lack",
				     path, dir);
	}
}

static char *images_of(const json_t *facts)
{
	auto_clear(strvec) struct strvec sets = STRVEC_INIT;
	auto_clear(strvec) struct strvec images = STRVEC_INIT;
	json_get_texts(json_object_get(json_object_get(facts, "device"), "sets"), &sets);
	strvec_each (set, &sets) {
		auto_clear(strvec) struct strvec words = STRVEC_INIT;
		strvec_split(&words, set, " ");
		strvec_each (word, &words)
			strvec_push_new(&images, word);
	}
	return strvec_join(&images, ", ");
}

/* Returns whether one of the archs needs its PTX. */
static bool check_archs(struct judgement *judgement, const char *path, const json_t *facts,
			const struct demands *demands, bool parts_suffice)
{
	struct strvec *doubts = demands->strict ? &judgement->faults : &judgement->remarks;
	auto_free char *images = images_of(facts);
	bool needs_ptx = false;
	strvec_each (arch, demands->archs) {
		char *rest = NULL;
		int gpu = (int)strtol(arch, &rest, 10);
		enum fit fit = reach_fit(facts, gpu);
		needs_ptx |= fit == FIT_PTX;
		if (fit == FIT_NONE)
			strvec_pushf(&judgement->faults, "%s cannot run on sm_%d: it has only %s",
				     path, gpu, images);
		else if (fit == FIT_PARTLY && !parts_suffice)
			strvec_pushf(doubts, "only some of the kernels of %s run on sm_%d", path,
				     gpu);
		else if (same(rest, "+ptx") && reach_fit(facts, GPU_OF_THE_FUTURE) == FIT_NONE)
			strvec_pushf(doubts, "%s has no PTX for newer GPUs, only %s", path, images);
	}
	return needs_ptx;
}

static void check_device(struct judgement *judgement, const char *path, const json_t *facts,
			 const struct demands *demands, bool parts_suffice)
{
	bool needs_ptx =
		demands->archs && check_archs(judgement, path, facts, demands, parts_suffice);
	struct short_text driver = reach_driver(facts, needs_ptx);
	/* "535" stands for that whole series. */
	if (demands->driver && version_compare(driver.text, demands->driver) > 0 &&
	    !version_in(driver.text, demands->driver))
		strvec_pushf(&judgement->faults, "%s needs driver %s%s, not %s", path, driver.text,
			     needs_ptx ? " to compile its PTX" : "", demands->driver);
}

void policy_judge(struct judgement *judgement, const json_t *audit, const struct demands *demands)
{
	/* Each of these holds one arch, and a program chooses among them. */
	auto_json json_t *loose = json_object();
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	json_get_keys(audit, &paths);
	strvec_each (path, &paths) {
		const json_t *facts = json_object_get(audit, path);
		const char *kind = json_get_text(facts, "kind");
		if (same(kind, "damaged"))
			strvec_pushf(demands->strict ? &judgement->faults : &judgement->remarks,
				     "%s cannot be audited: %s", path,
				     json_get_text(facts, "error"));
		if (demands->glibc)
			check_system(judgement, path, facts, demands);
		check_links(judgement, path, facts);
		if (same(kind, "cubin") || same(kind, "PTX"))
			fatbin_merge(loose, facts);
		else
			check_device(judgement, path, facts, demands, false);
	}
	check_device(judgement, "the loose cubin and PTX code", loose, demands, true);
}

static char *gpu_objection(const char *path, const json_t *facts, const json_t *card,
			   const json_t *gpu)
{
	int arch = (int)json_integer_value(json_object_get(card, "arch"));
	const char *has = json_get_text(gpu, "cuda"),
		   *built = json_get_text(json_object_get(facts, "device"), "cuda");
	const char *name = json_get_text(card, "name"), *driver = json_get_text(gpu, "driver");
	struct short_text for_ptx = reach_cuda_for_ptx(facts);
	auto_free char *images = images_of(facts);
	enum fit fit = reach_fit(facts, arch);
	if (fit == FIT_NONE)
		return xasprintf("%s cannot run on this %s (sm_%d): it has only %s\nAdd %d to "
				 "'arch' in [cuda].",
				 path, name, arch, images, arch);
	if (version_compare(version_cut(built, 1).text, version_cut(has, 1).text) > 0)
		return xasprintf("%s is built with CUDA %s, and this driver (%s) is for CUDA %s\n"
				 "Set 'version = %s' in [cuda], or update the driver to %s.",
				 path, built, driver, has, has, reach_driver(facts, false).text);
	if (fit == FIT_PTX && version_compare(for_ptx.text, has) > 0)
		return xasprintf("%s has only PTX for this %s (sm_%d), from CUDA %s, and this "
				 "driver (%s) compiles PTX up to CUDA %s\n"
				 "Add %d to 'arch' in [cuda], so that no PTX is needed; or set "
				 "'version = %s'.",
				 path, name, arch, for_ptx.text, driver, has, arch, has);
	return NULL;
}

json_t *policy_judge_gpu(struct judgement *judgement, const json_t *audit, const json_t *gpu)
{
	json_t *fits = json_object(), *card, *facts;
	size_t index;
	json_array_foreach (json_object_get(gpu, "cards"), index, card) {
		auto_clear(strvec) struct strvec objections = STRVEC_INIT;
		bool some_run = false;
		const char *path;
		json_object_foreach ((json_t *)audit, path, facts) {
			if (!reach_has_code(facts))
				continue;
			auto_free char *objection = gpu_objection(path, facts, card, gpu);
			bool by_ptx = reach_fit(facts, (int)json_integer_value(json_object_get(
							       card, "arch"))) == FIT_PTX;
			if (index == 0)
				json_set_text(fits, path,
					      objection ? "cannot run"
					      : by_ptx	? "ptx"
							: "native");
			if (objection)
				strvec_push(&objections, objection);
			some_run |= !objection;
		}
		if (objections.count)
			strvec_push_new(some_run ? &judgement->remarks : &judgement->faults,
					objections.items[0]);
	}
	return fits;
}

void judgement_clear(struct judgement *judgement)
{
	strvec_clear(&judgement->faults);
	strvec_clear(&judgement->remarks);
}

/* A library names each version that it defines. */
static bool host_defines(const char *library, const char *family, const char *version)
{
	struct error ignored = ERROR_INIT;
	auto_free char *path = loader_find(library);
	auto_free char *name = xasprintf("%s_%s", family, version);
	auto_clear(mapping) struct bytes bytes = {0};
	return !*version || !path || file_map_at(AT_FDCWD, path, &bytes, &ignored) < 0 ||
	       memmem(bytes.data, bytes.length, name, strlen(name) + 1);
}

char *policy_host_objection(const json_t *audit, bool check_libraries)
{
	auto_json json_t *total = audit_total(audit);
	if (version_compare(reach_version(total, "GLIBC"), gnu_get_libc_version()) > 0)
		return xasprintf("they need glibc %s, and it has %s; lower 'glibc' in [host]",
				 reach_version(total, "GLIBC"), gnu_get_libc_version());

	auto_clear(strvec) struct strvec needs = STRVEC_INIT;
	auto_clear(strvec) struct strvec missing = STRVEC_INIT;
	json_get_texts(json_object_get(total, "needs"), &needs);
	for (size_t i = 0; strvec_has(&needs, "libstdc++.so.6") && i < 2; i++)
		if (!host_defines("libstdc++.so.6", cxx_families[i],
				  reach_version(total, cxx_families[i])))
			return xasprintf("its libstdc++ lacks %s_%s; 'cxx_runtime = baseline' or "
					 "an older compiler avoids that",
					 cxx_families[i], reach_version(total, cxx_families[i]));
	strvec_each (library, &needs) {
		auto_free char *found = check_libraries ? loader_find(library) : xstrdup("");
		if (!found)
			strvec_push(&missing, library);
	}
	auto_free char *list = strvec_join(&missing, ", ");
	return missing.count ? xasprintf("it has no %s", list) : NULL;
}
