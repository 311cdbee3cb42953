#include "channel/redist.h"

#include <stdlib.h>

#include "channel/channel.h"
#include "channel/listed.h"
#include "recipe/target.h"

static const char *build_for(const struct cell *cell, const char *name)
{
	if (listed_for_builder(cell, name))
		return cell->builder->nvidia_redist;
	return target_is_jetson(cell) ? platform_value(cell->platform, "jetson_redist")
				      : cell->platform->nvidia_redist;
}

int redist_pin(struct pins *pins, const json_t *manifest, const char *product,
	       const char *component, const struct cell *cell, struct error *err)
{
	const json_t *about = json_object_get(
		manifest, same(component, REDIST_TARGETS_NVCC) ? "cuda_nvcc" : component);
	const char *build = build_for(cell, component);
	const json_t *archive = json_object_get(about, build);
	if (json_object_get(about, "cuda_variant")) {
		auto_free char *variant =
			xasprintf("cuda%s", version_cut(cell->toolkit.minor.text, 1).text);
		archive = json_object_get(archive, variant);
	}
	if (!json_is_object(archive) && about && cell->platform != platform_default())
		return fail_lacking(err, "it has no %s for %s", component, build);
	if (!json_is_object(archive))
		return fail_lacking(err, "it has no %s", component);

	auto_free char *path =
		xasprintf("%s/redist/%s", product, json_get_text(archive, "relative_path"));
	const char *size = json_get_text(archive, "size");
	const struct pin_fields fields = {
		.channel = CHANNEL_NVIDIA,
		.path = path,
		.name = component,
		.version = json_get_text(about, "version"),
		.license = json_get_text(about, "license"),
		.sha256 = json_get_text(archive, "sha256"),
		.size = text_is_made_of(size, DIGITS) ? strtoll(size, NULL, 10) : 0,
	};
	return pins_add(pins, fields, err);
}
