#include <string.h>

#include "cli/command.h"
#include "inspect/audit.h"
#include "inspect/compat.h"
#include "inspect/device_code.h"
#include "inspect/devlink.h"
#include "inspect/loads.h"
#include "inspect/needs.h"
#include "inspect/policy.h"
#include "inspect/resolve.h"
#include "recipe/value.h"
#include "record/cpu_record.h"
#include "record/manifest.h"
#include "util/console.h"

static void print_row(const char *label, const char *text)
{
	if (*text)
		console_result("  %-10s %s", label, text);
}

static void print_items(const char *label, const struct strvec *items)
{
	auto_free char *text = strvec_join(items, ", ");
	print_row(label, text);
}

static void print_list(const char *label, const json_t *facts, enum list_fact fact)
{
	auto_clear(strvec) struct strvec items = STRVEC_INIT;
	facts_list(facts, fact, &items);
	print_items(label, &items);
}

static void print_gpus(const char *label, const struct strvec *gpus)
{
	auto_free char *ranges = compat_gpu_ranges(gpus);
	print_row(label, ranges);
}

static void print_device(const json_t *facts, const struct compat *compat)
{
	auto_free char *sizes = device_code_sizes_text(facts);
	auto_free char *code =
		xasprintf("%s%s", sizes, *sizes && !compat_has_code(facts) ? "; no kernels" : "");
	print_row("code", code);
	auto_free char *embedded = device_code_sizes_text(facts_embedded(facts));
	print_row("embedded", embedded);

	if (compat->has_code)
		print_gpus("GPUs", &compat->gpus);
	if (compat->gpus_partly.count)
		print_gpus("in part", &compat->gpus_partly);

	auto_clear(strbuf) struct strbuf driver = STRBUF_INIT;
	strbuf_adds(&driver, compat->driver.text);
	if (*compat->ptx_driver.text)
		strbuf_addf(&driver, "; %s for GPUs that need its PTX", compat->ptx_driver.text);
	print_row("driver", driver.data);
}

static void print_version(const json_t *facts, const char *family)
{
	auto_clear(strvec) struct strvec symbols = STRVEC_INIT;
	facts_list_version_symbols(facts, family, &symbols);
	auto_free char *list = strvec_join(&symbols, ", ");
	auto_free char *text =
		xasprintf("%s%s%s", facts_version(facts, family), *list ? ", for " : "", list);
	print_row(family, text);
}

static void print_systems(const struct compat *compat)
{
	if (compat->systems.count) {
		auto_free char *oldest = strvec_join(&compat->systems, ", ");
		auto_free char *text = xasprintf("%s and newer", oldest);
		print_row("systems", text);
	} else if (compat->has_versions) {
		print_row("systems", "none that cudabox knows");
	}
}

static void print_facts(const char *title, const json_t *facts, const struct compat *compat)
{
	console_result(BOLD "%s" PLAIN "  %s", title, binary_kind_name(facts_kind(facts)));
	print_row("for", facts_text(facts, FACT_PLATFORM));
	for (size_t i = 0; i < FAMILY_COUNT; i++)
		print_version(facts, families[i].name);
	print_systems(compat);
	print_list("needs", facts, FACT_NEEDS);
	print_list("not seen", facts, FACT_NOT_SEEN);
	auto_clear(strvec) struct strvec misses = STRVEC_INIT;
	facts_list_misses(facts, &misses);
	print_items("misses", &misses);
	print_list("RPATH", facts, FACT_RPATH);
	print_device(facts, compat);
}

static int read_demands(struct demands *demands, struct strvec *archs,
			const struct invocation *invocation, struct error *err)
{
	*demands = (struct demands){
		.platform = platform_host(),
		.glibc = given_value(invocation, OPTION_GLIBC, NULL),
		.archs = archs,
		.dispatch = given(invocation, OPTION_DISPATCH),
		.driver = given_value(invocation, OPTION_DRIVER, NULL),
		.strict = true,
	};
	if (demands->glibc && !version_is_valid(demands->glibc, 2, 3))
		return fail_usage(err, "--glibc takes a version such as 2.17, not '%s'",
				  demands->glibc);
	if (demands->driver && !text_is_made_of(demands->driver, DIGITS "."))
		return fail_usage(err,
				  "--driver takes a version such as 535 or 535.54.03, not '%s'",
				  demands->driver);
	auto_free char *list = strvec_join(&invocation->values[OPTION_ARCH], ",");
	return value_archs(archs, list, err) < 0 ? fail_wrap(err, "--arch") : 0;
}

