#include "record/manifest.h"

#include <string.h>

#include "box/stand_ins.h"
#include "box/variables.h"
#include "recipe/keys.h"
#include "recipe/tokens.h"
#include "util/credential.h"
#include "util/file.h"

static json_t *describe_use(const struct use *use)
{
	if (use->kind == USE_FOLDER)
		return json_pack("{s:o, s:o}", "path", json_text(use->shown), "folder",
				 json_text(use->location));
	return json_pack("{s:s, s:s, s:b}", "key", use->key.hex, "sha256", use->outputs.hex,
			 "hermetic", use->is_hermetic);
}

static void add_uses(json_t *manifest, const struct cell *cell)
{
	if (cell->old_abi)
		json_object_set_new(manifest, "old_abi", json_true());
	array_each (use, &cell->uses) {
		json_put(json_ensure(manifest, "uses", json_object), use->name, describe_use(use));
		if (use->record)
			json_object_set(json_ensure(manifest, "used", json_object), use->name,
					use->record);
	}
}

json_t *manifest_start(const struct box *box)
{
	json_t *layers = json_object(), *variables = json_object();
	array_each (row, &all_layers)
		if (box_has(box, row->layer))
			json_set_text(layers, row->name, box->ids[row->layer].hex);

	/* The number of jobs varies by run, so the variables that hold it say "$JOBS". */
	auto_clear(strvec) struct strvec env = STRVEC_INIT;
	const struct box building = box_for_building(box);
	variables_of(&building, "$JOBS", &env, NULL);
	strvec_each (variable, &env) {
		auto_free char *name = xstrndup(variable, strcspn(variable, "="));
		json_set_text(variables, name, variable + strlen(name) + 1);
	}

	json_t *manifest = json_document("manifest", MANIFEST_FORMAT);
	json_set_text(manifest, "cell", box->cell->name);
	if (box->cell->platform != platform_default())
		json_set_text(manifest, "platform", box->cell->platform->name);
	if (box->cell->platform != platform_default() || cell_is_cross(box->cell))
		json_set_text(manifest, "built_on", box->cell->builder->name);
	json_set_text(manifest, "isolation", box->isolation->name);
	json_object_set_new(manifest, "hermetic", json_boolean(cell_is_hermetic(box->cell)));
	json_object_set_new(manifest, "patches",
			    box->cell->patches ? json_incref(box->cell->patches) : json_array());
	if (box->cell->wheel.dir)
		json_object_set_new(
			manifest, "wheel",
			json_pack("{s:o, s:o}", "requires", json_texts(&box->cell->wheel.requires),
				  "dependencies", json_texts(&box->cell->wheel.dependencies)));
	json_object_set_new(manifest, "recipe", cell_to_json(box->cell));
	json_object_set_new(manifest, "pins", cell_pins_to_json(&box->pins));
	json_object_set_new(manifest, "layers", layers);
	json_object_set_new(manifest, "variables", variables);
	add_uses(manifest, box->cell);
	return manifest;
}

json_t *manifest_describe_used(const struct cell *user, const struct use *use, json_t *manifest)
{
	json_t *record =
		json_pack("{s:o, s:O}", "recipe", json_text(use->shown), "manifest", manifest);
	if (!use->cell->source)
		return record;
	auto_free char *source = path_absolute(use->cell->source);
	auto_free char *beside_recipe = path_dir(user->recipe);
	auto_free char *base = path_absolute(user->source ? user->source : beside_recipe);
	/* What the recipe names by a relative path moves with it, and what it does not stays. */
	if (!strchr("/~", *use->shown))
		replace_text(&source, path_relative(source, base));
	json_set_text(record, "source", *source ? source : ".");
	return record;
}

static int read_use(struct use *use, const json_t *about, json_t *record, struct error *err)
{
	if (json_object_get(about, "folder")) {
		use->kind = USE_FOLDER;
		replace_text(&use->shown, xstrdup(json_get_text(about, "path")));
		replace_text(&use->location, path_normalize(json_get_text(about, "folder")));
		return *use->location == '/' ? use_check_spelling(use->location, err)
					     : fail_usage(err, "its folder is no absolute path");
	}
	const char *key = json_get_text(about, "key"), *outputs = json_get_text(about, "sha256");
	if (!digest_is_valid(key) || !digest_is_valid(outputs))
		return fail_usage(err, "it has no valid key or sha256");
	use->kind = USE_RECIPE;
	cleanup_free(&use->location); /* It would start from the manifest's folder. */
	memcpy(use->key.hex, key, sizeof(use->key.hex));
	memcpy(use->outputs.hex, outputs, sizeof(use->outputs.hex));
	use->is_hermetic = json_is_true(json_object_get(about, "hermetic"));
	use->record = json_incref(record);
	return 0;
}

