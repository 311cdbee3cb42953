#include "record/diff.h"

#include <string.h>

#include "lock/key_text.h"
#include "record/bundle_record.h"
#include "record/cpu_record.h"
#include "record/manifest.h"
#include "util/file.h"
#include "util/text.h"

void differences_clear(struct differences *differences)
{
	array_each (difference, differences) {
		cleanup_free(&difference->name);
		cleanup_free(&difference->before);
		cleanup_free(&difference->after);
		cleanup_free(&difference->where);
	}
	cleanup_free(&differences->items);
	differences->count = 0;
}

json_t *differences_to_json(const struct differences *differences)
{
	json_t *list = json_array();
	array_each (difference, differences) {
		json_t *json = json_object();
		json_set_text(json, "section", difference->section);
		json_set_text(json, "name", difference->name);
		json_set_text(json, "before", difference->before);
		json_set_text(json, "after", difference->after);
		if (difference->where)
			json_set_text(json, "where", difference->where);
		json_array_append_new(list, json);
	}
	return list;
}

static void add(struct differences *differences, const char *section, const char *name,
		const char *before, const char *after)
{
	*array_push(differences) = (struct difference){
		.section = section,
		.name = xstrdup(name),
		.before = xstrdup(before),
		.after = xstrdup(after),
	};
}

/* Gives text as it is, an output by its hash, size and mode, and NULL for no value. */
static char *describe(const json_t *value)
{
	if (!value || json_is_string(value))
		return xstrdup(json_string_value(value));
	if (json_object_get(value, "link"))
		return xasprintf("link to %s", json_get_text(value, "link"));
	if (!json_object_get(value, "size"))
		return json_dumps(value, JSON_ENCODE_ANY | JSON_SORT_KEYS);
	return xasprintf("%.12s (%lld bytes%s)", json_get_text(value, "sha256"),
			 (long long)json_integer_value(json_object_get(value, "size")),
			 json_is_true(json_object_get(value, "executable")) ? ", executable" : "");
}

void diff_members(struct differences *differences, const char *section, const json_t *before,
		  const json_t *after)
{
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	json_get_keys(before, &names);
	json_get_keys(after, &names);
	strvec_each (name, &names) {
		const json_t *old = json_object_get(before, name),
			     *new = json_object_get(after, name);
		if (json_equal(old, new))
			continue;
		auto_free char *old_text = describe(old);
		auto_free char *new_text = describe(new);
		add(differences, section, name, old_text, new_text);
	}
}

static json_t *archives_by_name(const json_t *set)
{
	json_t *archives = json_object(), *archive;
	size_t index;
	json_array_foreach (json_object_get(set, "archives"), index, archive)
		json_object_set(archives, json_get_text(archive, "name"), archive);
	return archives;
}

/* The shortest description that tells `archive` from `other`. */
static char *describe_archive(const json_t *archive, const json_t *other)
{
	if (!archive)
		return NULL;
	const char *version = json_get_text(archive, "version"),
		   *path = json_get_text(archive, "path");
	if (!same(version, json_get_text(other, "version")))
		return xstrdup(version);
	if (!same(path, json_get_text(other, "path")))
		return xstrdup(path_name(path));
	return xasprintf("%s, sha256 %s", version, json_get_text(archive, "sha256"));
}

static void diff_set(struct differences *differences, const char *label, const json_t *before,
		     const json_t *after)
{
	auto_json json_t *old_archives = archives_by_name(before);
	auto_json json_t *new_archives = archives_by_name(after);
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	json_get_keys(old_archives, &names);
	json_get_keys(new_archives, &names);
	strvec_each (name, &names) {
		const json_t *old = json_object_get(old_archives, name),
			     *new = json_object_get(new_archives, name);
		if (same(json_get_text(old, "sha256"), json_get_text(new, "sha256")))
			continue;
		auto_free char *full_name = xasprintf("%s (%s)", name, label);
		auto_free char *old_text = describe_archive(old, new);
		auto_free char *new_text = describe_archive(new, old);
		add(differences, "packages", full_name, old_text, new_text);
	}
}

