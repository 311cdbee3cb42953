#include "box/root.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "box/cuda.h"
#include "box/paths.h"
#include "util/file.h"

enum pick { PICK_ALL, PICK_PLAIN_NAMES, PICK_RUN_TIME, PICK_SYSTEM };

/* Where two have the same name, the later one wins. */
static const struct farm {
	enum layer layer;
	enum pick pick;
	const char *from, *to;
} farms[] = {
	{LAYER_TOOLS, PICK_ALL, "bin", "usr/bin"},
	{LAYER_PACKAGES, PICK_ALL, "bin", "usr/bin"},
	{LAYER_BASE, PICK_ALL, BOX_SYSROOT "/sbin", "usr/bin"},
	{LAYER_BASE, PICK_ALL, BOX_SYSROOT "/usr/bin", "usr/bin"},
	{LAYER_COMPILER, PICK_ALL, "bin", "usr/bin"},
	{LAYER_BASE, PICK_ALL, "bin", "usr/bin"},
	{LAYER_COMPILER, PICK_PLAIN_NAMES, "bin", "usr/bin"},

	/* With these the loader needs no cache, which glibc 2.17 cannot make for newer libraries.
	 */
	{LAYER_BASE, PICK_SYSTEM, "lib", "usr/lib64"},
	{LAYER_CUDA, PICK_RUN_TIME, CUDA_FOREIGN_LIBRARIES, "usr/lib64"},
	{LAYER_COMPILER, PICK_RUN_TIME, "lib", "usr/lib64"},
	{LAYER_PACKAGES, PICK_RUN_TIME, "lib", "usr/lib64"},
	{LAYER_BASELINE, PICK_RUN_TIME, "lib", "usr/lib64"},
	{LAYER_CUDA, PICK_RUN_TIME, "nvvm/lib64", "usr/lib64"},
	{LAYER_CUDA, PICK_RUN_TIME, "extras/CUPTI/lib64", "usr/lib64"},
	{LAYER_CUDA, PICK_RUN_TIME, "targets/x86_64-linux/lib", "usr/lib64"},
	{LAYER_BASE, PICK_ALL, BOX_SYSROOT "/usr/lib64", "usr/lib64"},
	{LAYER_BASE, PICK_ALL, BOX_SYSROOT "/lib64", "usr/lib64"},
};

/* The name under which an entry is linked, or NULL. */
static const char *picked_name(const struct farm *farm, const char *dir, const char *name)
{
	if (farm->pick == PICK_ALL)
		return name;
	if (farm->pick == PICK_PLAIN_NAMES)
		return text_after(name, BOX_TRIPLE "-");
	if (farm->pick == PICK_SYSTEM) {
		auto_clear(strvec) struct strvec globs = STRVEC_INIT;
		profile_list(&globs, profile("layers", "base"), "system_libraries");
		return strvec_matches(&globs, name) ? name : NULL;
	}
	/* A package's library may have no version in its name. The compiler's would be linked to.
	 */
	struct stat st;
	auto_free char *path = path_join(dir, name);
	bool unversioned = farm->layer == LAYER_PACKAGES && text_ends_with(name, ".so") &&
			   lstat(path, &st) == 0 && S_ISREG(st.st_mode);
	/* NVSHMEM opens plug-ins whose names do not start with "lib". */
	const char *versioned = farm->layer == LAYER_CUDA ? "*.so.[0-9]*" : "lib*.so.[0-9]*";
	return unversioned || fnmatch(versioned, name, 0) == 0 ? name : NULL;
}

static bool is_planted(const struct box *box, const struct farm *farm)
{
	/* Without namespaces, programs run on the host's glibc, and must not be handed another. */
	if (box_is_bare(box) && (farm->pick == PICK_SYSTEM || text_after(farm->from, BOX_SYSROOT)))
		return false;
	if (farm->layer == LAYER_BASELINE)
		return box->clean && box->cxx_runtime != CXX_FULL;
	return box_shows(box, farm->layer) ||
	       (box_has(box, farm->layer) && farm->pick == PICK_RUN_TIME);
}

/* A link into the layer; or, if that is not to be seen, the file itself. */
static int plant_one(struct assembly *assembly, enum layer layer, const char *from, const char *to,
		     struct error *err)
{
	auto_free char *prefix = box_layer_prefix(assembly->box, layer);
	auto_free char *target = path_join(prefix, from);
	if (box_shows(assembly->box, layer))
		return tree_put_symlink(&assembly->tree, to, target, err);

	auto_free char *dir = box_layer_dir(assembly->box, layer);
	auto_free char *path = path_join(dir, from);
	auto_free char *real_dir = path_absolute(dir);
	auto_free char *real = path_absolute(path);
	struct tree_entry file = {.path = from, .dir_fd = AT_FDCWD, .name = real};
	if (!path_below(real, real_dir) || lstat(real, &file.st) < 0 || !S_ISREG(file.st.st_mode))
		return 0;
	return tree_put_shared(&assembly->tree, to, &file, err);
}

static int plant(struct assembly *assembly, const struct farm *farm, struct error *err)
{
	auto_free char *layer_dir = box_layer_dir(assembly->box, farm->layer);
	auto_free char *dir = path_join(layer_dir, farm->from);
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	if (is_planted(assembly->box, farm) && path_is_dir(dir) &&
	    path_list_at(AT_FDCWD, dir, &names, err) < 0)
		return -1;
	strvec_each (name, &names) {
		if (bundle_has_library(&assembly->box->withheld, name))
			continue;
		const char *picked = picked_name(farm, dir, name);
		auto_free char *from = path_join(farm->from, name);
		auto_free char *to = picked ? path_join(farm->to, picked) : NULL;
		if (picked && plant_one(assembly, farm->layer, from, to, err) < 0)
			return -1;
	}
	return 0;
}

