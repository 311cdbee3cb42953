#include "inspect/compat.h"

#include <stdlib.h>
#include <string.h>

#include "inspect/device_code.h"
#include "inspect/needs.h"
#include "recipe/toolkit.h"
#include "util/strbuf.h"

const char *fit_name(enum fit fit)
{
	static const char *const names[] = {
		[FIT_NONE] = "cannot run",
		[FIT_PARTLY] = "in part",
		[FIT_PTX] = "ptx",
		[FIT_NATIVE] = "native",
	};
	return names[fit];
}

/* NVIDIA does not promise that a Jetson's machine code runs on another GPU, or the reverse. */
static bool is_jetsons(long arch)
{
	auto_free char *name = xasprintf("%ld", arch);
	return profile_matches(profile("platforms", "aarch64"), "jetson_archs", name);
}

bool compat_image_fits(const char *image, int gpu)
{
	char *suffix = NULL;
	long arch = strtol(image + strcspn(image, DIGITS), &suffix, 10);
	if (*suffix == 'a')
		return gpu == arch;
	bool within_major = *suffix == 'f' || text_after(image, "sm_");
	if (gpu <= arch || !within_major)
		return gpu >= arch;
	return gpu / 10 == arch / 10 && !is_jetsons(gpu) && !is_jetsons(arch);
}

void compat_list_sets(const json_t *facts, struct strvec *sets)
{
	facts_list(facts, FACT_SETS, sets);
	facts_list(facts, FACT_LIBRARY_SETS, sets);
}

bool compat_has_code(const json_t *facts)
{
	return facts_count(facts, FACT_SETS) || facts_count(facts, FACT_LIBRARY_SETS);
}

enum fit compat_set_fit(const char *set, int gpu)
{
	auto_clear(strvec) struct strvec images = STRVEC_INIT;
	strvec_split(&images, set, " ");
	enum fit best = FIT_NONE;
	strvec_each (image, &images)
		if (best != FIT_NATIVE && compat_image_fits(image, gpu))
			best = text_after(image, "compute_") ? FIT_PTX : FIT_NATIVE;
	return best;
}

bool compat_set_is_newer(const char *set, int gpu)
{
	auto_clear(strvec) struct strvec images = STRVEC_INIT;
	strvec_split(&images, set, " ");
	strvec_each (image, &images)
		if (strtol(image + strcspn(image, DIGITS), NULL, 10) <= gpu)
			return false;
	return true;
}

enum fit compat_fit(const json_t *facts, int gpu)
{
	auto_clear(strvec) struct strvec sets = STRVEC_INIT;
	compat_list_sets(facts, &sets);
	size_t fitting = 0;
	bool needs_ptx = false;
	strvec_each (set, &sets) {
		enum fit fit = compat_set_fit(set, gpu);
		if (fit != FIT_NONE)
			fitting++;
		if (fit == FIT_PTX)
			needs_ptx = true;
	}
	if (fitting < sets.count)
		return fitting ? FIT_PARTLY : FIT_NONE;
	return needs_ptx ? FIT_PTX : FIT_NATIVE;
}

struct short_text compat_cuda_for_ptx(const json_t *facts)
{
	const char *ptx = facts_text(facts, FACT_PTX_VERSION);
	if (!*ptx)
		return (struct short_text){""};
	auto_clear(strvec) struct strvec minors = STRVEC_INIT;
	toolkit_minors(&minors);
	/* If no toolkit is new enough, the result is the newest. */
	struct toolkit toolkit = {0};
	struct error ignored = ERROR_INIT;
	strvec_each (minor, &minors) {
		if (toolkit_find(&toolkit, minor, &ignored) < 0)
			continue;
		if (version_compare(toolkit_value(&toolkit, "gpus", "ptx"), ptx) >= 0)
			break;
	}
	return toolkit.minor;
}

/*
 * The driver that came with a CUDA version. If the profiles lack it, this is the driver of the last
 * version before it that they have, or else of their first.
 */
static const char *toolkit_driver(const char *cuda)
{
	if (!*cuda)
		return "";
	auto_clear(strvec) struct strvec minors = STRVEC_INIT;
	toolkit_minors(&minors);
	const char *driver = "";
	strvec_each (minor, &minors) {
		if (*driver && version_compare(minor, cuda) > 0)
			continue;
		struct toolkit toolkit;
		struct error ignored = ERROR_INIT;
		if (toolkit_find(&toolkit, minor, &ignored) == 0 &&
		    toolkit_value(&toolkit, "gpus", "driver"))
			driver = toolkit_value(&toolkit, "gpus", "driver");
	}
	return driver;
}

struct short_text compat_driver(const json_t *facts, bool with_ptx)
{
	const char *cuda = facts_text(facts, FACT_CUDA_VERSION);
	auto_clear(strvec) struct strvec needs = STRVEC_INIT;
	facts_list(facts, FACT_NEEDS, &needs);
	strvec_each (library, &needs) {
		const char *version = text_after(library, "libcudart.so.");
		if (version && version_compare(version, cuda) > 0)
			cuda = version;
	}
	const char *driver =
		profile_value(profile("gpus", "first driver"), version_cut(cuda, 1).text);
	if (!driver)
		driver = toolkit_driver(cuda);
	/* Without a cubin or a runtime to tell the toolkit, only the PTX says what is needed. */
	if (with_ptx || !*cuda) {
		const char *for_ptx = toolkit_driver(compat_cuda_for_ptx(facts).text);
		if (version_compare(for_ptx, driver) > 0)
			driver = for_ptx;
	}
	return version_cut(driver, 3);
}

