#include "record/runs_on.h"

#include <stdlib.h>

#include "inspect/audit.h"
#include "inspect/compat.h"
#include "inspect/loads.h"
#include "record/cpu_record.h"
#include "record/manifest.h"

enum { LIBRARIES_SHOWN = 6 };

static void add_systems(struct strvec *lines, const struct cell *cell, const struct compat *compat)
{
	bool is_named = cell->platform != platform_default();
	auto_free char *oldest = strvec_join(&compat->systems, ", ");
	if (*oldest)
		strvec_pushf(lines, "%s and newer%s%s", oldest, is_named ? ", on " : "",
			     is_named ? cell->platform->name : "");
	else if (compat->has_versions)
		strvec_push(lines, "no distribution that cudabox knows; 'cudabox audit' says why");
}

static bool is_asked_for(const struct cell *cell, const char *gpu)
{
	int number =
		same(gpu, GPU_OF_THE_FUTURE_NAME) ? GPU_OF_THE_FUTURE : (int)strtol(gpu, NULL, 10);
	strvec_each (arch, &cell->archs) {
		auto_free char *image =
			xasprintf("%s_%s", text_ends_with(arch, "+ptx") ? "compute" : "sm", arch);
		if (compat_image_fits(image, number))
			return true;
	}
	return false;
}

/*
 * Names only GPUs of the archs that the recipe lists. For those alone has it been checked that no
 * kernel which they should have is missing.
 */
static void add_gpus_with_some_kernels(struct strvec *lines, const struct cell *cell,
				       const struct compat *compat)
{
	auto_clear(strvec) struct strvec checked = STRVEC_INIT;
	strvec_each (gpu, &compat->gpus_partly)
		if (cell->archs_listed && is_asked_for(cell, gpu))
			strvec_push_new(&checked, gpu);
	auto_free char *gpus = compat_gpu_ranges(&checked);
	if (checked.count)
		strvec_pushf(lines, "%s %s",
			     cell->dispatch ? "with the kernels that it picks:"
					    : "with only some of its kernels:",
			     gpus);
}

static void add_gpus(struct strvec *lines, const struct cell *cell, const struct compat *compat)
{
	if (!compat->has_code)
		return;
	auto_free char *gpus = compat_gpu_ranges(&compat->gpus);
	const char *driver = compat->driver.text;
	if (compat->gpus.count)
		strvec_pushf(lines, "%s%s%s", gpus, *driver ? ", from driver " : "", driver);
	else
		strvec_push(lines, "no GPU with all of its kernels");
	add_gpus_with_some_kernels(lines, cell, compat);
}

static void add_processors(struct strvec *lines, const json_t *manifest)
{
	auto_free char *text = cpu_record_text(manifest);
	if (text)
		strvec_push(lines, text);
}

static void add_libraries(struct strvec *lines, const json_t *loads)
{
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	json_get_keys(loads, &names);
	size_t count = names.count;
	while (names.count > LIBRARIES_SHOWN)
		strvec_remove(&names, names.count - 1);
	if (count > LIBRARIES_SHOWN)
		strvec_pushf(&names, "and %zu more", count - LIBRARIES_SHOWN);
	auto_free char *list = strvec_join(&names, ", ");
	if (count)
		strvec_pushf(lines, "given %s, as in the box", list);
}

void runs_on_lines(const struct result *result, struct strvec *lines)
{
	if (!result_is_good(result) || !result->folder)
		return;
	auto_json json_t *manifest = record_read(result->folder, MANIFEST_FILE);
	const json_t *loads = manifest_loads(manifest);
	auto_free char *gap = loads_first_gap(loads);
	if (gap) {
		strvec_pushf(lines, "no system as it is: %s", gap);
	} else {
		auto_json json_t *total = audit_total(manifest_audit(manifest), loads);
		auto_clear(compat) struct compat compat = compat_of(total);
		add_systems(lines, result->cell, &compat);
		add_gpus(lines, result->cell, &compat);
		add_processors(lines, manifest);
		add_libraries(lines, loads);
	}
	/* The names of libraries come from the build, and so may hold any bytes. */
	for (size_t i = 0; i < lines->count; i++)
		replace_text(&lines->items[i],
			     text_printable(lines->items[i], strlen(lines->items[i])));
}

char *runs_on_text(const struct result *result)
{
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	runs_on_lines(result, &lines);
	return strvec_join(&lines, "; ");
}
