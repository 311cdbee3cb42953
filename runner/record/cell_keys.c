#include "record/cell_keys.h"

#include "box/box.h"
#include "record/manifest.h"
#include "util/embedded.h"

/* The members of a manifest that say what went in: from the recipe and its lock, and otherwise. */
static const char *const recipe_inputs[] = {"recipe", "patches", "pins", "uses"};
static const char *const other_inputs[] = {"format", "cell",	  "isolation", "hermetic", "wheel",
					   "layers", "variables", "source",    "untracked"};

/* The name under which a manifest's "pins" has the layer's set, or NULL. */
static const char *pins_name(const json_t *manifest, enum layer layer)
{
	return lock_json_key_of(manifest_pins(manifest), layer);
}

/* Replaces one member of a part of `to` by that of `from`. Either name may be NULL. */
static void replace_member(json_t *to, const json_t *from, const char *part, const char *old_name,
			   const char *new_name)
{
	json_t *copy = json_copy(json_object_get(to, part));
	json_t *member = new_name ? json_object_get(json_object_get(from, part), new_name) : NULL;
	if (old_name)
		json_object_del(copy, old_name);
	if (member)
		json_object_set(copy, new_name, member);
	json_object_set_new(to, part, copy);
}

json_t *key_with_test_of(const json_t *manifest, const json_t *other)
{
	/* json_copy() only reads. Its copy is shallow, so replace_member() copies each part. */
	json_t *result = json_copy((json_t *)manifest);
	replace_member(result, other, "recipe", "test", "test");
	array_each (row, &all_layers)
		if (row->is_for_tests_only)
			replace_member(result, other, "pins", pins_name(manifest, row->layer),
				       pins_name(other, row->layer));
	/*
	 * The ids of the test's layers are replaced only if their pins were. Say that a cell was
	 * built on one host and is tested on another, whose id for the same test wheels differs:
	 * the result keeps the recorded id, so the test does not seem to have changed.
	 */
	if (json_equal(manifest_pins(result), manifest_pins(manifest)))
		return result;
	array_each (row, &all_layers)
		if (row->is_for_tests_only)
			replace_member(result, other, "layers", row->name, row->name);
	return result;
}

/* Of cudabox's version, and of the scripts and profiles that are built into it. */
static struct sha256 own_digest(void)
{
	static struct sha256 known;
	if (*known.hex)
		return known;
	struct digest digest = DIGEST_INIT;
	digest_add_field(&digest, VERSION);
	for (const struct embedded *file = embedded_files; file->path; file++)
		digest_add_field(&digest, file->text);
	known = digest_finish(&digest);
	return known;
}

static void add_member(struct digest *digest, const json_t *manifest, const char *name)
{
	const json_t *member = json_object_get(manifest, name);
	auto_free char *text = member ? json_format(member) : xstrdup("");
	digest_add_field(digest, text);
}

static void add_recipe_inputs(struct digest *digest, const json_t *manifest)
{
	digest_add_field(digest, own_digest().hex);
	for (size_t i = 0; i < COUNT(recipe_inputs); i++)
		add_member(digest, manifest, recipe_inputs[i]);
}

static void add_all_inputs(struct digest *digest, const json_t *manifest)
{
	add_recipe_inputs(digest, manifest);
	for (size_t i = 0; i < COUNT(other_inputs); i++)
		add_member(digest, manifest, other_inputs[i]);
	if (manifest_platform(manifest) != platform_default())
		add_member(digest, manifest, "platform");
}

struct sha256 key_of_build(const json_t *manifest)
{
	auto_json json_t *without_test = key_with_test_of(manifest, NULL);
	struct digest digest = DIGEST_INIT;
	add_all_inputs(&digest, without_test);
	return digest_finish(&digest);
}

struct sha256 key_of_test(const json_t *manifest)
{
	struct digest digest = DIGEST_INIT;
	add_all_inputs(&digest, manifest);
	add_member(&digest, manifest, "outputs");
	return digest_finish(&digest);
}

static struct sha256 key_of_recipe(const json_t *manifest)
{
	auto_json json_t *without_test = key_with_test_of(manifest, NULL);
	struct digest digest = DIGEST_INIT;
	add_recipe_inputs(&digest, without_test);
	return digest_finish(&digest);
}

bool key_has_same_recipe(const json_t *manifest, const json_t *other)
{
	return same(key_of_recipe(manifest).hex, key_of_recipe(other).hex);
}
