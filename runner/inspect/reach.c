#include "inspect/reach.h"

#include <stdlib.h>
#include <string.h>

#include "inspect/needs.h"
#include "recipe/toolkit.h"
#include "util/strbuf.h"

bool reach_image_fits(const char *image, int gpu)
{
	char *suffix = NULL;
	long arch = strtol(image + strcspn(image, DIGITS), &suffix, 10);
	if (*suffix == 'a')
		return gpu == arch;
	bool within_major = *suffix == 'f' || text_after(image, "sm_");
	return gpu >= arch && (!within_major || gpu / 10 == arch / 10);
}

void reach_list_sets(const json_t *facts, struct strvec *sets)
{
	const json_t *device = json_object_get(facts, "device");
	json_get_texts(json_object_get(device, "sets"), sets);
	json_get_texts(json_object_get(device, "library_sets"), sets);
}

bool reach_has_code(const json_t *facts)
{
	auto_clear(strvec) struct strvec sets = STRVEC_INIT;
	reach_list_sets(facts, &sets);
	return sets.count > 0;
}

enum fit reach_set_fit(const char *set, int gpu)
{
	auto_clear(strvec) struct strvec images = STRVEC_INIT;
	strvec_split(&images, set, " ");
	enum fit best = FIT_NONE;
	strvec_each (image, &images)
		if (best != FIT_NATIVE && reach_image_fits(image, gpu))
			best = text_after(image, "compute_") ? FIT_PTX : FIT_NATIVE;
	return best;
}

bool reach_set_is_newer(const char *set, int gpu)
{
	auto_clear(strvec) struct strvec images = STRVEC_INIT;
	strvec_split(&images, set, " ");
	strvec_each (image, &images)
		if (strtol(image + strcspn(image, DIGITS), NULL, 10) <= gpu)
			return false;
	return true;
}

enum fit reach_fit(const json_t *facts, int gpu)
{
	auto_clear(strvec) struct strvec sets = STRVEC_INIT;
	reach_list_sets(facts, &sets);
	enum fit worst = FIT_NATIVE, best = FIT_NONE;
	strvec_each (set, &sets) {
		enum fit fit = reach_set_fit(set, gpu);
		worst = fit < worst ? fit : worst;
		best = fit > best ? fit : best;
	}
	return worst == FIT_NONE && best != FIT_NONE ? FIT_PARTLY : worst;
}

struct short_text reach_cuda_for_ptx(const json_t *facts)
{
	const char *ptx = json_get_text(json_object_get(facts, "device"), "ptx");
	auto_clear(strvec) struct strvec minors = STRVEC_INIT;
	toolkit_minors(&minors);
	struct toolkit toolkit = {0};
	struct error ignored = ERROR_INIT;
	strvec_each (minor, &minors)
		if (!*ptx || (toolkit_find(&toolkit, minor, &ignored) == 0 &&
			      version_compare(toolkit_value(&toolkit, "gpus", "ptx"), ptx) >= 0))
			break;
	return toolkit.minor;
}

/* That toolkit's; or, if it is not known, the last before it that is. */
static const char *toolkit_driver(const char *cuda)
{
	auto_clear(strvec) struct strvec minors = STRVEC_INIT;
	toolkit_minors(&minors);
	const char *driver = "";
	strvec_each (minor, &minors) {
		struct toolkit toolkit;
		struct error ignored = ERROR_INIT;
		if (*cuda && (!*driver || version_compare(minor, cuda) <= 0) &&
		    toolkit_find(&toolkit, minor, &ignored) == 0 &&
		    toolkit_value(&toolkit, "gpus", "driver"))
			driver = toolkit_value(&toolkit, "gpus", "driver");
	}
	return driver;
}

