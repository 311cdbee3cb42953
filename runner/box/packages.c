#include "box/packages.h"

#include <string.h>

#include "box/owners.h"
#include "box/roles.h"
#include "box/wheels.h"
#include "util/file.h"

/* In the packages layer of a wheel's clean box. */
#define APART "apart"

static bool is_listed(const char *section, const char *key, const char *name)
{
	return profile_matches(profile("layers", section), key, name);
}

bool package_is_cuda(const char *name)
{
	return is_listed("every layer", "cuda", name);
}

json_t *package_read_info(const struct assembly *assembly, const struct pin *pin, const char *name,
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
	auto_json json_t *index = package_read_info(assembly, python, "index.json", err);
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
	auto_json json_t *link = site ? package_read_info(assembly, pin, "link.json", err) : NULL;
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

static char *place_licence(const char *path, const void *context)
{
	const struct pin *pin = context;
	const char *file = path_below(path, "info/licenses");
	return file && *file ? xasprintf(OWNERS_LICENCES "/%s/%s", pin->name, file) : NULL;
}

/* Whoever ships a library that they linked to needs its licence. */
static int copy_licences(struct assembly *assembly, const struct pin *pin, struct error *err)
{
	auto_clear(placement) struct placement placement = {.place = place_licence, .context = pin};
	/* Spares the walk through all the rest. */
	strvec_pushl(&placement.drop, "[!i]*", "include", NULL);
	return merge_archive(assembly, pin, &placement, err);
}

static int merge_package(struct assembly *assembly, const struct pin *pin, bool build_against,
			 struct error *err)
{
	const char *layer = layer_names[assembly->layer];
	auto_clear(placement) struct placement placement = {
		/* A second copy of CUDA's headers or programs could shadow the cell's toolkit. */
		.run_only = !build_against || package_is_cuda(pin->name),
	};
	profile_list(&placement.drop, profile("layers", "every layer"), "drop");
	profile_list(&placement.drop, profile("layers", layer), "drop");
	if (placement.run_only) {
		profile_list(&placement.drop, profile("layers", "every layer"), "development");
		profile_list(&placement.drop, profile("layers", layer), "development");
	}
	if (profile_value(profile("layers", layer), "keep")) {
		placement.place = place_kept;
		placement.context = layer;
	}

	auto_json json_t *index = package_read_info(assembly, pin, "index.json", err);
	if (!index || (assembly->owners && copy_licences(assembly, pin, err) < 0))
		return -1;
	if (!same(json_get_text(index, "noarch"), "python"))
		return merge_archive(assembly, pin, &placement, err);
	return merge_noarch_python(assembly, pin, &placement, err) < 0
		       ? fail_wrap(err, "%s", pin->name)
		       : 0;
}

static int install(struct assembly *assembly, const struct pin *pin, bool build_against,
		   struct error *err)
{
	auto_free char *mends = xasprintf("tool %s", pin->name);
	if (merge_package(assembly, pin, build_against, err) < 0)
		return -1;
	return profile("files", mends) ? merge_files(assembly, mends, err) : 0;
}

static int install_all(struct assembly *assembly, const struct roles *roles, struct error *err)
{
	array_each (pin, &assembly->box->pins.of[LAYER_PACKAGES]->pins) {
		bool build_against = strvec_has(&roles->for_building, pin->name);
		/* The compiler links to its run-time libraries, and this layer's may be loaded. */
		if (!build_against && !is_listed("compiler", "build_against", pin->name))
			owners_note_unnamed(assembly, pin);
		if (install(assembly, pin, build_against, err) < 0)
			return -1;
	}
	return 0;
}

static int install_only(struct assembly *assembly, const struct strvec *names,
			const struct roles *roles, struct error *err)
{
	array_each (pin, &assembly->box->pins.of[LAYER_PACKAGES]->pins) {
		bool build_against = strvec_has(&roles->for_building, pin->name);
		if (strvec_has(names, pin->name) && install(assembly, pin, build_against, err) < 0)
			return -1;
	}
	return 0;
}

static int link_programs_apart(struct assembly *assembly, struct error *err)
{
	struct tree_entry bin;
	struct error absent = ERROR_INIT;
	auto_clear(strvec) struct strvec programs = STRVEC_INIT;
	if (tree_find(&assembly->tree, APART "/bin", &bin, &absent) < 0 || !S_ISDIR(bin.st.st_mode))
		return 0;
	if (path_list_at(bin.dir_fd, bin.name, &programs, err) < 0)
		return -1;
	strvec_each (program, &programs) {
		auto_free char *link = path_join("bin", program);
		auto_free char *target = path_join("../" APART "/bin", program);
		if (!tree_has(&assembly->tree, link) &&
		    tree_put_symlink(&assembly->tree, link, target, err) < 0)
			return -1;
	}
	return 0;
}

/*
 * Python's RPATH shows all of its prefix's lib folder to whatever it loads, which would hide a gap
 * in a wheel. So the packages that Python does not use get another prefix, from which their
 * programs still run.
 */
static int install_apart(struct assembly *assembly, const struct roles *roles, struct error *err)
{
	auto_free char *dir = path_join(assembly->dir, APART);
	struct assembly apart = {.box = assembly->box,
				 .store = assembly->store,
				 .layer = LAYER_PACKAGES,
				 .dir = dir,
				 .tree = TREE_INIT,
				 .below = APART};
	bool failed = tree_create(&apart.tree, dir, err) < 0 ||
		      install_only(&apart, &roles->for_programs, roles, err) < 0;
	tree_clear(&apart.tree);
	if (failed || install_only(assembly, &roles->for_python, roles, err) < 0)
		return -1;
	return link_programs_apart(assembly, err);
}

static int assemble_by_roles(struct assembly *assembly, struct error *err)
{
	auto_clear(roles) struct roles roles = {0};
	if (roles_find(&roles, assembly, err) < 0)
		return -1;
	int result = box_sets_packages_apart(assembly->box) ? install_apart(assembly, &roles, err)
							    : install_all(assembly, &roles, err);
	if (result < 0)
		return -1;
	return assembly->box->cell->python ? wheels_announce(assembly, err) : 0;
}

int packages_assemble(struct assembly *assembly, struct error *err)
{
	if (assembly->layer == LAYER_PACKAGES)
		return assemble_by_roles(assembly, err);
	array_each (pin, &assembly->box->pins.of[assembly->layer]->pins) {
		bool build_against =
			is_listed(layer_names[assembly->layer], "build_against", pin->name);
		if (install(assembly, pin, build_against, err) < 0)
			return -1;
	}
	return assembly->layer == LAYER_REPAIR
		       ? merge_embedded(&assembly->tree, "runner/python/", "share/cudabox", err)
		       : 0;
}
