#include <string.h>

#include "cli/command.h"
#include "cli/table.h"
#include "config/platform.h"
#include "recipe/compiler.h"
#include "util/console.h"
#include "util/json.h"

static json_t *archs_of(const struct toolkit *toolkit)
{
	auto_clear(strvec) struct strvec archs = STRVEC_INIT;
	toolkit_list(&archs, toolkit, "gpus", "archs");
	return json_texts(&archs);
}

static json_t *channels_of(const struct toolkit *toolkit)
{
	static const struct {
		const char *section, *shown;
	} known[] = {{"apt", "nvidia (deb)"}, {"redist", "nvidia"}, {"conda-forge", "conda-forge"}};
	json_t *channels = json_array();
	for (size_t i = 0; i < COUNT(known); i++)
		if (profile_section(toolkit->profile, known[i].section))
			json_array_append_new(channels, json_string(known[i].shown));
	return channels;
}

static json_t *releases_of(const struct toolkit *toolkit)
{
	json_t *releases = json_array();
	array_each (release, profile_section(toolkit->profile, "releases"))
		json_array_append_new(releases, json_string(release->key));
	return releases;
}

/* Appends a profile's [bad ...] sections, which name the compilers that are known to fail. */
static void add_known_bad(json_t *rules, const struct inifile *file)
{
	array_each (section, file) {
		if (!text_after(section->name, "bad "))
			continue;
		json_t *rule = json_object();
		array_each (entry, section)
			json_set_text(rule, entry->key, entry->value);
		json_array_append_new(rules, rule);
	}
}

static json_t *libraries_of(const struct toolkit *toolkit)
{
	json_t *libraries = json_array();
	array_each (library, profile_file("libraries"))
		if (toolkit_has_library(toolkit, library->name))
			json_array_append_new(libraries, json_string(library->name));
	return libraries;
}

static json_t *platforms_of(const struct toolkit *toolkit)
{
	json_t *platforms = json_array();
	array_each (section, profile_file("platforms")) {
		const char *since = profile_value(section, "cuda_since");
		if (platform_find(section->name) &&
		    (!since || version_compare(toolkit->minor.text, since) >= 0))
			json_array_append_new(platforms, json_string(section->name));
	}
	return platforms;
}

static json_t *describe(const struct toolkit *toolkit)
{
	json_t *known_bad = json_array();
	add_known_bad(known_bad, profile_file("compilers"));
	add_known_bad(known_bad, toolkit->profile);

	json_t *json = json_object();
	json_set_text(json, "version", toolkit->minor.text);
	json_object_set_new(json, "releases", releases_of(toolkit));
	json_object_set_new(json, "sources", channels_of(toolkit));
	json_object_set_new(json, "platforms", platforms_of(toolkit));
	json_set_text(json, "gcc", toolkit_value(toolkit, "compilers", "gcc"));
	json_set_text(json, "default_gcc", compiler_choose(NULL, toolkit).version.text);
	json_set_text(json, "clang", toolkit_value(toolkit, "compilers", "clang"));
	json_object_set_new(json, "known_bad", known_bad);
	json_object_set_new(json, "archs", archs_of(toolkit));
	json_set_text(json, "default_arch", toolkit_value(toolkit, "gpus", "default"));
	json_set_text(json, "ptx", toolkit_value(toolkit, "gpus", "ptx"));
	json_object_set_new(json, "driver", json_text(toolkit_value(toolkit, "gpus", "driver")));
	json_object_set_new(json, "libraries", libraries_of(toolkit));
	return json;
}

static void print_table(const json_t *toolkits)
{
	auto_clear(table) struct table table = {.columns = 6};
	table_row(&table, BOLD "CUDA", "gcc (default)", "clang", "archs (default)", "driver",
		  "from" PLAIN);
	for (size_t i = 0; i < json_array_size(toolkits); i++) {
		const json_t *toolkit = json_array_get(toolkits, i);
		auto_free char *gcc = xasprintf("%s (%s)", json_get_text(toolkit, "gcc"),
						json_get_text(toolkit, "default_gcc"));
		auto_free char *all = json_join(json_object_get(toolkit, "archs"));
		const char *last = strrchr(all, ' ') + 1;
		auto_free char *archs = xasprintf("%.*s..%.*s (%s)", (int)strspn(all, DIGITS), all,
						  (int)strspn(last, DIGITS), last,
						  json_get_text(toolkit, "default_arch"));
		auto_free char *sources = json_join(json_object_get(toolkit, "sources"));
		const char *driver = json_get_text(toolkit, "driver");
		table_row(&table, json_get_text(toolkit, "version"), gcc,
			  json_get_text(toolkit, "clang"), archs, *driver ? driver : "unknown",
			  sources);
	}
	table_print(&table, "", console_result);
}

static void print_details(const json_t *toolkit)
{
	static const char *const lists[] = {"releases", "platforms", "archs", "libraries"};
	for (size_t i = 0; i < COUNT(lists); i++) {
		auto_free char *list = json_join(json_object_get(toolkit, lists[i]));
		console_result("%s%-10s %s", i ? "" : "\n", lists[i], list);
	}
	const json_t *bad = json_object_get(toolkit, "known_bad");
	for (size_t i = 0; i < json_array_size(bad); i++)
		console_result("%-10s %s: %s", "fails with",
			       json_get_text(json_array_get(bad, i), "compiler"),
			       json_get_text(json_array_get(bad, i), "why"));
}

static int run(const struct invocation *invocation, struct error *err)
{
	auto_clear(strvec) struct strvec versions = STRVEC_INIT;
	strvec_extend(&versions, &invocation->operands);
	if (!versions.count)
		toolkit_minors(&versions);
	auto_json json_t *toolkits = json_array();
	strvec_each (version, &versions) {
		struct toolkit toolkit;
		if (toolkit_find(&toolkit, version, err) < 0)
			return -1;
		if (toolkit.assumed)
			return fail_usage(err,
					  "CUDA %s is newer than this cudabox's profiles; a recipe "
					  "may still name it",
					  version);
		json_array_append_new(toolkits, describe(&toolkit));
	}
	if (given(invocation, OPTION_JSON)) {
		json_print(toolkits);
		return EXIT_DONE;
	}
	print_table(toolkits);
	if (invocation->operands.count)
		print_details(json_array_get(toolkits, 0));
	return EXIT_DONE;
}

const struct command command_toolkits = {
	.name = "toolkits",
	.operands = "[VERSION]",
	.summary = "List the CUDA versions with their compilers, archs, drivers and sources",
	.details = "With a VERSION, also its releases, libraries and the compilers known to fail.",
	.options = TAKES(JSON),
	.most = 1,
	.run = run,
};
