#include "package/providers.h"

#include "util/text.h"

void providers_clear(struct providers *providers)
{
	array_each (provider, providers) {
		cleanup_free(&provider->name);
		strvec_clear(&provider->folders);
	}
	cleanup_free(&providers->items);
}

static struct provider nvidias_wheel(const struct ini_section *section, const char *major)
{
	const char *wheel = profile_value(section, "wheel");
	const char *own = profile_value(section, "folders");
	bool in_shared_folder = !own && version_compare(major, "13") >= 0;
	struct provider provider = {
		.section = section,
		.name = in_shared_folder ? xstrdup(wheel) : xasprintf("%s-cu%s", wheel, major),
	};
	auto_clear(strbuf) struct strbuf folders = STRBUF_INIT;
	if (own)
		strbuf_adds(&folders, own);
	else
		strbuf_addf(&folders, "nvidia/%s/lib",
			    in_shared_folder ? "cu*" : profile_value(section, "folder"));
	strbuf_replace(&folders, "*", major);
	strvec_split(&provider.folders, folders.data, ",");
	return provider;
}

void providers_list(struct providers *providers, const struct cell *cell)
{
	struct short_text major = version_cut(cell->toolkit.minor.text, 1);
	const struct groups bundle = groups_in_wheel(cell);
	array_each (section, profile_file("python")) {
		if (groups_have(&bundle, section))
			continue;
		if (same(section->name, "torch")) {
			struct provider torch = {.section = section, .name = xstrdup("torch")};
			strvec_push(&torch.folders, "torch/lib");
			*array_push(providers) = torch;
		} else if (profile_value(section, "wheel")) {
			*array_push(providers) = nvidias_wheel(section, major.text);
		}
	}
}