int manifest_read_uses(const json_t *manifest, struct cell *cell, struct error *err)
{
	const json_t *uses = manifest_uses(manifest);
	array_each (use, &cell->uses)
		if (!json_object_get(uses, use->name))
			return fail_usage(err, "it does not say what [use %s] was", use->name);
	const char *name;
	json_t *about;
	json_each (uses, name, about) {
		if (!use_name_is_valid(name) || json_object_size(uses) > USES_MAX)
			return fail_usage(err, "its \"uses\" are not valid");
		json_t *record = json_object_get(manifest_used(manifest), name);
		if (read_use(uses_get(&cell->uses, name), about, record, err) < 0)
			return fail_wrap(err, "[use %s]", name);
	}
	uses_sort(&cell->uses);
	cell->old_abi = json_is_true(json_object_get(manifest, "old_abi"));
	return 0;
}

json_t *manifest_describe_source(const json_t *files)
{
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	json_get_keys(files, &paths);
	struct digest digest = DIGEST_INIT;
	json_t *source = json_pack("{s:I}", "entries", (json_int_t)paths.count);
	strvec_each (path, &paths) {
		const char *about = json_get_text(files, path);
		digest_add_field(&digest, path);
		digest_add_field(&digest, about);
		if (same(about + strspn(about, DIGITS "abcdef"), SOURCE_RECIPE_MARK))
			json_set_text(source, "recipe", path);
	}
	json_set_text(source, "sha256", digest_finish(&digest).hex);
	return source;
}

void manifest_set_source(json_t *manifest, json_t *digest, json_t *untracked)
{
	json_object_set(manifest, "source", digest);
	if (untracked)
		json_object_set(manifest, "untracked", untracked);
}

void manifest_set_outputs(json_t *manifest, json_t *outputs)
{
	json_object_set(manifest, "outputs", outputs);
}

void manifest_set_gpu_answers(json_t *manifest, const char *work)
{
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	stand_ins_list_asked(work, &names);
	if (names.count)
		json_object_set_new(manifest, "gpu_answers", json_texts(&names));
}

const json_t *manifest_recipe(const json_t *manifest)
{
	return json_object_get(manifest, "recipe");
}

const json_t *manifest_patches(const json_t *manifest)
{
	return json_object_get(manifest, "patches");
}

const json_t *manifest_pins(const json_t *manifest)
{
	return json_object_get(manifest, "pins");
}

const json_t *manifest_layers(const json_t *manifest)
{
	return json_object_get(manifest, "layers");
}

const json_t *manifest_variables(const json_t *manifest)
{
	return json_object_get(manifest, "variables");
}

const json_t *manifest_uses(const json_t *manifest)
{
	return json_object_get(manifest, "uses");
}

const json_t *manifest_used(const json_t *manifest)
{
	return json_object_get(manifest, "used");
}

const json_t *manifest_source_digest(const json_t *manifest)
{
	return json_object_get(manifest, "source");
}

const json_t *manifest_untracked(const json_t *manifest)
{
	return json_object_get(manifest, "untracked");
}

const json_t *manifest_outputs(const json_t *manifest)
{
	return json_object_get(manifest, "outputs");
}

const json_t *manifest_gpu_answers(const json_t *manifest)
{
	return json_object_get(manifest, "gpu_answers");
}

const json_t *manifest_audit(const json_t *manifest)
{
	return json_object_get(manifest, "audit");
}

const json_t *manifest_loads(const json_t *manifest)
{
	return json_object_get(manifest, "loads");
}

const struct platform *manifest_platform(const json_t *manifest)
{
	if (!json_object_get(manifest, "platform"))
		return platform_default();
	return platform_find(json_get_text(manifest, "platform"));
}

const struct platform *manifest_builder(const json_t *manifest)
{
	const struct platform *builder = platform_find(json_get_text(manifest, "built_on"));
	return builder ? builder : manifest_platform(manifest);
}

bool manifest_is_format_1(const json_t *manifest)
{
	return json_integer_value(json_object_get(manifest, "format")) == 1;
}

char *manifest_path(const char *given)
{
	return path_is_dir(given) ? path_join(given, MANIFEST_FILE) : xstrdup(given);
}

