#include <string.h>

#include "cli/command.h"
#include "inspect/audit.h"
#include "inspect/compat.h"
#include "inspect/device_code.h"
#include "inspect/devlink.h"
#include "inspect/loads.h"
#include "inspect/machines.h"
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

/*
 * If the path lies in a cell's folder, adds what the cell's manifest knows of its files. `loads`
 * has those of each platform under its name.
 */
static void add_recorded(json_t *found, json_t *loads, const char *path)
{
	auto_json json_t *manifest = manifest_around(path);
	const struct platform *platform = manifest_platform(manifest);
	if (!platform)
		return;
	loads_select(json_ensure(loads, platform->name, json_object), manifest_loads(manifest),
		     found);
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

/* What the files of one platform come to. */
struct sum {
	const struct platform *platform;
	json_t *loads, *total;
};

struct findings {
	json_t *audit, *links, *builds;
	json_t *loads; /* As add_recorded() has them. */
	struct machines machines;
	struct {
		struct sum *items;
		size_t count;
	} sums;
	struct judgement judgement;
};

static void findings_clear(struct findings *findings)
{
	json_decref(findings->audit);
	json_decref(findings->links);
	json_decref(findings->builds);
	json_decref(findings->loads);
	machines_clear(&findings->machines);
	array_each (sum, &findings->sums)
		json_decref(sum->total);
	cleanup_free(&findings->sums.items);
	judgement_clear(&findings->judgement);
}

static int read_files(struct findings *findings, const struct strvec *operands, struct error *err)
{
	struct audit_options options = {.links = findings->links};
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
		add_recorded(found, findings->loads, path);
		json_object_update(findings->audit, found);
	}
	return json_object_size(findings->audit) ? 0 : fail_usage(err, "there is nothing to audit");
}

/* The facts of all together, with the libraries whose own needs are not counted in them. */
static json_t *describe_total(const struct machine *machine, const json_t *loads)
{
	const json_t *audit = machine->audit;
	json_t *total = audit_total(audit, loads);
	auto_clear(strvec) struct strvec needs = STRVEC_INIT;
	facts_list(total, FACT_NEEDS, &needs);
	strvec_each (library, &needs)
		if (!json_object_get(loads, library) &&
		    !loads_is_the_systems(machine->platform, library) &&
		    !audit_includes(audit, library))
			facts_add_new(total, FACT_NOT_SEEN, library);
	return total;
}

/* The default platform goes without saying only if no other is at hand. */
static void name_platform(const struct machine *machine, json_t *total)
{
	const char *path;
	json_t *facts;
	json_each (machine->audit, path, facts) {
		if (!machines_has_host_code(facts))
			continue;
		facts_set_text(facts, FACT_PLATFORM, machine->platform->name);
		facts_set_text(total, FACT_PLATFORM, machine->platform->name);
	}
}

static void judge_machine(struct findings *findings, const struct machine *machine,
			  struct demands demands)
{
	const struct platform *platform = machine->platform;
	resolve_files_on(platform, machine->audit, findings->links);
	devlink_resolve(machine->audit, machine->audit);
	json_t *loads = json_ensure(findings->loads, platform->name, json_object);
	json_t *total = describe_total(machine, loads);
	*array_push(&findings->sums) = (struct sum){platform, loads, total};
	bool is_mixed = findings->machines.count > 1;
	if (is_mixed || platform != platform_host())
		name_platform(machine, total);

	demands.platform = platform;
	policy_judge(&findings->judgement, machine->audit, loads, &demands);
	if (demands.archs->count && !compat_has_code(total))
		strvec_pushf(&findings->judgement.faults, "there is no device code at all%s%s",
			     is_mixed ? " for " : "", is_mixed ? platform->name : "");
}

static void judge(struct findings *findings, const struct demands *demands)
{
	machines_split(&findings->machines, findings->audit);
	array_each (machine, &findings->machines)
		judge_machine(findings, machine, *demands);
	struct judgement *judgement = &findings->judgement;
	bool is_check = demands->glibc || demands->driver || demands->archs->count;
	machines_list_strays(&findings->machines,
			     is_check ? &judgement->faults : &judgement->remarks);
}

/* Nothing can be said while a library that the files load is missing or cannot be read. */
static struct compat compat_of_total(const json_t *total, const json_t *loads)
{
	auto_free char *gap = loads_first_gap(loads);
	return gap ? (struct compat){0} : compat_of(total);
}

static void print_sum(const struct sum *sum, size_t files)
{
	auto_clear(compat) struct compat compat = compat_of_total(sum->total, sum->loads);
	if (json_object_size(sum->loads))
		print_facts("all together, with what they load from the box", sum->total, &compat);
	else if (files > 1)
		print_facts("all together", sum->total, &compat);
	else
		print_list("not seen", sum->total, FACT_NOT_SEEN);
}

static void print_audit(const struct findings *findings)
{
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	json_get_keys(findings->audit, &paths);
	strvec_each (path, &paths) {
		const json_t *facts = json_object_get(findings->audit, path);
		auto_clear(compat) struct compat compat = compat_of(facts);
		print_facts(path, facts, &compat);
	}
	array_each (sum, &findings->sums)
		print_sum(sum, paths.count);
	print_builds(findings->builds);
	strvec_each (remark, &findings->judgement.remarks)
		console_line(YELLOW "note:" PLAIN " %s", remark);
	strvec_each (fault, &findings->judgement.faults)
		console_line(RED "fault:" PLAIN " %s", fault);
}

static json_t *sum_to_json(const struct sum *sum)
{
	auto_clear(compat) struct compat compat = compat_of_total(sum->total, sum->loads);
	facts_set_runs_on(sum->total, compat_to_json(&compat));
	return json_pack("{s:O, s:O}", "loads", sum->loads, "total", sum->total);
}

/* Adds to each file's facts, and to the totals, where it runs. */
static void print_json(const struct findings *findings)
{
	const char *path;
	json_t *facts;
	json_object_foreach (findings->audit, path, facts) {
		auto_clear(compat) struct compat compat = compat_of(facts);
		facts_set_runs_on(facts, compat_to_json(&compat));
	}
	auto_json json_t *json = json_pack("{s:O}", "files", findings->audit);
	array_each (sum, &findings->sums) {
		auto_json json_t *members = sum_to_json(sum);
		if (sum == findings->sums.items)
			json_object_update(json, members);
		if (findings->sums.count > 1)
			json_object_set(json_ensure(json, "platforms", json_object),
					sum->platform->name, members);
	}
	json_object_set_new(json, "faults", json_texts(&findings->judgement.faults));
	json_object_set_new(json, "notes", json_texts(&findings->judgement.remarks));
	const char *cell;
	json_t *manifest;
	json_each (findings->builds, cell, manifest)
		json_object_set(json_ensure(json, "cpu", json_object), cell,
				cpu_record_json(manifest));
	json_print(json);
}

static int run(const struct invocation *invocation, struct error *err)
{
	struct demands demands;
	auto_clear(strvec) struct strvec archs = STRVEC_INIT;
	auto_clear(findings) struct findings findings = {
		.audit = json_object(), .links = json_object(), .loads = json_object()};
	if (read_demands(&demands, &archs, invocation, err) < 0 ||
	    read_files(&findings, &invocation->operands, err) < 0)
		return -1;
	judge(&findings, &demands);
	findings.builds = find_builds(&invocation->operands);
	if (given(invocation, OPTION_JSON))
		print_json(&findings);
	else
		print_audit(&findings);
	return findings.judgement.faults.count ? EXIT_FAILED : EXIT_DONE;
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
