#include "record/cpu_record.h"

#include "inspect/facts.h"
#include "record/manifest.h"

void cpu_record_clear(struct cpu_record *record)
{
	cpu_need_clear(&record->need);
	cleanup_free(&record->file);
	cleanup_free(&record->use);
}

void cpu_record_write(const struct cpu_record *record, json_t *manifest)
{
	json_t *json = json_object();
	json_set_text(json, "level", record->need.level->name);
	if (record->need.extras.count)
		json_object_set_new(json, "extras", json_texts(&record->need.extras));
	if (record->file)
		json_set_text(json, "file", record->file);
	if (record->use)
		json_set_text(json, "use", record->use);
	json_object_set_new(manifest, "cpu", json);
}

json_t *cpu_record_json(const json_t *manifest)
{
	return json_object_get(manifest, "cpu");
}

bool cpu_record_read(struct cpu_record *record, const json_t *manifest)
{
	const json_t *json = cpu_record_json(manifest);
	const struct platform *platform = manifest_platform(manifest);
	const char *chosen =
		json_get_text(json_object_get(manifest_recipe(manifest), "host"), "cpu");
	if (!platform)
		return false;
	record->need.level = cpu_level(platform, json_get_text(json, "level"));
	record->of_recipe = cpu_level(platform, *chosen ? chosen : NULL);
	json_get_texts(json_object_get(json, "extras"), &record->need.extras);
	record->file = xstrdup(json_string_value(json_object_get(json, "file")));
	record->use = xstrdup(json_string_value(json_object_get(json, "use")));
	return record->need.level && record->of_recipe;
}

static bool has_kind(const json_t *audit, enum binary_kind kind)
{
	const char *path;
	json_t *facts;
	json_each (audit, path, facts)
		if (facts_kind(facts) == kind)
			return true;
	return false;
}

char *cpu_record_asker(const struct cpu_record *record)
{
	const char *file = record->file ? record->file : "a generated file";
	return record->use ? xasprintf("%s of [use %s]", file, record->use) : xstrdup(file);
}

char *cpu_record_text(const json_t *manifest)
{
	auto_clear(cpu_record) struct cpu_record record = {0};
	if (!cpu_record_read(&record, manifest))
		return NULL;
	const json_t *audit = manifest_audit(manifest);
	const struct cpu_level *level = record.need.level;
	bool is_baseline = !cpu_need_exceeds(&record.need, cpu_level(level->platform, NULL));
	bool has_product = has_kind(audit, BINARY_PROGRAM) || has_kind(audit, BINARY_LIBRARY) ||
			   has_kind(audit, BINARY_STATIC_LIBRARY);
	/* Loose objects run nowhere as they are, so only what they rule out is worth a line. */
	if (!has_product && (is_baseline || !has_kind(audit, BINARY_OBJECT)))
		return NULL;
	if (is_baseline)
		return xasprintf("any %s processor: no compile asked for more than %s", level->name,
				 level->known_for);
	auto_free char *need = cpu_need_text(&record.need);
	if (!cpu_need_exceeds(&record.need, record.of_recipe))
		return xasprintf("processors of %s", need);
	auto_free char *asker = cpu_record_asker(&record);
	auto_free char *text = xasprintf(
		"processors of %s, for %s; others only if that code is picked at run time", need,
		asker);
	return text_printable(text, strlen(text));
}
