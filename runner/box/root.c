#include "box/root.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "box/aliases.h"
#include "box/cross.h"
#include "box/cuda.h"
#include "box/distribution.h"
#include "box/shim.h"
#include "box/translate.h"
#include "box/uses.h"
#include "util/file.h"

/* Which entries of a folder get a link in the root. */
enum pick {
	PICK_ALL,
	PICK_GLIBC,	     /* All, of a folder of the pinned glibc. */
	PICK_PLAIN_NAMES,    /* Each TRIPLE-NAME, as NAME. */
	PICK_RUN_TIME,	     /* Shared libraries, by the names that the loader asks for. */
	PICK_CROSS_RUN_TIME, /* The same, in a cross cell only. */
	PICK_SYSTEM,	     /* The `system_libraries` of profiles/layers.ini. */
};

/* Whose files a folder holds. The two differ only in a cross cell; see cross.h. */
enum owner {
	OF_TARGET,
	OF_BUILDER,
	OF_MACHINE, /* Of box_machine(). */
};

/* A folder of a layer whose entries are linked into a folder of the root. */
struct link_rule {
	enum layer layer;
	enum pick pick;
	/* It may hold the owner's ${platform.KEY}. NULL for box_compiler_libraries(). */
	const char *from;
	const char *to;
	enum owner owner;
};

/*
 * Where two rules give the same name, the later one wins. Every layer named here must be among
 * those that go into the root's id, in box.c.
 */
static const struct link_rule link_rules[] = {
	{LAYER_TOOLS, PICK_ALL, "bin", "usr/bin", OF_BUILDER},
	{LAYER_PACKAGES, PICK_ALL, "bin", "usr/bin", OF_TARGET},
	{LAYER_BASE, PICK_GLIBC, "${platform.sysroot}/sbin", "usr/bin", OF_MACHINE},
	{LAYER_BASE, PICK_GLIBC, "${platform.sysroot}/usr/bin", "usr/bin", OF_MACHINE},
	{LAYER_COMPILER, PICK_ALL, "bin", "usr/bin", OF_BUILDER},
	{LAYER_BASE, PICK_ALL, "bin", "usr/bin", OF_MACHINE},
	{LAYER_COMPILER, PICK_PLAIN_NAMES, "bin", "usr/bin", OF_TARGET},

	/*
	 * With every library in /usr/lib64 the loader needs no cache, which glibc 2.17 cannot make
	 * for newer libraries.
	 */
	{LAYER_BASE, PICK_SYSTEM, "lib", "usr/lib64", OF_MACHINE},
	{LAYER_CUDA, PICK_RUN_TIME, CUDA_FOREIGN_LIBRARIES, "usr/lib64", OF_TARGET},
	{LAYER_COMPILER, PICK_RUN_TIME, "lib", "usr/lib64", OF_BUILDER},
	{LAYER_COMPILER, PICK_CROSS_RUN_TIME, "${platform.triple}/lib", "usr/lib64", OF_TARGET},
	{LAYER_COMPILER, PICK_CROSS_RUN_TIME, NULL, "usr/lib64", OF_TARGET},
	{LAYER_PACKAGES, PICK_RUN_TIME, "lib", "usr/lib64", OF_TARGET},
	{LAYER_BASELINE, PICK_RUN_TIME, "lib", "usr/lib64", OF_TARGET},
	{LAYER_CUDA, PICK_RUN_TIME, "nvvm/lib64", "usr/lib64", OF_BUILDER},
	{LAYER_CUDA, PICK_RUN_TIME, "extras/CUPTI/lib64", "usr/lib64", OF_TARGET},
	{LAYER_CUDA, PICK_RUN_TIME, "${platform.cuda_target}/lib", "usr/lib64", OF_TARGET},
	{LAYER_BASE, PICK_GLIBC, "${platform.sysroot}/usr/lib64", "usr/lib64", OF_TARGET},
	{LAYER_BASE, PICK_GLIBC, "${platform.sysroot}/lib64", "usr/lib64", OF_TARGET},
	{LAYER_BASE, PICK_GLIBC, "${platform.sysroot}/usr/lib64", "usr/lib64", OF_MACHINE},
	{LAYER_BASE, PICK_GLIBC, "${platform.sysroot}/lib64", "usr/lib64", OF_MACHINE},
};

