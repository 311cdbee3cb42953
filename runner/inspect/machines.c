#include "inspect/machines.h"

#include "config/profile.h"
#include "inspect/facts.h"
#include "inspect/format.h"
#include "util/file.h"
#include "util/text.h"

bool machines_has_host_code(const json_t *facts)
{
	enum binary_kind kind = facts_kind(facts);
	return kind == BINARY_PROGRAM || kind == BINARY_LIBRARY || kind == BINARY_OBJECT ||
	       kind == BINARY_STATIC_LIBRARY;
}

/* Adds the machine if any of the files is for it. */
static void add_machine(struct machines *machines, const struct platform *platform,
			const json_t *audit)
{
	auto_json json_t *files = json_object();
	bool has_own = false;
	const char *path;
	json_t *facts;
	json_each (audit, path, facts) {
		bool is_own = machines_has_host_code(facts) && facts_platform(facts) == platform;
		if (is_own || !machines_has_host_code(facts))
			json_object_set(files, path, facts);
		if (is_own)
			has_own = true;
	}
	if (has_own)
		*array_push(machines) = (struct machine){platform, json_incref(files)};
}

void machines_split(struct machines *machines, const json_t *audit)
{
	array_each (section, profile_file("platforms"))
		if (platform_find(section->name))
			add_machine(machines, platform_find(section->name), audit);
	if (!machines->count)
		*array_push(machines) =
			(struct machine){platform_host(), json_copy((json_t *)audit)};
}

void machines_clear(struct machines *machines)
{
	array_each (machine, machines)
		json_decref(machine->audit);
	cleanup_free(&machines->items);
	machines->count = 0;
}

/* NULL unless the archive is a wheel whose tag names one. */
static const struct platform *platform_in_tag(const char *archive)
{
	array_each (section, profile_file("platforms")) {
		auto_free char *ending = xasprintf("_%s.whl", section->name);
		if (text_ends_with(archive, ending))
			return platform_find(section->name);
	}
	return NULL;
}

static void list_strays_of(const struct machine *machine, json_t *first_of_archive,
			   struct strvec *messages)
{
	const char *path;
	json_t *facts;
	json_each (machine->audit, path, facts) {
		const char *archive = facts_text(facts, FACT_ARCHIVE);
		if (!*archive || !machines_has_host_code(facts))
			continue;
		if (!json_object_get(first_of_archive, archive))
			json_set_text(first_of_archive, archive, machine->platform->name);
		const struct platform *meant = platform_in_tag(archive);
		if (!meant)
			meant = platform_find(json_get_text(first_of_archive, archive));
		if (meant != machine->platform)
			strvec_pushf(messages, "%s is for %s, but %s is for %s", path,
				     format_processor_of(machine->platform), path_name(archive),
				     format_processor_of(meant));
	}
}

void machines_list_strays(const struct machines *machines, struct strvec *messages)
{
	auto_json json_t *first_of_archive = json_object();
	array_each (machine, machines)
		list_strays_of(machine, first_of_archive, messages);
}