struct short_text reach_driver(const json_t *facts, bool with_ptx)
{
	const json_t *device = json_object_get(facts, "device");
	const char *cuda = json_get_text(device, "cuda");
	auto_clear(strvec) struct strvec needs = STRVEC_INIT;
	json_get_texts(json_object_get(facts, "needs"), &needs);
	strvec_each (library, &needs) {
		const char *version = text_after(library, "libcudart.so.");
		cuda = version && version_compare(version, cuda) > 0 ? version : cuda;
	}
	const char *driver =
		profile_value(profile("gpus", "first driver"), version_cut(cuda, 1).text);
	driver = driver ? driver : toolkit_driver(cuda);
	const char *for_ptx =
		with_ptx || !*cuda ? toolkit_driver(reach_cuda_for_ptx(facts).text) : "";
	return version_cut(version_compare(for_ptx, driver) > 0 ? for_ptx : driver, 3);
}

const char *reach_version(const json_t *facts, const char *family)
{
	return json_get_text(json_object_get(json_object_get(facts, "versions"), family),
			     "version");
}

static bool system_serves(const char *versions, const json_t *facts)
{
	auto_clear(strvec) struct strvec has = STRVEC_INIT;
	strvec_split(&has, versions, ",");
	for (size_t i = 0; i < FAMILY_COUNT; i++)
		if (version_compare(reach_version(facts, families[i].name), has.items[i]) > 0)
			return false;
	return true;
}

static json_t *oldest_systems(const json_t *facts)
{
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	array_each (family, profile_file("systems")) {
		size_t before = names.count;
		array_each (release, family)
			if (names.count == before && system_serves(release->value, facts))
				strvec_pushf(&names, "%s %s", family->name, release->key);
	}
	return json_texts(&names);
}

static void add_gpu(json_t *reach, const json_t *facts, int gpu, const char *name)
{
	enum fit fit = reach_fit(facts, gpu);
	if (fit != FIT_NONE)
		json_add_new_text(
			json_ensure(reach, fit == FIT_PARTLY ? "gpus_partly" : "gpus", json_array),
			name);
}

json_t *reach_describe(const json_t *facts)
{
	json_t *reach = json_object();
	if (json_object_get(facts, "versions"))
		json_object_set_new(reach, "systems", oldest_systems(facts));
	if (reach_has_code(facts)) {
		json_ensure(reach, "gpus", json_array);
		array_each (arch, profile("gpus", "archs"))
			add_gpu(reach, facts, (int)strtol(arch->key, NULL, 10), arch->key);
		add_gpu(reach, facts, GPU_OF_THE_FUTURE, "newer");
	}
	struct short_text driver = reach_driver(facts, false), for_ptx = reach_driver(facts, true);
	if (*driver.text)
		json_set_text(reach, "driver", driver.text);
	if (!same(driver.text, for_ptx.text))
		json_set_text(reach, "ptx_driver", for_ptx.text);
	return reach;
}

char *reach_gpus_text(const json_t *gpus)
{
	auto_clear(strvec) struct strvec listed = STRVEC_INIT;
	json_get_texts(gpus, &listed);
	const struct ini_section *archs = profile("gpus", "archs");
	struct strbuf text = STRBUF_INIT;
	for (size_t first = 0, last; first < archs->count; first = last + 1) {
		last = first;
		if (!strvec_has(&listed, archs->items[first].key))
			continue;
		while (last + 1 < archs->count && strvec_has(&listed, archs->items[last + 1].key))
			last++;
		strbuf_addf(&text, "%ssm_%s (%s)", text.len ? ", " : "", archs->items[first].key,
			    archs->items[first].value);
		if (last + 1 == archs->count && strvec_has(&listed, "newer"))
			strbuf_adds(&text, " and newer");
		else if (last > first)
			strbuf_addf(&text, " to sm_%s (%s)", archs->items[last].key,
				    archs->items[last].value);
	}
	strbuf_adds(&text, text.len ? "" : "no GPU that cudabox knows");
	return strbuf_take(&text);
}

char *reach_images_text(const json_t *facts)
{
	auto_clear(strvec) struct strvec sets = STRVEC_INIT;
	auto_clear(strvec) struct strvec images = STRVEC_INIT;
	reach_list_sets(facts, &sets);
	strvec_each (set, &sets) {
		auto_clear(strvec) struct strvec words = STRVEC_INIT;
		strvec_split(&words, set, " ");
		strvec_each (word, &words)
			strvec_push_new(&images, word);
	}
	return strvec_join(&images, ", ");
}