static bool picks_run_time(const struct link_rule *rule)
{
	return rule->pick == PICK_RUN_TIME || rule->pick == PICK_CROSS_RUN_TIME;
}

static const struct platform *owner_of(const struct box *box, const struct link_rule *rule)
{
	if (rule->owner == OF_MACHINE)
		return box_machine(box);
	return rule->owner == OF_BUILDER ? box->cell->builder : box->cell->platform;
}

static bool is_run_time_library(enum layer layer, const char *dir, const char *name)
{
	/* NVSHMEM opens plug-ins whose names do not start with "lib". */
	const char *versioned = layer == LAYER_CUDA ? "*.so.[0-9]*" : "lib*.so.[0-9]*";
	if (fnmatch(versioned, name, 0) == 0)
		return true;
	/* clang's OpenMP library is loaded by this name. */
	if (layer == LAYER_COMPILER && same(name, "libomp.so"))
		return true;
	/*
	 * A package's library may have no version in its name. Any other such file of the
	 * compiler's is left out, since the linker would find it in /usr/lib64.
	 */
	struct stat st;
	auto_free char *path = path_join(dir, name);
	return layer == LAYER_PACKAGES && text_ends_with(name, ".so") && lstat(path, &st) == 0 &&
	       S_ISREG(st.st_mode);
}

/* The name of the link to the entry `name` of `dir`, or NULL if it gets none. */
static const char *link_name(const struct box *box, const struct link_rule *rule, const char *dir,
			     const char *name)
{
	if (rule->pick == PICK_PLAIN_NAMES) {
		auto_free char *prefix = xasprintf("%s-", box->cell->platform->triple);
		return text_after(name, prefix);
	}
	if (rule->pick == PICK_SYSTEM)
		return profile_matches(profile("layers", "base"), "system_libraries", name) ? name
											    : NULL;
	if (picks_run_time(rule))
		return is_run_time_library(rule->layer, dir, name) ? name : NULL;
	return name;
}

static bool rule_applies(const struct box *box, const struct link_rule *rule)
{
	/* Programs that run on the host's glibc must not be handed another system's libraries. */
	bool is_of_system = rule->pick == PICK_GLIBC || rule->pick == PICK_SYSTEM;
	if (is_of_system && !box->isolation->runs_on_pinned_glibc)
		return false;
	if (rule->pick == PICK_CROSS_RUN_TIME && !cell_is_cross(box->cell))
		return false;
	if (rule->owner == OF_BUILDER && box->cell->builder != box_machine(box))
		return false;
	if (rule->layer == LAYER_BASELINE)
		return box->clean && box->cxx_runtime != CXX_FULL;
	return box_shows(box, rule->layer) || (box_has(box, rule->layer) && picks_run_time(rule));
}