static bool are_for_same_slot(const char *key, const char *other)
{
	auto_clear(key_fields) struct key_fields first = key_text_read(key);
	auto_clear(key_fields) struct key_fields second = key_text_read(other);
	if (first.slot != second.slot)
		return false;
	return first.slot != SLOT_UNKNOWN || same(first.name, second.name);
}

/*
 * When a recipe asks for something else, its set of pins gets another key. To pair the old key with
 * the new, this finds the key among `others` that is for the same slot and shares the longest start
 * with it. Returns its index, or -1.
 */
static int counterpart(const char *key, const struct strvec *others)
{
	size_t longest = 0;
	int best = -1;
	for (size_t i = 0; i < others->count; i++) {
		if (!are_for_same_slot(key, others->items[i]))
			continue;
		size_t common = 0;
		while (key[common] && key[common] == others->items[i][common])
			common++;
		if (common > longest) {
			longest = common;
			best = (int)i;
		}
	}
	return best;
}

/* Either key may be NULL, for a set of pins that only one side has. */
static void diff_keyed_sets(struct differences *differences, const json_t *before,
			    const char *old_key, const json_t *after, const char *new_key)
{
	auto_clear(key_fields) struct key_fields asked = key_text_read(old_key ? old_key : new_key);
	auto_free char *label = key_text_label(&asked);
	if (!same(old_key, new_key))
		add(differences, "asked for", label, old_key, new_key);
	if (!new_key)
		return;
	const json_t *old_set = old_key ? json_object_get(before, old_key) : NULL;
	diff_set(differences, label, old_set, json_object_get(after, new_key));
}

void diff_pins(struct differences *differences, const json_t *before, const json_t *after)
{
	auto_clear(strvec) struct strvec old_keys = STRVEC_INIT;
	auto_clear(strvec) struct strvec unmatched = STRVEC_INIT;
	json_get_keys(before, &old_keys);
	json_get_keys(after, &unmatched);
	for (size_t i = unmatched.count; i-- > 0;)
		if (json_object_get(before, unmatched.items[i]))
			strvec_remove(&unmatched, i);

	strvec_each (key, &old_keys) {
		if (json_object_get(after, key)) {
			diff_keyed_sets(differences, before, key, after, key);
			continue;
		}
		int index = counterpart(key, &unmatched);
		const char *new_key = index >= 0 ? unmatched.items[index] : NULL;
		diff_keyed_sets(differences, before, key, after, new_key);
		if (new_key)
			strvec_remove(&unmatched, index);
	}
	strvec_each (key, &unmatched)
		diff_keyed_sets(differences, before, NULL, after, key);
}

/* "[section] key" -> value. [env] is left to the variables, which show what it came to. */
static json_t *flat_recipe(const json_t *manifest)
{
	json_t *flat = json_object(), *members, *value;
	const char *section, *key;
	json_each (manifest_recipe(manifest), section, members) {
		json_object_foreach (members, key, value) {
			auto_free char *name = xasprintf("[%s] %s", section, key);
			json_object_set(flat, name, value);
		}
	}
	size_t index;
	json_array_foreach (manifest_patches(manifest), index, value) {
		auto_free char *name = xasprintf("patch %s", json_get_text(value, "name"));
		json_object_set(flat, name, json_object_get(value, "sha256"));
	}
	json_object_set(flat, "cell", json_object_get(manifest, "cell"));
	json_object_set(flat, "platform", json_object_get(manifest, "platform"));
	json_object_set(flat, "isolation", json_object_get(manifest, "isolation"));
	return flat;
}

static json_t *untracked_of(const json_t *manifest)
{
	const json_t *untracked = manifest_untracked(manifest);
	json_t *members = json_object();
	if (json_is_true(untracked))
		json_set_text(members, "all files", "untracked");
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	json_get_texts(untracked, &names);
	strvec_each (name, &names)
		json_set_text(members, name, "untracked");
	return members;
}

