#include "package/repair.h"

#include "box/owners.h"
#include "box/uses.h"
#include "package/providers.h"
#include "recipe/target.h"
#include "util/file.h"

static void leave_out(json_t *left_out, const struct ini_section *section,
		      const struct strvec *folders)
{
	auto_clear(strvec) struct strvec globs = STRVEC_INIT;
	profile_list(&globs, section, "libraries");
	strvec_each (glob, &globs)
		json_object_set_new(left_out, glob, json_texts(folders));
}

char *repair_manylinux_tag(const struct cell *cell)
{
	return xasprintf("manylinux_2_%s_%s", strchr(cell->glibc, '.') + 1, cell->platform->name);
}

static json_t *list_left_out(const struct cell *cell)
{
	json_t *left_out = json_object();
	auto_clear(providers) struct providers providers = {0};
	providers_list(&providers, cell);
	array_each (provider, &providers)
		leave_out(left_out, provider->section, &provider->folders);
	leave_out(left_out, profile("gpus", "driver"), &(struct strvec)STRVEC_INIT);
	return left_out;
}

static json_t *listed(const struct ini_section *section, const char *key)
{
	auto_clear(strvec) struct strvec items = STRVEC_INIT;
	profile_list(&items, section, key);
	return json_texts(&items);
}

static json_t *list_groups(const struct cell *cell)
{
	json_t *groups = json_array();
	array_each (section, profile_file("python")) {
		if (!profile_value(section, "libraries"))
			continue;
		const char *nvidias = text_after(section->name, "nvidia ");
		bool named = strvec_has(&cell->wheel.bundle, nvidias ? nvidias : section->name);
		json_array_append_new(groups, json_pack("{s:o, s:o, s:b, s:b}", "libraries",
							listed(section, "libraries"), "opens",
							listed(section, "opens"), "nvidia",
							nvidias != NULL, "named", named));
	}
	return groups;
}

static json_t *describe_stable_abi(void)
{
	json_t *since = json_object();
	const struct ini_section *versions = profile("python", "stable abi since");
	array_each (version, versions)
		json_object_set_new(since, version->key, listed(versions, version->key));
	const struct ini_section *abi = profile("python", "stable abi");
	return json_pack("{s:o, s:o, s:o}", "also", listed(abi, "also"), "never",
			 listed(abi, "never"), "since", since);
}

/* A path of the box, as the step will see it. In paths mode that is a path of the host. */
static json_t *seen_as(const struct step_call *call, const char *path)
{
	auto_free char *seen = box_plan_translate(call->box, &call->visit, path);
	return json_text(seen);
}

static json_t *list_toolkit(const struct step_call *call)
{
	if (!box_has(call->box, LAYER_CUDA))
		return json_array();
	return json_pack("[o, o]", seen_as(call, BOX_CUDA "/lib64"),
			 seen_as(call, BOX_CUDA "/extras/CUPTI/lib64"));
}

static json_t *list_layers(const struct box *box)
{
	json_t *layers = json_object();
	array_each (row, &all_layers) {
		auto_free char *prefix = box_layer_prefix(box, row->layer);
		if (layer_is_pinned(row->layer) && box_has(box, row->layer))
			json_set_text(layers, row->name, prefix);
	}
	return layers;
}

static json_t *list_build_folders(const struct step_call *call)
{
	static const char *const writable[] = {"/build", "/out", "/tmp", "/deps", "/home/builder"};
	json_t *folders = json_array();
	for (size_t i = 0; i < COUNT(writable); i++)
		json_array_append_new(folders, seen_as(call, writable[i]));
	return folders;
}

static json_t *list_sources(const struct step_call *call)
{
	json_t *sources = json_pack("[o]", seen_as(call, BOX_SOURCE));
	array_each (origin, &call->box->cell->origins) {
		auto_free char *dir = origin_workspace_dir(origin);
		auto_free char *path = path_join("/build", dir);
		if (origin->name)
			json_array_append_new(sources, seen_as(call, path));
	}
	return sources;
}

static json_t *describe_provider(const struct provider *provider)
{
	const char *group = provider->section->name;
	auto_free char *heading = xasprintf("new in %s", group);
	const struct ini_section *releases = profile("wheel-versions", heading);
	json_t *new_in = json_object();
	for (size_t i = 0; releases && i < releases->count; i++) {
		const char *release = releases->items[i].key;
		json_object_set_new(new_in, release, listed(releases, release));
	}
	const struct ini_section *wheels = profile("wheel-versions", "wheels");
	return json_pack(
		"{s:s, s:o, s:b, s:b, s:o}", "name", provider->name, "libraries",
		listed(provider->section, "libraries"), "has_toolkits_version",
		profile_matches(wheels, "as_the_toolkit", provider->name), "comes_with_torch",
		!profile_matches(wheels, "not_with_torch", provider->name), "new_in", new_in);
}

