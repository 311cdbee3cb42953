#include "record/sbom_uses.h"

#include "lock/lock.h"
#include "record/manifest.h"

static const json_t *manifest_of_use(const json_t *manifest, const char *name)
{
	return json_object_get(json_object_get(manifest_used(manifest), name), "manifest");
}

void sbom_list_used_pins(struct pins *pins, const json_t *manifest)
{
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	json_get_keys(manifest_used(manifest), &names);
	strvec_each (name, &names) {
		/* manifest_read() has refused a manifest in which they cannot be read. */
		struct error ignored = ERROR_INIT;
		auto_clear(lock) struct lock sets = LOCK_INIT;
		lock_from_json(&sets, manifest_pins(manifest_of_use(manifest, name)), &ignored);
		array_each (set, &sets)
			array_each (pin, &(*set)->pins)
				pins_add_copy(pins, pin);
	}
}

static json_t *property(const char *name, const char *value)
{
	return json_pack("{s:s, s:s}", "name", name, "value", value);
}

static json_t *component_of(const json_t *manifest, const char *name, const char *reference)
{
	const json_t *use = json_object_get(manifest_uses(manifest), name);
	const json_t *built = manifest_of_use(manifest, name);
	const char *source = json_get_text(manifest_source_digest(built), "sha256");
	return json_pack("{s:s, s:s, s:s, s:[{s:s, s:s}], s:[o, o, o, o]}", "type", "library",
			 "bom-ref", reference, "name", name, "hashes", "alg", "SHA-256", "content",
			 json_get_text(use, "sha256"), "properties",
			 property("cudabox:source", "use"),
			 property("cudabox:cell", json_get_text(built, "cell")),
			 property("cudabox:key", json_get_text(use, "key")),
			 property("cudabox:source-sha256", source));
}

void sbom_add_used_recipes(json_t *components, json_t *references, const json_t *manifest)
{
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	json_get_keys(manifest_used(manifest), &names);
	strvec_each (name, &names) {
		auto_free char *reference = xasprintf("use-%s", name);
		json_array_append_new(components, component_of(manifest, name, reference));
		json_array_append_new(references, json_string(reference));
	}
}

void sbom_add_used_resources(json_t *resources, const json_t *manifest)
{
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	json_get_keys(manifest_used(manifest), &names);
	strvec_each (name, &names) {
		const json_t *use = json_object_get(manifest_uses(manifest), name);
		json_array_append_new(resources, json_pack("{s:s, s:{s:s}}", "name", name, "digest",
							   "sha256", json_get_text(use, "sha256")));
	}
}
