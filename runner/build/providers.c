#include "build/providers.h"

#include "util/text.h"

void providers_clear(struct providers *providers)
{
	array_each (provider, providers) {
		cleanup_free(&provider->name);
		cleanup_free(&provider->folder);
	}
	cleanup_free(&providers->items);
}

void providers_list(struct providers *providers, const struct cell *cell)
{
	struct short_text major = version_cut(cell->toolkit.minor.text, 1);
	const struct bundle bundle = bundle_of_wheel(cell);
	array_each (section, profile_file("python")) {
		if (bundle_has(&bundle, section))
			continue;
		if (same(section->name, "torch"))
			*array_push(providers) =
				(struct provider){section, xstrdup("torch"), xstrdup("torch/lib")};
		if (!text_after(section->name, "nvidia "))
			continue;
		const char *wheel = profile_value(section, "wheel");
		bool shared = version_compare(major.text, "13") >= 0 &&
			      !profile_value(section, "separate");
		*array_push(providers) = (struct provider){
			section, shared ? xstrdup(wheel) : xasprintf("%s-cu%s", wheel, major.text),
			shared ? xasprintf("nvidia/cu%s/lib", major.text)
			       : xasprintf("nvidia/%s/lib", profile_value(section, "folder"))};
	}
}
