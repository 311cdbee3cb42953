#include "record/sbom.h"

#include <string.h>

#include "channel/channel.h"
#include "record/bundle_record.h"
#include "record/manifest.h"
#include "record/sbom_uses.h"
#include "util/file.h"

static json_t *hashes(const char *sha256)
{
	return json_pack("[{s:s, s:s}]", "alg", "SHA-256", "content", sha256);
}

static json_t *component_of(const struct pin *pin)
{
	auto_clear(strvec) struct strvec identifiers = STRVEC_INIT;
	profile_list(&identifiers, profile("sources", "spdx"), "identifiers");
	auto_free char *purl = channel_of(pin)->purl(pin);
	return json_pack(
		"{s:s, s:s, s:s, s:s, s:s, s:o, s:[{s:{s:s}}], s:[{s:s, s:s}, {s:s, s:s}]}", "type",
		"library", "bom-ref", pin->sha256.hex, "name", pin->name, "version", pin->version,
		"purl", purl, "hashes", hashes(pin->sha256.hex), "licenses", "license",
		strvec_has(&identifiers, pin->license) ? "id" : "name",
		*pin->license ? pin->license : "NOASSERTION", "properties", "name",
		"cudabox:source", "value", pin->channel, "name", "cudabox:path", "value",
		pin->path);
}

static void list_archives(struct pins *archives, const json_t *manifest, const struct lock *pins)
{
	sbom_list_used_pins(archives, manifest);
	array_each (set, pins)
		array_each (pin, &(*set)->pins)
			pins_add_copy(archives, pin);
	pins_sort(archives);
}

/* The paths of the outputs that are files, in order. */
static void list_files(struct strvec *paths, const json_t *outputs)
{
	json_get_keys(outputs, paths);
	for (size_t i = paths->count; i-- > 0;)
		if (!digest_is_valid(
			    json_get_text(json_object_get(outputs, paths->items[i]), "sha256")))
			strvec_remove(paths, i);
}

/* The outputs and the bundle, by their paths. An output wins if it has the bundle's name. */
static json_t *products_of(const json_t *manifest)
{
	json_t *products = bundle_record_as_outputs(manifest);
	json_object_update(products, (json_t *)manifest_outputs(manifest));
	return products;
}

/* A version 8 UUID, taken from a document's hash. */
static char *serial_of(const json_t *document)
{
	auto_free char *text = json_format(document);
	struct sha256 id = digest_of(text, strlen(text));
	return xasprintf("urn:uuid:%.8s-%.4s-8%.3s-8%.3s-%.12s", id.hex, id.hex + 8, id.hex + 12,
			 id.hex + 15, id.hex + 18);
}

static const char *project_of(const json_t *manifest)
{
	return json_get_text(json_object_get(manifest_recipe(manifest), "project"), "name");
}

/* How the project differs from its source: each patch, whole and in the order applied. */
static json_t *pedigree_of(const json_t *patches)
{
	json_t *list = json_array();
	for (size_t i = 0; i < json_array_size(patches); i++)
		json_array_append_new(
			list,
			json_pack("{s:s, s:{s:{s:s, s:s, s:s}}}", "type", "unofficial", "diff",
				  "text", "contentType", "text/x-diff", "encoding", "base64",
				  "content", json_get_text(json_array_get(patches, i), "base64")));
	return json_pack("{s:o}", "patches", list);
}

/* A pedigree has no place for a patch's name or hash, so each is a component too. */
static void add_patches(json_t *components, json_t *references, const json_t *patches)
{
	for (size_t i = 0; i < json_array_size(patches); i++) {
		const json_t *patch = json_array_get(patches, i);
		auto_free char *reference = xasprintf("patch-%zu", i + 1);
		json_array_append_new(
			components,
			json_pack("{s:s, s:s, s:s, s:o, s:[{s:s, s:s}]}", "type", "file", "bom-ref",
				  reference, "name", json_get_text(patch, "name"), "hashes",
				  hashes(json_get_text(patch, "sha256")), "properties", "name",
				  "cudabox:source", "value", "patch"));
		json_array_append_new(references, json_string(reference));
	}
}