/* Puts a symbolic link into the layer at `to`; or, if the box hides that layer, the file itself. */
static int link_file(struct assembly *assembly, enum layer layer, const char *from, const char *to,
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

static int apply_rule(struct assembly *assembly, const struct link_rule *rule, struct error *err)
{
	const struct box *box = assembly->box;
	if (!rule_applies(box, rule))
		return 0;
	auto_free char *layer_dir = box_layer_dir(box, rule->layer);
	auto_free char *folder = rule->from ? platform_expand(owner_of(box, rule), rule->from)
					    : box_compiler_libraries(box);
	bool is_set_apart =
		same(rule->to, "usr/lib64") && owner_of(box, rule) != box->cell->platform;
	auto_free char *dir = path_join(layer_dir, folder);
	if (!path_is_dir(dir))
		return 0;
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	if (path_list_at(AT_FDCWD, dir, &names, err) < 0)
		return -1;
	strvec_each (name, &names) {
		const char *link = link_name(box, rule, dir, name);
		if (!link || groups_have_library(&box->withheld, name))
			continue;
		auto_free char *from = path_join(folder, name);
		auto_free char *to =
			path_join(is_set_apart ? CROSS_BUILDER_LIBRARIES : rule->to, link);
		if (link_file(assembly, rule->layer, from, to, err) < 0)
			return -1;
	}
	return 0;
}

/* The compiler and the packages may each bring `library`, and only the newer can serve both. */
static int prefer_newer(struct assembly *assembly, const char *package, const char *library,
			struct error *err)
{
	const struct cell_pins *sets = &assembly->box->pins;
	if (assembly->box->clean && assembly->box->cxx_runtime != CXX_FULL)
		return 0;
	const struct pin *of_compiler = pins_find(&sets->of[LAYER_COMPILER]->pins, package);
	const struct pin *of_packages =
		box_has(assembly->box, LAYER_PACKAGES)
			? pins_find(&sets->of[LAYER_PACKAGES]->pins, package)
			: NULL;
	if (!of_compiler)
		return 0;
	/* In a cross cell that pin is the builder's, and the target's copy comes with its gcc. */
	const char *version = cell_is_cross(assembly->box->cell) ? sets->of[LAYER_COMPILER]->version
								 : of_compiler->version;
	if (of_packages && version_compare(of_packages->version, version) > 0)
		return 0;
	auto_free char *path = path_join("usr/lib64", library);
	auto_free char *folder = box_compiler_libraries(assembly->box);
	auto_free char *from = path_join(folder, library);
	auto_free char *layer_dir = box_layer_dir(assembly->box, LAYER_COMPILER);
	auto_free char *file = path_join(layer_dir, from);
	if (cell_is_cross(assembly->box->cell) && !path_exists(file))
		replace_text(&from, xasprintf("%s/lib/%s", assembly->box->cell->platform->triple,
					      library));
	return link_file(assembly, LAYER_COMPILER, from, path, err);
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
		auto_free char *target = translate_paths(assembly->box, link->value);
		if (tree_put_symlink(tree, link->key, target, err) < 0)
			return -1;
	}
	/* Programs for any other platform name their loader in /lib. */
	auto_free char *loader = path_join("usr/lib", cell->platform->loader);
	auto_free char *real = path_join("../lib64", cell->platform->loader);
	if (cell->platform != platform_default() && tree_put_symlink(tree, loader, real, err) < 0)
		return -1;
	if (!box_shows(assembly->box, LAYER_CUDA))
		return 0;
	auto_free char *versioned = xasprintf("usr/local/cuda-%s", cell->toolkit.minor.text);
	if (tree_put_dir(tree, "usr/local/cuda", err) < 0)
		return -1;
	return tree_put_symlink(tree, versioned, "cuda", err);
}

int root_assemble(struct assembly *assembly, struct error *err)
{
	for (size_t i = 0; i < COUNT(link_rules); i++)
		if (apply_rule(assembly, &link_rules[i], err) < 0)
			return -1;
	if (prefer_newer(assembly, "libstdcxx", "libstdc++.so.6", err) < 0 ||
	    prefer_newer(assembly, "libgcc", "libgcc_s.so.1", err) < 0 ||
	    make_skeleton(assembly, err) < 0 || aliases_link(assembly, err) < 0 ||
	    cross_add_to_root(assembly, err) < 0 || distribution_add(assembly, err) < 0 ||
	    box_uses_add_mount_points(assembly, err) < 0)
		return -1;
	return box_has(assembly->box, LAYER_SUPPORT) ? shim_install(assembly, err) : 0;
}