static void list_texts(json_t *value, struct strvec *texts)
{
	const char *key;
	size_t index;
	json_t *part;
	json_object_foreach (value, key, part)
		list_texts(part, texts);
	json_array_foreach (value, index, part)
		list_texts(part, texts);
	if (json_is_string(value))
		strvec_push(texts, json_string_value(value));
}

static void set_without_credentials(json_t *string, const char *text)
{
	auto_free char *removed = credentials_removed_from_script(text);
	json_string_set(string, removed);
}

/* A manifest of format 1 has credentials in its scripts and variables. They must not spread. */
static void remove_credentials(json_t *manifest)
{
	json_t *recipe = json_object_get(manifest, "recipe"), *section, *value;
	auto_clear(strvec) struct strvec texts = STRVEC_INIT;
	auto_clear(strvec) struct strvec tokens = STRVEC_INIT;
	list_texts(recipe, &texts);
	tokens_list(&texts, &tokens);

	const char *name, *key;
	json_object_foreach (recipe, name, section) {
		json_object_foreach (section, key, value) {
			auto_free char *text = tokens_removed(json_get_text(section, key), &tokens);
			set_without_credentials(value, text);
		}
	}
	size_t index;
	json_array_foreach (json_object_get(recipe, "env"), index, value) {
		if (!json_is_string(value))
			continue;
		auto_free char *variable =
			tokens_removed_from_variable(json_string_value(value), &tokens);
		auto_free char *url = credentials_variable_as_url(variable);
		set_without_credentials(value, url);
	}
	json_t *variables = json_object_get(manifest, "variables");
	json_object_foreach (variables, name, value) {
		auto_free char *variable =
			xasprintf("%s=%s", name,
				  strvec_has(&tokens, name) ? "" : json_get_text(variables, name));
		auto_free char *url = credentials_variable_as_url(variable);
		set_without_credentials(value, url + strlen(name) + 1);
	}
}

static int check_platform(const json_t *manifest, const char *path, struct error *err)
{
	if (manifest_platform(manifest))
		return 0;
	const char *name = json_get_text(manifest, "platform");
	if (!*name)
		return fail_usage(err, "%s is damaged: its \"platform\" is not a name", path);
	return fail_usage(err,
			  "%s is for the platform '%s', which this cudabox does not know; "
			  "upgrade cudabox",
			  path, name);
}

static int check_used(const json_t *manifest, struct error *err)
{
	const char *name;
	json_t *use;
	json_each (manifest_uses(manifest), name, use) {
		const json_t *record = json_object_get(manifest_used(manifest), name);
		const json_t *built = json_object_get(record, "manifest");
		auto_clear(lock) struct lock pins = LOCK_INIT;
		if (!record)
			continue;
		if (!manifest_platform(built))
			return fail_usage(err, "[use %s] is for an unknown platform", name);
		if (lock_from_json(&pins, manifest_pins(built), err) < 0)
			return fail_wrap(err, "[use %s]", name);
	}
	return 0;
}

json_t *manifest_read(const char *path, struct error *err)
{
	auto_json json_t *manifest = json_read(path, err);
	if (!manifest) {
		err->status = EXIT_USAGE;
		return NULL;
	}
	if (json_check_document(manifest, path, "manifest", MANIFEST_FORMAT, err) < 0 ||
	    check_platform(manifest, path, err) < 0)
		return NULL;
	static const char *const parts[] = {"recipe",	 "pins",   "layers",
					    "variables", "source", "outputs"};
	for (size_t i = 0; i < COUNT(parts); i++) {
		if (!json_is_object(json_object_get(manifest, parts[i]))) {
			fail_usage(err, "%s is damaged: it has no \"%s\"", path, parts[i]);
			return NULL;
		}
	}
	if (check_used(manifest, err) < 0) {
		fail_wrap(err, "%s is damaged", path);
		return NULL;
	}
	if (manifest_is_format_1(manifest))
		remove_credentials(manifest);
	return json_incref(manifest);
}

json_t *manifest_read_in(const char *folder, struct error *err)
{
	auto_free char *path = path_join(folder, MANIFEST_FILE);
	return manifest_read(path, err);
}

json_t *manifest_source_files(const char *path, const json_t *manifest)
{
	auto_free char *dir = path_dir(path);
	auto_json json_t *files = record_read(dir, SOURCE_FILE);
	auto_json json_t *source = files ? manifest_describe_source(files) : NULL;
	return json_equal(source, manifest_source_digest(manifest)) ? json_incref(files) : NULL;
}
