#include "record/diff.h"

#include <string.h>

#include "record/manifest.h"
#include "util/file.h"
#include "util/text.h"

static void add(json_t *differences, const char *section, const char *name, const char *before,
		const char *after)
{
	json_array_append_new(differences,
			      json_pack("{s:s, s:s, s:o, s:o}", "section", section, "name", name,
					"before", json_text(before), "after", json_text(after)));
}

/* Text as it is, and an output by its hash, size and mode. */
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

void diff_members(json_t *differences, const char *section, const json_t *before,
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

/* As little as tells an archive from the other. */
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

static void diff_set(json_t *differences, const char *label, const json_t *before,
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

/* The index of the unmatched key that is for the same layer and most alike, or -1. */
static int counterpart(const char *key, const struct strvec *others)
{
	size_t longest = strcspn(key, " ;");
	int best = -1;
	for (size_t i = 0; i < others->count; i++) {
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

void diff_pins(json_t *differences, const json_t *before, const json_t *after)
{
	auto_clear(strvec) struct strvec old_keys = STRVEC_INIT;
	auto_clear(strvec) struct strvec unmatched = STRVEC_INIT;
	json_get_keys(before, &old_keys);
	json_get_keys(after, &unmatched);
	for (size_t i = unmatched.count; i-- > 0;)
		if (json_object_get(before, unmatched.items[i]))
			strvec_remove(&unmatched, i);

	strvec_each (key, &old_keys) {
		auto_free char *label = xstrndup(key, strcspn(key, ";"));
		int index = json_object_get(after, key) ? -1 : counterpart(key, &unmatched);
		const char *new_key = index >= 0		    ? unmatched.items[index]
				      : json_object_get(after, key) ? key
								    : NULL;
		if (!same(key, new_key))
			add(differences, "asked for", label, key, new_key);
		if (new_key)
			diff_set(differences, label, json_object_get(before, key),
				 json_object_get(after, new_key));
		if (index >= 0)
			strvec_remove(&unmatched, index);
	}
	strvec_each (key, &unmatched) {
		auto_free char *label = xstrndup(key, strcspn(key, ";"));
		add(differences, "asked for", label, NULL, key);
		diff_set(differences, label, NULL, json_object_get(after, key));
	}
}

/* "[section] key" -> value. [env] is left to the variables, which show what it came to. */
static json_t *flat_recipe(const json_t *manifest)
{
	json_t *flat = json_object(), *members, *value;
	const char *section, *key;
	json_object_foreach (json_object_get(manifest, "recipe"), section, members) {
		json_object_foreach (members, key, value) {
			auto_free char *name = xasprintf("[%s] %s", section, key);
			json_object_set(flat, name, value);
		}
	}
	size_t index;
	json_array_foreach (json_object_get(manifest, "patches"), index, value) {
		auto_free char *name = xasprintf("patch %s", json_get_text(value, "name"));
		json_object_set(flat, name, json_object_get(value, "sha256"));
	}
	json_object_set(flat, "cell", json_object_get(manifest, "cell"));
	json_object_set(flat, "isolation", json_object_get(manifest, "isolation"));
	return flat;
}

static void diff_part(json_t *differences, const char *part, const json_t *before,
		      const json_t *after)
{
	diff_members(differences, part, json_object_get(before, part),
		     json_object_get(after, part));
}

static json_t *untracked_of(const json_t *manifest)
{
	const json_t *untracked = json_object_get(manifest, "untracked");
	json_t *members = json_object();
	if (json_is_true(untracked))
		json_set_text(members, "all files", "untracked");
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	json_get_texts(untracked, &names);
	strvec_each (name, &names)
		json_set_text(members, name, "untracked");
	return members;
}

void diff_manifests(json_t *differences, const json_t *before, const json_t *after,
		    const json_t *files_before, const json_t *files_after)
{
	auto_json json_t *old_recipe = flat_recipe(before);
	auto_json json_t *new_recipe = flat_recipe(after);
	diff_members(differences, "recipe", old_recipe, new_recipe);
	diff_pins(differences, json_object_get(before, "pins"), json_object_get(after, "pins"));
	/* A layer differs whenever its inputs do, which is news only if nothing above says why. */
	if (!json_array_size(differences))
		diff_part(differences, "layers", before, after);
	diff_part(differences, "variables", before, after);
	if (files_before && files_after)
		diff_members(differences, "source", files_before, files_after);
	else
		diff_part(differences, "source", before, after);
	auto_json json_t *old_untracked = untracked_of(before);
	auto_json json_t *new_untracked = untracked_of(after);
	/* Format 1 does not say. */
	if (!manifest_is_format_1(before) && !manifest_is_format_1(after))
		diff_members(differences, "untracked", old_untracked, new_untracked);
	diff_part(differences, "outputs", before, after);
}