static json_t *gpu_answers_of(const json_t *manifest)
{
	json_t *members = json_object();
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	json_get_texts(manifest_gpu_answers(manifest), &names);
	strvec_each (name, &names)
		json_set_text(members, name, "answered");
	return members;
}

void differences_name_use(struct differences *differences, size_t first, const char *use)
{
	for (size_t i = first; i < differences->count; i++) {
		char **name = &differences->items[i].name;
		replace_text(name, xasprintf("[use %s] %s", use, *name));
	}
}

/* Name -> a text that changes with the use. What changes in a folder shows in its pin. */
static json_t *uses_of(const json_t *manifest)
{
	json_t *members = json_object(), *use;
	const char *name;
	json_each (manifest_uses(manifest), name, use) {
		auto_free char *build =
			xasprintf("key %.12s, outputs %.12s", json_get_text(use, "key"),
				  json_get_text(use, "sha256"));
		json_set_text(members, name,
			      json_object_get(use, "folder") ? json_get_text(use, "folder")
							     : build);
	}
	return members;
}

static void diff_uses(struct differences *differences, const json_t *before, const json_t *after)
{
	auto_json json_t *old_uses = uses_of(before);
	auto_json json_t *new_uses = uses_of(after);
	diff_members(differences, "uses", old_uses, new_uses);
}

/* What differs between the builds of each recipe that both have used. */
static void diff_used(struct differences *differences, const json_t *before, const json_t *after)
{
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	json_get_keys(manifest_used(before), &names);
	strvec_each (name, &names) {
		const json_t *old = json_object_get(manifest_used(before), name),
			     *new = json_object_get(manifest_used(after), name);
		size_t first = differences->count;
		if (new)
			diff_manifests(differences, json_object_get(old, "manifest"),
				       json_object_get(new, "manifest"), NULL, NULL);
		differences_name_use(differences, first, name);
	}
}

void diff_manifests(struct differences *differences, const json_t *before, const json_t *after,
		    const json_t *files_before, const json_t *files_after)
{
	auto_json json_t *old_recipe = flat_recipe(before);
	auto_json json_t *new_recipe = flat_recipe(after);
	diff_members(differences, "recipe", old_recipe, new_recipe);
	diff_pins(differences, manifest_pins(before), manifest_pins(after));
	/* A layer differs whenever its inputs do, which is news only if nothing above says why. */
	if (!differences->count)
		diff_members(differences, "layers", manifest_layers(before),
			     manifest_layers(after));
	diff_uses(differences, before, after);
	diff_members(differences, "variables", manifest_variables(before),
		     manifest_variables(after));
	if (files_before && files_after)
		diff_members(differences, "source", files_before, files_after);
	else
		diff_members(differences, "source", manifest_source_digest(before),
			     manifest_source_digest(after));
	auto_json json_t *old_untracked = untracked_of(before);
	auto_json json_t *new_untracked = untracked_of(after);
	/* Format 1 does not record which files were untracked. */
	if (!manifest_is_format_1(before) && !manifest_is_format_1(after))
		diff_members(differences, "untracked", old_untracked, new_untracked);
	auto_json json_t *old_answers = gpu_answers_of(before);
	auto_json json_t *new_answers = gpu_answers_of(after);
	diff_members(differences, "GPU answers", old_answers, new_answers);
	if (cpu_record_json(before) && cpu_record_json(after))
		diff_members(differences, "cpu", cpu_record_json(before), cpu_record_json(after));
	diff_members(differences, "outputs", manifest_outputs(before), manifest_outputs(after));
	auto_json json_t *old_bundle = bundle_record_as_outputs(before);
	auto_json json_t *new_bundle = bundle_record_as_outputs(after);
	diff_members(differences, "bundle", old_bundle, new_bundle);
	diff_used(differences, before, after);
}