static json_t *list_in_no_wheel(const struct cell *cell)
{
	auto_free char *section =
		xasprintf("wheels on %s", target_is_jetson(cell) ? "Jetson" : cell->platform->name);
	auto_clear(strvec) struct strvec globs = STRVEC_INIT;
	profile_list(&globs, profile("wheel-versions", "wheels"), "in_no_wheel");
	profile_list(&globs, profile("wheel-versions", section), "in_no_wheel");
	return json_texts(&globs);
}

static void set_providers(json_t *settings, const struct cell *cell)
{
	json_t *described = json_ensure(settings, "providers", json_array);
	bool is_of_old_manifest = cell->recorded_format >= 1 && cell->recorded_format <= 3;
	if (cell->wheel.no_auto_requires || is_of_old_manifest)
		return;
	auto_clear(providers) struct providers providers = {0};
	providers_list(&providers, cell);
	array_each (provider, &providers)
		json_array_append_new(described, describe_provider(provider));

	const struct ini_section *wheels = profile("wheel-versions", "wheels");
	json_set_text(settings, "cuda", cell->toolkit.minor.text);
	json_set_text(settings, "oldest_cuda", profile_value(wheels, "oldest_cuda"));
	json_object_set_new(settings, "in_no_wheel", list_in_no_wheel(cell));
	json_t *bounds = json_ensure(settings, "fixed_bounds", json_object);
	array_each (library, profile("wheel-versions", "fixed bounds"))
		json_set_text(bounds, library->key, library->value);
}

static void set_sdist(json_t *settings, const struct step_call *call, const char *recipe)
{
	const struct wheel *wheel = &call->box->cell->wheel;
	if (!same(wheel->dir, "."))
		recipe = path_below(recipe, wheel->dir);
	json_set_text(settings, "recipe", recipe ? recipe : "");
	json_object_set_new(settings, "sdist_dir",
			    wheel->sdist ? seen_as(call, "/tmp/" REPAIR_SDIST_DIR) : json_null());
}

char *repair_settings(const struct step_call *call, const char *recipe)
{
	const struct cell *cell = call->box->cell;
	auto_free char *platform = repair_manylinux_tag(cell);
	auto_free char *linux_tag = xasprintf("linux_%s", cell->platform->name);
	auto_free char *sysroot = box_sysroot(call->box);
	auto_free char *glibc = path_join(sysroot, "lib64");
	auto_json json_t *settings = json_object();
	json_set_text(settings, "platform", platform);
	json_set_text(settings, "linux_tag", linux_tag);
	json_object_set_new(settings, "elf_machine", json_integer(cell->platform->elf_machine));
	json_object_set_new(settings, "local_version", json_text(cell->wheel.local_version));
	json_object_set_new(settings, "left_out", list_left_out(cell));
	json_object_set_new(settings, "groups", list_groups(cell));
	json_object_set_new(settings, "toolkit", list_toolkit(call));
	json_object_set_new(settings, "glibc", seen_as(call, glibc));
	json_object_set_new(settings, "layers", list_layers(call->box));
	json_set_text(settings, "owners_file", OWNERS_FILE);
	json_object_set_new(settings, "build_folders", list_build_folders(call));
	json_object_set_new(settings, "sources", list_sources(call));
	json_t *prefixes = json_ensure(settings, "uses", json_object);
	auto_clear(box_uses) struct box_uses uses = {0};
	box_list_uses(call->box, &uses);
	array_each (use, &uses)
		json_set_text(prefixes, use->name, use->prefix);
	json_object_set_new(settings, "python", seen_as(call, BOX_LAYERS "/packages/bin/python"));
	json_set_text(settings, "python_version", cell->python);
	json_object_set_new(settings, "stable_abi", describe_stable_abi());
	bool is_of_old_manifest = cell->recorded_format == 1 || cell->recorded_format == 2;
	json_object_set_new(settings, "removes_box_paths", json_boolean(!is_of_old_manifest));
	json_object_set_new(settings, "out", seen_as(call, "/out"));
	json_object_set_new(settings, "answer_file", seen_as(call, "/tmp/" REPAIR_ANSWER_FILE));
	json_object_set_new(settings, "name", json_text(cell->wheel.name));
	json_object_set_new(settings, "requires", json_texts(&cell->wheel.requires_dist));
	set_providers(settings, cell);
	set_sdist(settings, call, recipe);
	return json_dumps(settings, JSON_COMPACT);
}
