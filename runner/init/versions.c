#include "init/versions.h"

#include <stdlib.h>

#include "recipe/toolkit.h"

struct demands {
	const struct scan *scan;
	const struct strvec *archs;
	const char *driver;
};

/* How much a torch must fit. Each level asks for what those after it do. */
enum strictness { FITS_WISH, FITS_CUDA, FITS_DECLARED, STRICTNESS_LEVELS };

static const char *preferred(const char *key)
{
	return profile_value(profile("sources", "init"), key);
}

static bool is_new_enough(const struct scan *scan, const char *minor)
{
	return !scan->least_cuda ||
	       version_compare(minor, version_cut(scan->least_cuda, 2).text) >= 0;
}

static bool cuda_fits(const struct demands *demands, const char *minor)
{
	struct toolkit toolkit;
	struct error ignored = ERROR_INIT;
	toolkit_find(&toolkit, minor, &ignored);
	strvec_each (arch, demands->archs) {
		auto_free char *range = toolkit_arch_range(arch);
		if (range && !toolkit_has_arch(&toolkit, arch))
			return false;
	}
	bool runs = !*demands->driver || version_compare(version_cut(minor, 1).text,
							 version_cut(demands->driver, 1).text) <= 0;
	return runs && is_new_enough(demands->scan, minor);
}

/* The version nearest to the wanted one that fits; else one that the project at least accepts. */
static struct short_text choose_cuda(const struct demands *demands, const char *wanted)
{
	auto_clear(strvec) struct strvec minors = STRVEC_INIT;
	toolkit_minors(&minors);
	const char *best = NULL;
	strvec_each (minor, &minors)
		if (cuda_fits(demands, minor) && (!best || version_compare(minor, wanted) <= 0))
			best = minor;
	strvec_each (minor, &minors)
		if (!best && version_compare(minor, wanted) >= 0 &&
		    is_new_enough(demands->scan, minor))
			best = minor;
	return version_cut(best ? best : wanted, 2);
}

/* The most preferred Python that the project and another range allow; empty if there is none. */
static struct short_text choose_python(const struct scan *scan, const struct strvec *also)
{
	auto_clear(strvec) struct strvec pythons = STRVEC_INIT;
	strvec_push(&pythons, profile_value(profile("python", "defaults"), "python"));
	strvec_split(&pythons, preferred("other_pythons"), ",");
	strvec_each (python, &pythons)
		if (python_range_allows(&scan->python.python_range, python) &&
		    python_range_allows(also, python))
			return version_cut(python, 2);
	return (struct short_text){""};
}

/* The newest release of a line of [torch releases] that fits, with its CUDA and a Python. */
static bool try_series(struct versions *found, const struct demands *demands,
		       const struct ini_entry *series, enum strictness strictness)
{
	const struct python_needs *needs = &demands->scan->python;
	auto_clear(strvec) struct strvec values = STRVEC_INIT;
	strvec_split(&values, series->value, ",");
	found->cuda = version_cut(values.items[0], 2);
	strvec_remove(&values, 0);
	found->python = choose_python(demands->scan, &values);
	if (!*found->python.text ||
	    (strictness <= FITS_CUDA && !cuda_fits(demands, found->cuda.text)))
		return false;
	for (long patch = strtol(strrchr(series->key, '.') + 1, NULL, 10); patch >= 0; patch--) {
		auto_free char *release =
			xasprintf("%s.%ld", version_cut(series->key, 2).text, patch);
		found->torch = version_cut(release, 3);
		if (python_range_allows(&needs->torch_range, release) &&
		    (strictness > FITS_WISH || python_range_allows(&needs->torch_wish, release)))
			return true;
	}
	return false;
}

/* The preferred torch, or else the nearest older one, or else the nearest newer one. */
static struct versions choose_torch(const struct demands *demands)
{
	struct versions best = {0};
	for (int level = 0; level < STRICTNESS_LEVELS && !*best.torch.text; level++) {
		array_each (series, profile("python", "torch releases")) {
			struct versions found;
			bool is_better = !*best.torch.text ||
					 version_compare(series->key, preferred("torch")) <= 0;
			if (is_better && try_series(&found, demands, series, level))
				best = found;
		}
	}
	return best;
}

struct versions versions_choose(const struct scan *scan, const struct strvec *archs,
				const char *driver)
{
	const struct demands demands = {.scan = scan, .archs = archs, .driver = driver};
	struct versions versions = {0};
	if (scan_has(scan, "torch"))
		versions = choose_torch(&demands);
	if (*versions.torch.text) {
		/* Another minor version than torch's works, but another major does not. */
		const char *wanted = scan->wanted_cuda;
		if (!wanted || !version_in(wanted, version_cut(versions.cuda.text, 1).text))
			wanted = versions.cuda.text;
		struct short_text fitting = choose_cuda(&demands, wanted);
		if (version_in(fitting.text, version_cut(versions.cuda.text, 1).text))
			versions.cuda = fitting;
		return versions;
	}
	const struct strvec any = STRVEC_INIT;
	bool is_old = scan_has(scan, "textures");
	const char *usual = preferred(is_old ? "old_cuda" : "cuda");
	versions.cuda = choose_cuda(&demands, scan->wanted_cuda ? scan->wanted_cuda : usual);
	versions.python = choose_python(scan, &any);
	if (!*versions.python.text)
		versions.python =
			version_cut(profile_value(profile("python", "defaults"), "python"), 2);
	return versions;
}