json_t *sbom_cyclonedx(const json_t *manifest, const struct lock *pins)
{
	auto_clear(pins) struct pins archives = PINS_INIT;
	list_archives(&archives, manifest, pins);
	json_t *components = json_array(), *references = json_array(), *files = json_array();
	array_each (pin, &archives) {
		json_array_append_new(components, component_of(pin));
		json_array_append_new(references, json_string(pin->sha256.hex));
	}
	const json_t *patches = json_object_get(manifest, "patches");
	add_patches(components, references, patches);
	sbom_add_used_recipes(components, references, manifest);
	auto_json json_t *outputs = products_of(manifest);
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	list_files(&paths, outputs);
	strvec_each (path, &paths)
		json_array_append_new(
			files,
			json_pack("{s:s, s:s, s:o}", "type", "file", "name", path, "hashes",
				  hashes(json_get_text(json_object_get(outputs, path), "sha256"))));

	auto_free char *serial = serial_of(manifest);
	json_t *project =
		json_pack("{s:s, s:s, s:s, s:o, s:[{s:s, s:s}, {s:s, s:s}]}", "type", "application",
			  "bom-ref", "project", "name", project_of(manifest), "components", files,
			  "properties", "name", "cudabox:cell", "value",
			  json_get_text(manifest, "cell"), "name", "cudabox:source-sha256", "value",
			  json_get_text(json_object_get(manifest, "source"), "sha256"));
	if (json_array_size(patches))
		json_object_set_new(project, "pedigree", pedigree_of(patches));
	return json_pack("{s:s, s:s, s:s, s:i, s:{s:[{s:s}], s:{s:[{s:s, s:s, s:s}]}, s:o}, s:o, "
			 "s:[{s:s, s:o}]}",
			 "bomFormat", "CycloneDX", "specVersion", "1.6", "serialNumber", serial,
			 "version", 1, "metadata", "lifecycles", "phase", "build", "tools",
			 "components", "type", "application", "name", "cudabox", "version", VERSION,
			 "component", project, "components", components, "dependencies", "ref",
			 "project", "dependsOn", references);
}

/* Wheels spell a name with "_" in some places and with "-" in others. */
static bool is_among(const struct strvec *packages, const char *name)
{
	auto_clear(strbuf) struct strbuf other = STRBUF_INIT;
	strbuf_adds(&other, name);
	strbuf_replace(&other, "-", "_");
	return strvec_has(packages, name) || strvec_has(packages, other.data);
}

json_t *sbom_for_bundle(const json_t *manifest, const struct lock *pins,
			const struct strvec *bundled)
{
	json_t *sbom = sbom_cyclonedx(manifest, pins), *component;
	size_t index;
	json_array_foreach (json_object_get(sbom, "components"), index, component)
		if (is_among(bundled, json_get_text(component, "name")))
			json_array_append_new(
				json_object_get(component, "properties"),
				json_pack("{s:s, s:s}", "name", "cudabox:bundled", "value", "yes"));
	json_object_del(json_object_get(sbom, "metadata"), "tools");
	json_object_del(sbom, "serialNumber");
	auto_free char *serial = serial_of(sbom);
	json_set_text(sbom, "serialNumber", serial);
	return sbom;
}

static json_t *resource(const char *name, const char *sha256)
{
	return json_pack("{s:s, s:{s:s}}", "name", name, "digest", "sha256", sha256);
}

json_t *sbom_slsa(const json_t *manifest, const struct lock *pins)
{
	auto_json json_t *outputs = products_of(manifest);
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	list_files(&paths, outputs);
	if (!paths.count)
		return NULL;
	json_t *subjects = json_array(), *dependencies = json_array();
	strvec_each (path, &paths)
		json_array_append_new(
			subjects,
			resource(path, json_get_text(json_object_get(outputs, path), "sha256")));

	auto_clear(pins) struct pins archives = PINS_INIT;
	list_archives(&archives, manifest, pins);
	json_array_append_new(
		dependencies,
		resource("source", json_get_text(json_object_get(manifest, "source"), "sha256")));
	const json_t *patches = json_object_get(manifest, "patches");
	for (size_t i = 0; i < json_array_size(patches); i++) {
		const json_t *patch = json_array_get(patches, i);
		json_t *dependency =
			resource(json_get_text(patch, "name"), json_get_text(patch, "sha256"));
		json_set_text(dependency, "mediaType", "text/x-diff");
		json_array_append_new(dependencies, dependency);
	}
	sbom_add_used_resources(dependencies, manifest);
	array_each (pin, &archives) {
		auto_free char *purl = channel_of(pin)->purl(pin);
		json_t *dependency = resource(path_name(pin->path), pin->sha256.hex);
		json_set_text(dependency, "uri", purl);
		json_array_append_new(dependencies, dependency);
	}
	json_t *definition = json_pack(
		"{s:s, s:{s:O}, s:{s:O, s:O, s:s}, s:o}", "buildType", "urn:cudabox:build:1",
		"externalParameters", "recipe", manifest_recipe(manifest), "internalParameters",
		"layers", manifest_layers(manifest), "variables", manifest_variables(manifest),
		"isolation", json_get_text(manifest, "isolation"), "resolvedDependencies",
		dependencies);
	return json_pack("{s:s, s:o, s:s, s:{s:o, s:{s:{s:s}}}}", "_type",
			 "https://in-toto.io/Statement/v1", "subject", subjects, "predicateType",
			 "https://slsa.dev/provenance/v1", "predicate", "buildDefinition",
			 definition, "runDetails", "builder", "id", "urn:cudabox:builder:local");
}