/* `versions` is a line of profiles/systems.ini. */
static bool system_serves(const char *versions, const json_t *facts)
{
	auto_clear(strvec) struct strvec has = STRVEC_INIT;
	strvec_split(&has, versions, ",");
	for (size_t i = 0; i < FAMILY_COUNT; i++)
		if (version_compare(facts_version(facts, families[i].name), has.items[i]) > 0)
			return false;
	return true;
}

/* The name of the distribution in a section of profiles/systems.ini; NULL if it does not apply. */
static char *distribution_on(const struct ini_section *section, const struct platform *platform)
{
	const char *on = strstr(section->name, " on ");
	if (on)
		return same(on + strlen(" on "), platform->name)
			       ? xstrndup(section->name, on - section->name)
			       : NULL;
	auto_free char *replacement = xasprintf("%s on %s", section->name, platform->name);
	return profile("systems", replacement) ? NULL : xstrdup(section->name);
}

static void list_oldest_systems(const json_t *facts, struct strvec *names)
{
	array_each (distribution, profile_file("systems")) {
		auto_free char *name = distribution_on(distribution, facts_platform(facts));
		if (!name)
			continue;
		array_each (release, distribution) {
			if (system_serves(release->value, facts)) {
				strvec_pushf(names, "%s %s", name, release->key);
				break;
			}
		}
	}
}

static void add_gpu(struct compat *compat, const json_t *facts, int gpu, const char *name)
{
	enum fit fit = compat_fit(facts, gpu);
	if (fit == FIT_PARTLY)
		strvec_push(&compat->gpus_partly, name);
	else if (fit != FIT_NONE)
		strvec_push(&compat->gpus, name);
}

/* The GPUs that only Arm machines have. They form no range with the others. */
static const struct ini_section *arms_archs(void)
{
	return profile("gpus", "archs on aarch64");
}

static void add_gpus(struct compat *compat, const json_t *facts, const struct ini_section *archs)
{
	array_each (arch, archs)
		add_gpu(compat, facts, (int)strtol(arch->key, NULL, 10), arch->key);
}

struct compat compat_of(const json_t *facts)
{
	struct compat compat = {
		.has_versions = facts_has_any_version(facts),
		.has_code = compat_has_code(facts),
		.driver = compat_driver(facts, false),
	};
	if (compat.has_versions)
		list_oldest_systems(facts, &compat.systems);
	if (compat.has_code) {
		add_gpus(&compat, facts, profile("gpus", "archs"));
		if (same(facts_platform(facts)->name, "aarch64"))
			add_gpus(&compat, facts, arms_archs());
		add_gpu(&compat, facts, GPU_OF_THE_FUTURE, GPU_OF_THE_FUTURE_NAME);
	}
	struct short_text for_ptx = compat_driver(facts, true);
	if (!same(compat.driver.text, for_ptx.text))
		compat.ptx_driver = for_ptx;
	return compat;
}

void compat_clear(struct compat *compat)
{
	strvec_clear(&compat->systems);
	strvec_clear(&compat->gpus);
	strvec_clear(&compat->gpus_partly);
}

json_t *compat_to_json(const struct compat *compat)
{
	json_t *json = json_object();
	if (compat->has_versions)
		json_object_set_new(json, "systems", json_texts(&compat->systems));
	if (compat->has_code)
		json_object_set_new(json, "gpus", json_texts(&compat->gpus));
	if (compat->gpus_partly.count)
		json_object_set_new(json, "gpus_partly", json_texts(&compat->gpus_partly));
	if (*compat->driver.text)
		json_set_text(json, "driver", compat->driver.text);
	if (*compat->ptx_driver.text)
		json_set_text(json, "ptx_driver", compat->ptx_driver.text);
	return json;
}

char *compat_gpu_ranges(const struct strvec *gpus)
{
	const struct ini_section *archs = profile("gpus", "archs");
	struct strbuf text = STRBUF_INIT;
	for (size_t first = 0, last; first < archs->count; first = last + 1) {
		last = first;
		if (!strvec_has(gpus, archs->items[first].key))
			continue;
		while (last + 1 < archs->count && strvec_has(gpus, archs->items[last + 1].key))
			last++;
		strbuf_addf(&text, "%ssm_%s (%s)", text.len ? ", " : "", archs->items[first].key,
			    archs->items[first].value);
		if (last + 1 == archs->count && strvec_has(gpus, GPU_OF_THE_FUTURE_NAME))
			strbuf_adds(&text, " and newer");
		else if (last > first)
			strbuf_addf(&text, " to sm_%s (%s)", archs->items[last].key,
				    archs->items[last].value);
	}
	array_each (arch, arms_archs())
		if (strvec_has(gpus, arch->key))
			strbuf_addf(&text, "%ssm_%s (%s)", text.len ? ", " : "", arch->key,
				    arch->value);
	if (!text.len)
		strbuf_adds(&text, "no GPU that cudabox knows");
	return strbuf_take(&text);
}

char *compat_images_text(const json_t *facts)
{
	auto_clear(strvec) struct strvec sets = STRVEC_INIT;
	auto_clear(strvec) struct strvec images = STRVEC_INIT;
	compat_list_sets(facts, &sets);
	device_code_list_images(&sets, &images);
	return strvec_join(&images, ", ");
}