/* The compiler and the packages each bring these, and only the newer can serve both. */
static int prefer_newer(struct assembly *assembly, const char *package, const char *library,
			struct error *err)
{
	const struct cell_pins *sets = &assembly->box->pins;
	if (assembly->box->clean && assembly->box->cxx_runtime != CXX_FULL)
		return 0;
	const struct pin *ours = pins_find(&sets->of[LAYER_COMPILER]->pins, package);
	const struct pin *theirs = box_has(assembly->box, LAYER_PACKAGES)
					   ? pins_find(&sets->of[LAYER_PACKAGES]->pins, package)
					   : NULL;
	if (!ours || (theirs && version_compare(theirs->version, ours->version) > 0))
		return 0;
	auto_free char *path = path_join("usr/lib64", library);
	auto_free char *from = path_join("lib", library);
	return plant_one(assembly, LAYER_COMPILER, from, path, err);
}

static void list_shimmed(struct strvec *names, const struct cell *cell)
{
	strvec_pushl(names, "gzip", "cc", "c++", BOX_TRIPLE "-cc", BOX_TRIPLE "-c++", NULL);
	const char *drivers[] = {"gcc", "g++", cell->fortran ? "gfortran" : NULL};
	for (size_t i = 0; i < COUNT(drivers) && drivers[i]; i++) {
		strvec_push(names, drivers[i]);
		strvec_pushf(names, "%s-%s", drivers[i],
			     version_cut(cell->compiler.gcc.text, 1).text);
		strvec_pushf(names, BOX_TRIPLE "-%s", drivers[i]);
	}
	if (same(cell->compiler.family, "clang")) {
		strvec_pushl(names, "clang", "clang++", NULL);
		strvec_pushf(names, "clang-%s", version_cut(cell->compiler.version.text, 1).text);
		strvec_pushf(names, "clang++-%s", version_cut(cell->compiler.version.text, 1).text);
	}
}

/* Real files, not links: some build systems call a compiler by its resolved path. */
static int install_shim(struct assembly *assembly, struct error *err)
{
	const struct box *box = assembly->box;
	auto_free char *dir = box_layer_dir(box, LAYER_SUPPORT);
	auto_clear(tree) struct tree support = TREE_INIT;
	struct tree_entry shim;
	if (tree_open(&support, dir, err) < 0 || tree_find(&support, "bin/shim", &shim, err) < 0)
		return -1;
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	list_shimmed(&names, box->cell);
	if (box_is_bare(box) && box_has(box, LAYER_CUDA))
		strvec_push(&names, "nvcc");
	strvec_each (name, &names) {
		auto_free char *path = path_join("usr/bin", name);
		if (tree_put_shared(&assembly->tree, path, &shim, err) < 0)
			return -1;
	}
	/* In a file, since Bazel and others clear the environment. */
	auto_free char *archs = strvec_join(&box->cell->archs, " ");
	auto_free char *settings =
		xasprintf("# Read by nvcc and the compilers.\ncompiler=%s\narchs=%s\nbox=%s\n"
			  "base=" BOX_LAYERS "/base\ntoolchain=" BOX_LAYERS
			  "/compiler\ncuda=" BOX_CUDA "\nbare=%s\n",
			  box->cell->compiler.family, archs, box->ids[LAYER_ROOT].hex,
			  box_is_bare(box) ? "yes" : "");
	if (merge_text(assembly, "etc/cudabox/shim.conf", settings, err) < 0)
		return -1;
	return tree_put_text(&assembly->tree, "etc/ld.so.preload",
			     BOX_LAYERS "/support/lib/libeveryone.so\n", err);
}

static int make_skeleton(struct assembly *assembly, struct error *err)
{
	struct tree *tree = &assembly->tree;
	const struct cell *cell = assembly->box->cell;
	if (merge_files(assembly, "root", err) < 0 || tree_put_dir(tree, "usr/include", err) < 0 ||
	    tree_put_dir(tree, "usr/local", err) < 0 ||
	    tree_put_dir(tree, "usr/lib/wsl", err) < 0 ||
	    tree_put_dir(tree, "var/cache/cudabox", err) < 0 ||
	    tree_put_symlink(tree, "var/tmp", "/tmp", err) < 0)
		return -1;
	array_each (link, profile("files", "root links")) {
		auto_free char *target = paths_translate(assembly->box, NULL, link->value);
		if (tree_put_symlink(tree, link->key, target, err) < 0)
			return -1;
	}
	if (!box_shows(assembly->box, LAYER_CUDA))
		return 0;
	auto_free char *versioned = xasprintf("usr/local/cuda-%s", cell->toolkit.minor.text);
	return tree_put_dir(tree, "usr/local/cuda", err) < 0
		       ? -1
		       : tree_put_symlink(tree, versioned, "cuda", err);
}

int root_assemble(struct assembly *assembly, struct error *err)
{
	for (size_t i = 0; i < COUNT(farms); i++)
		if (plant(assembly, &farms[i], err) < 0)
			return -1;
	if (prefer_newer(assembly, "libstdcxx", "libstdc++.so.6", err) < 0 ||
	    prefer_newer(assembly, "libgcc", "libgcc_s.so.1", err) < 0 ||
	    make_skeleton(assembly, err) < 0)
		return -1;
	return box_has(assembly->box, LAYER_SUPPORT) ? install_shim(assembly, err) : 0;
}