/* The manifest of the cell whose folder this is, or among whose outputs it lies; else NULL. */
static json_t *manifest_around(const char *path)
{
	auto_free char *dir = path_absolute(path);
	json_t *manifest = record_read(dir, MANIFEST_FILE);
	while (!manifest && *dir == '/' && !same(dir, "/")) {
		bool is_outputs = same(path_name(dir), OUTPUTS_DIR);
		replace_text(&dir, path_dir(dir));
		if (is_outputs)
			manifest = record_read(dir, MANIFEST_FILE);
	}
	return manifest;
}

/* Only the run could tell which kernels NVIDIA's static libraries have brought into a file. */
static void take_recorded_sets(json_t *facts, const json_t *recorded_audit)
{
	const char *path;
	json_t *recorded;
	json_each (recorded_audit, path, recorded) {
		if (facts_count(recorded, FACT_LIBRARY_SETS) &&
		    facts_have_same_images(recorded, facts)) {
			facts_copy_device(facts, recorded);
			return;
		}
	}
}

/* If the path lies in a cell's folder, adds what the cell's manifest knows of its files. */
static void add_recorded(json_t *found, json_t *loads, const char *path)
{
	auto_json json_t *manifest = manifest_around(path);
	loads_select(loads, manifest_loads(manifest), found);
	devlink_resolve(found, manifest_audit(manifest));
	devlink_resolve(found, manifest_loads(manifest));
	const char *name;
	json_t *facts;
	json_object_foreach (found, name, facts)
		take_recorded_sets(facts, manifest_audit(manifest));
}

/* Only a run knows what its compiles asked for, and only of all its outputs together. */
static json_t *find_builds(const struct strvec *operands)
{
	json_t *manifests = json_object();
	strvec_each (path, operands) {
		auto_json json_t *manifest = manifest_around(path);
		if (cpu_record_json(manifest))
			json_object_set(manifests, json_get_text(manifest, "cell"), manifest);
	}
	return manifests;
}

static void print_builds(const json_t *builds)
{
	const char *cell;
	json_t *manifest;
	json_each (builds, cell, manifest) {
		auto_free char *text = cpu_record_text(manifest);
		if (!text)
			continue;
		console_result(BOLD "the build of %s" PLAIN, cell);
		print_row("cpu", text);
	}
}

static int read_files(json_t *audit, json_t *loads, const struct strvec *operands,
		      struct error *err)
{
	auto_json json_t *links = json_object();
	struct audit_options options = {.platform = platform_host(), .links = links};
	strvec_each (path, operands) {
		auto_json json_t *found = json_object();
		auto_free char *name = path_normalize(path);
		if (audit_path(found, name, path, &options, err) < 0) {
			/* Any other failure is about the path that the user gave. */
			if (err->kind != ERROR_MISSING_LIBRARY)
				err->status = EXIT_USAGE;
			return -1;
		}
		if (!json_object_size(found))
			console_line("%s holds no ELF file, static library or device code", path);
		add_recorded(found, loads, path);
		json_object_update(audit, found);
	}
	resolve_files(audit, links);
	devlink_resolve(audit, audit);
	return json_object_size(audit) ? 0 : fail_usage(err, "there is nothing to audit");
}

/* The facts of all together, with the libraries whose own needs are not counted in them. */
static json_t *describe_total(const json_t *audit, const json_t *loads)
{
	json_t *total = audit_total(audit, loads);
	auto_clear(strvec) struct strvec needs = STRVEC_INIT;
	facts_list(total, FACT_NEEDS, &needs);
	strvec_each (library, &needs)
		if (!json_object_get(loads, library) &&
		    !loads_is_the_systems(platform_host(), library) &&
		    !audit_includes(audit, library))
			facts_add_new(total, FACT_NOT_SEEN, library);
	return total;
}

