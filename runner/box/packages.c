#include "box/packages.h"

#include <string.h>

#include "box/entry_point.h"
#include "box/owners.h"
#include "box/package_info.h"
#include "box/roles.h"
#include "box/sysconfig.h"
#include "box/wheels.h"
#include "util/file.h"

/* A folder of the packages layer of a wheel's clean box; see install_apart(). */
#define APART "apart"

static bool is_listed(const char *section, const char *key, const char *name)
{
	return profile_matches(profile("layers", section), key, name);
}

bool package_is_cuda(const char *name)
{
	return is_listed("every layer", "cuda", name);
}

static char *site_packages(const struct assembly *assembly, struct error *err)
{
	const struct pin *python =
		pins_find(&assembly->box->pins.of[assembly->layer]->pins, "python");
	if (!python) {
		fail(err, "it is a Python package, and the layer has no Python");
		return NULL;
	}
	auto_json json_t *index = package_info_read(assembly->store, python, "index.json", err);
	if (!index)
		return NULL;
	const char *declared = json_get_text(index, "python_site_packages_path");
	if (*declared)
		return xstrdup(declared);
	return xasprintf("lib/python%s/site-packages", version_cut(python->version, 2).text);
}

static char *place_noarch(const char *path, const void *site)
{
	const char *module = path_below(path, "site-packages");
	if (module)
		return path_join(site, module);
	const char *script = path_below(path, "python-scripts");
	if (script)
		return path_join("bin", script);
	return xstrdup(path);
}

static char *place_kept(const char *path, const void *section)
{
	return is_listed(section, "keep", path) ? xstrdup(path) : NULL;
}

static int merge_noarch_python(struct assembly *assembly, const struct pin *pin,
			       struct placement *placement, struct error *err)
{
	auto_free char *site = site_packages(assembly, err);
	if (!site)
		return -1;
	auto_json json_t *link = package_info_read(assembly->store, pin, "link.json", err);
	placement->place = place_noarch;
	placement->context = site;
	if (!link || merge_archive(assembly, pin, placement, err) < 0)
		return -1;
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	json_get_texts(json_object_get(json_object_get(link, "noarch"), "entry_points"), &lines);
	strvec_each (line, &lines)
		if (entry_point_write(assembly, line, assembly->layer, err) < 0)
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
	/*
	 * Only info/ matters. These globs spare the walk the large folders: all whose names start
	 * with another letter than i, and include/.
	 */
	strvec_pushl(&placement.drop, "[!i]*", "include", NULL);
	return merge_archive(assembly, pin, &placement, err);
}

static void drop_listed(struct placement *placement, const struct assembly *assembly,
			const char *key)
{
	auto_clear(strvec) struct strvec globs = STRVEC_INIT;
	profile_list(&globs, profile("layers", "every layer"), key);
	profile_list(&globs, profile("layers", layer_name(assembly->layer)), key);
	const struct cell *cell = assembly->box->cell;
	strvec_each (glob, &globs) {
		strvec_push_owned(&placement->drop, platform_expand(cell->platform, glob));
		if (cell_is_cross(cell))
			strvec_push_owned(&placement->drop, platform_expand(cell->builder, glob));
	}
}

static int merge_package(struct assembly *assembly, const struct pin *pin, bool build_against,
			 struct error *err)
{
	const char *layer = layer_name(assembly->layer);
	auto_clear(placement) struct placement placement = {
		/* A second copy of CUDA's headers or programs could shadow the cell's toolkit. */
		.run_only = !build_against || package_is_cuda(pin->name),
	};
	drop_listed(&placement, assembly, "drop");
	if (placement.run_only)
		drop_listed(&placement, assembly, "development");
	if (profile_value(profile("layers", layer), "keep")) {
		placement.place = place_kept;
		placement.context = layer;
	}

	auto_json json_t *index = package_info_read(assembly->store, pin, "index.json", err);
	if (!index)
		return -1;
	if (assembly->owners && copy_licences(assembly, pin, err) < 0)
		return -1;
	if (!same(json_get_text(index, "noarch"), "python"))
		return merge_archive(assembly, pin, &placement, err);
	if (merge_noarch_python(assembly, pin, &placement, err) < 0)
		return fail_wrap(err, "%s", pin->name);
	return 0;
}

static int install(struct assembly *assembly, const struct pin *pin, bool build_against,
		   struct error *err)
{
	auto_free char *overrides = xasprintf("tool %s", pin->name);
	if (merge_package(assembly, pin, build_against, err) < 0)
		return -1;
	return profile("files", overrides) ? merge_files(assembly, overrides, err) : 0;
}

static int install_all(struct assembly *assembly, const struct roles *roles, struct error *err)
{
	array_each (pin, &assembly->box->pins.of[LAYER_PACKAGES]->pins) {
		bool build_against = strvec_has(&roles->for_building, pin->name);
		/*
		 * Copies of the compiler's run-time libraries count as named: the compiler links to
		 * those libraries, and the copies in this layer may be the ones that get loaded.
		 */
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

int packages_assemble_by_role(struct assembly *assembly, struct error *err)
{
	auto_clear(roles) struct roles roles = {0};
	if (roles_find(&roles, assembly, err) < 0)
		return -1;
	int result = box_sets_packages_apart(assembly->box) ? install_apart(assembly, &roles, err)
							    : install_all(assembly, &roles, err);
	if (result < 0)
		return -1;
	if (!assembly->box->cell->python)
		return 0;
	return sysconfig_mend(assembly, err) < 0 ? -1 : wheels_announce(assembly, err);
}

int packages_assemble(struct assembly *assembly, struct error *err)
{
	const struct layer_row *row = layer_row(assembly->layer);
	array_each (pin, &assembly->box->pins.of[row->layer]->pins) {
		bool build_against = is_listed(row->name, "build_against", pin->name);
		if (install(assembly, pin, build_against, err) < 0)
			return -1;
	}
	if (row->embedded)
		return merge_embedded(&assembly->tree, row->embedded, "share/cudabox", err);
	return 0;
}
