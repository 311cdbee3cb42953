#include "box/packages.h"

#include <string.h>

#include "box/wheels.h"
#include "util/file.h"

static bool is_listed(const char *section, const char *key, const char *name)
{
	return profile_matches(profile("layers", section), key, name);
}

bool package_is_cuda(const char *name)
{
	return is_listed("every layer", "cuda", name);
}

/* An empty object if the package has no such file. */
static json_t *read_info(const struct assembly *assembly, const struct pin *pin, const char *name,
			 struct error *err)
{
	auto_free char *dir = store_path(assembly->store, STORE_TREES, pin->sha256.hex);
	auto_free char *path = xasprintf("%s/info/%s", dir, name);
	return path_exists(path) ? json_read(path, err) : json_object();
}

static char *site_packages(const struct assembly *assembly, struct error *err)
{
	const struct pin *python =
		pins_find(&assembly->box->pins.of[assembly->layer]->pins, "python");
	if (!python) {
		fail(err, "it is a Python package, and the layer has no Python");
		return NULL;
	}
	auto_json json_t *index = read_info(assembly, python, "index.json", err);
	const char *own = json_get_text(index, "python_site_packages_path");
	if (!index || *own)
		return index ? xstrdup(own) : NULL;
	return xasprintf("lib/python%s/site-packages", version_cut(python->version, 2).text);
}

static char *place_noarch(const char *path, const void *site)
{
	const char *module = path_below(path, "site-packages"),
		   *script = path_below(path, "python-scripts");
	return module ? path_join(site, module) : script ? path_join("bin", script) : xstrdup(path);
}

static char *place_kept(const char *path, const void *layer_name)
{
	return is_listed(layer_name, "keep", path) ? xstrdup(path) : NULL;
}

int packages_write_entry_point(struct assembly *assembly, const char *line, enum layer python,
			       struct error *err)
{
	auto_clear(strvec) struct strvec parts = STRVEC_INIT;
	strvec_split(&parts, line, "=:[");
	if (parts.count < 3 || !text_is_made_of(parts.items[0], LETTERS DIGITS "._+-") ||
	    !text_is_made_of(parts.items[1], LETTERS DIGITS "._") ||
	    !text_is_made_of(parts.items[2], LETTERS DIGITS "._"))
		return fail(err, "'%s' is not an entry point", line);
	const char *function = parts.items[2];
	auto_free char *prefix = box_layer_prefix(assembly->box, python);
	auto_free char *path = path_join("bin", parts.items[0]);
	auto_free char *script =
		xasprintf("#!%s/bin/python\nimport sys\nfrom %s import %.*s\n\n"
			  "if __name__ == \"__main__\":\n    sys.exit(%s())\n",
			  prefix, parts.items[1], (int)strcspn(function, "."), function, function);
	const struct stat program = {.st_mode = 0755, .st_mtime = TREE_EPOCH};
	return tree_put_bytes(&assembly->tree, path, script, strlen(script), &program, err);
}

static int merge_noarch_python(struct assembly *assembly, const struct pin *pin,
			       struct placement *placement, struct error *err)
{
	auto_free char *site = site_packages(assembly, err);
	auto_json json_t *link = site ? read_info(assembly, pin, "link.json", err) : NULL;
	placement->place = place_noarch;
	placement->context = site;
	if (!link || merge_archive(assembly, pin, placement, err) < 0)
		return -1;
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	json_get_texts(json_object_get(json_object_get(link, "noarch"), "entry_points"), &lines);
	strvec_each (line, &lines)
		if (packages_write_entry_point(assembly, line, assembly->layer, err) < 0)
			return -1;
	return 0;
}

/* Whoever ships a library that they linked to needs its licence. */
static int copy_licences(struct assembly *assembly, const struct pin *pin, struct error *err)
{
	auto_free char *tree = store_path(assembly->store, STORE_TREES, pin->sha256.hex);
	auto_free char *from = path_join(tree, "info/licenses");
	auto_free char *real_tree = path_absolute(tree);
	auto_free char *real = path_absolute(from);
	auto_free char *to = path_join("share/licenses", pin->name);
	return path_is_dir(from) && path_below(real, real_tree)
		       ? tree_put_all(&assembly->tree, to, from, err)
		       : 0;
}

static int merge_package(struct assembly *assembly, const struct pin *pin, struct error *err)
{
	const char *layer = layer_names[assembly->layer];
	auto_clear(placement) struct placement placement = {
		/* A second copy of CUDA's headers or programs could shadow the cell's toolkit. */
		.run_only =
			!is_listed(layer, "build_against", pin->name) || package_is_cuda(pin->name),
	};
	profile_list(&placement.drop, profile("layers", "every layer"), "drop");
	profile_list(&placement.drop, profile("layers", layer), "drop");
	if (placement.run_only)
		profile_list(&placement.drop, profile("layers", "every layer"), "development");
	if (profile_value(profile("layers", layer), "keep")) {
		placement.place = place_kept;
		placement.context = layer;
	}

	auto_json json_t *index = read_info(assembly, pin, "index.json", err);
	if (!index || (assembly->layer == LAYER_PACKAGES && copy_licences(assembly, pin, err) < 0))
		return -1;
	if (!same(json_get_text(index, "noarch"), "python"))
		return merge_archive(assembly, pin, &placement, err);
	return merge_noarch_python(assembly, pin, &placement, err) < 0
		       ? fail_wrap(err, "%s", pin->name)
		       : 0;
}

int packages_assemble(struct assembly *assembly, struct error *err)
{
	array_each (pin, &assembly->box->pins.of[assembly->layer]->pins) {
		auto_free char *mends = xasprintf("tool %s", pin->name);
		if (merge_package(assembly, pin, err) < 0 ||
		    (profile("files", mends) && merge_files(assembly, mends, err) < 0))
			return -1;
	}
	if (assembly->layer == LAYER_PACKAGES && assembly->box->cell->python)
		return wheels_announce(assembly, err);
	return assembly->layer == LAYER_REPAIR
		       ? merge_embedded(&assembly->tree, "runner/python/", "share/cudabox", err)
		       : 0;
}