/* Nothing can be said while a library that the files load is missing or cannot be read. */
static struct compat compat_of_total(const json_t *total, const json_t *loads)
{
	auto_free char *gap = loads_first_gap(loads);
	return gap ? (struct compat){0} : compat_of(total);
}

static void print_audit(const json_t *audit, const json_t *loads, const json_t *total,
			const json_t *builds, const struct judgement *judgement)
{
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	json_get_keys(audit, &paths);
	strvec_each (path, &paths) {
		const json_t *facts = json_object_get(audit, path);
		auto_clear(compat) struct compat compat = compat_of(facts);
		print_facts(path, facts, &compat);
	}
	auto_clear(compat) struct compat of_total = compat_of_total(total, loads);
	if (json_object_size(loads))
		print_facts("all together, with what they load from the box", total, &of_total);
	else if (paths.count > 1)
		print_facts("all together", total, &of_total);
	else
		print_list("not seen", total, FACT_NOT_SEEN);
	print_builds(builds);
	strvec_each (remark, &judgement->remarks)
		console_line(YELLOW "note:" PLAIN " %s", remark);
	strvec_each (fault, &judgement->faults)
		console_line(RED "fault:" PLAIN " %s", fault);
}

/* Adds to each file's facts, and to the total, where it runs. */
static void print_json(json_t *audit, json_t *loads, json_t *total, const json_t *builds,
		       const struct judgement *judgement)
{
	const char *path;
	json_t *facts;
	json_object_foreach (audit, path, facts) {
		auto_clear(compat) struct compat compat = compat_of(facts);
		facts_set_runs_on(facts, compat_to_json(&compat));
	}
	auto_clear(compat) struct compat of_total = compat_of_total(total, loads);
	facts_set_runs_on(total, compat_to_json(&of_total));
	auto_json json_t *json = json_pack(
		"{s:O, s:O, s:O, s:o, s:o}", "files", audit, "loads", loads, "total", total,
		"faults", json_texts(&judgement->faults), "notes", json_texts(&judgement->remarks));
	const char *cell;
	json_t *manifest;
	json_each (builds, cell, manifest)
		json_object_set(json_ensure(json, "cpu", json_object), cell,
				cpu_record_json(manifest));
	json_print(json);
}

static int run(const struct invocation *invocation, struct error *err)
{
	struct demands demands;
	auto_clear(strvec) struct strvec archs = STRVEC_INIT;
	auto_json json_t *audit = json_object();
	auto_json json_t *loads = json_object();
	if (read_demands(&demands, &archs, invocation, err) < 0 ||
	    read_files(audit, loads, &invocation->operands, err) < 0)
		return -1;

	auto_json json_t *total = describe_total(audit, loads);
	auto_clear(judgement) struct judgement judgement = {0};
	policy_judge(&judgement, audit, loads, &demands);
	if (archs.count && !compat_has_code(total))
		strvec_push(&judgement.faults, "there is no device code at all");

	auto_json json_t *builds = find_builds(&invocation->operands);
	if (given(invocation, OPTION_JSON))
		print_json(audit, loads, total, builds, &judgement);
	else
		print_audit(audit, loads, total, builds, &judgement);
	return judgement.faults.count ? EXIT_FAILED : EXIT_DONE;
}

const struct command command_audit = {
	.name = "audit",
	.operands = "FILE...",
	.summary = "Show what programs, libraries, wheels or folders need in order to run",
	.details =
		"Exits with 1 if a file misses what --glibc, --arch or --driver asks, is damaged,\n"
		"lacks its device link, a symbol version or its members, has an RPATH into the\n"
		"driver's stubs, or is a copy of a driver library.",
	.options = TAKES(GLIBC) | TAKES(ARCH) | TAKES(DISPATCH) | TAKES(DRIVER) | TAKES(JSON),
	.least = 1,
	.most = SIZE_MAX,
	.run = run,
};
