#include "box/shim.h"

#include "box/translate.h"
#include "recipe/cpu.h"
#include "util/file.h"

/* In the root layer. clang looks here first for the toolkit's programs. */
#define CLANG_TOOLS "usr/clang-tools"

static void list_gcc_names(struct strvec *names, const struct cell *cell, const char *driver)
{
	strvec_push(names, driver);
	strvec_pushf(names, "%s-%s", driver, version_cut(cell->compiler.gcc.text, 1).text);
	strvec_pushf(names, "%s-%s", cell->platform->triple, driver);
}

static void list_names(struct strvec *names, const struct box *box)
{
	const struct cell *cell = box->cell;
	strvec_pushl(names, "gzip", "cc", "c++", NULL);
	strvec_pushf(names, "%s-cc", cell->platform->triple);
	strvec_pushf(names, "%s-c++", cell->platform->triple);
	list_gcc_names(names, cell, "gcc");
	list_gcc_names(names, cell, "g++");
	if (cell->fortran)
		list_gcc_names(names, cell, "gfortran");
	if (same(cell->compiler.family, "clang")) {
		strvec_pushl(names, "clang", "clang++", NULL);
		strvec_pushf(names, "clang-%s", version_cut(cell->compiler.version.text, 1).text);
		strvec_pushf(names, "clang++-%s", version_cut(cell->compiler.version.text, 1).text);
	}
	/* The script of shim_replace_nvcc() runs this one. */
	if (!box->isolation->can_mount && box_has(box, LAYER_CUDA))
		strvec_push(names, "nvcc");
}

/* CUDA 13 has dropped the option with which clang calls fatbinary. */
static bool stands_for_fatbinary(const struct box *box)
{
	return same(box->cell->compiler.family, "clang") && box_has(box, LAYER_CUDA) &&
	       version_compare(box->cell->toolkit.minor.text, "13.0") >= 0;
}

/* The options for the recipe's `cpu`. A box with clang has a gcc too. */
static void add_cpu(struct strbuf *text, const struct cell *cell)
{
	const struct cpu_level *level = cpu_level(cell->platform, cell->cpu);
	if (!level->rank)
		return;
	auto_free char *for_gcc = cpu_options(level, "gcc", cell->compiler.gcc.text);
	strbuf_addf(text, "gcc_cpu=%s\n", for_gcc);
	if (same(cell->compiler.family, "clang")) {
		auto_free char *for_clang =
			cpu_options(level, "clang", cell->compiler.version.text);
		strbuf_addf(text, "clang_cpu=%s\n", for_clang);
	}
}

/* The settings are in a file, since Bazel and others clear the environment. */
static int write_settings(struct assembly *root, struct error *err)
{
	const struct box *box = root->box;
	auto_free char *archs = strvec_join(&box->cell->archs, " ");
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	strbuf_adds(&text, "# Read by nvcc and the compilers.\n");
	strbuf_addf(&text, "compiler=%s\n", box->cell->compiler.family);
	strbuf_addf(&text, "compiler_version=%s\n", box->pins.of[LAYER_COMPILER]->version);
	strbuf_addf(&text, "triple=%s\n", box->cell->platform->triple);
	if (cell_is_cross(box->cell))
		strbuf_adds(&text, "cross=yes\n");
	strbuf_addf(&text, "cpu=%s\n", box->cell->platform->cpu);
	add_cpu(&text, box->cell);
	strbuf_addf(&text, "archs=%s\n", archs);
	strbuf_addf(&text, "force_arch=%s\n", box->cell->force_arch ? "yes" : "no");
	strbuf_addf(&text, "has_cuda=%s\n", box_has(box, LAYER_CUDA) ? "yes" : "no");
	if (box_has(box, LAYER_CUDA) && version_compare(box->cell->toolkit.minor.text, "11.2") >= 0)
		strbuf_adds(&text, "nvcc_threads=yes\n");
	strbuf_adds(&text, "base=" BOX_LAYERS "/base\n");
	strbuf_adds(&text, "toolchain=" BOX_LAYERS "/compiler\n");
	strbuf_adds(&text, "support=" BOX_LAYERS "/support\n");
	strbuf_adds(&text, "cuda=" BOX_CUDA "\n");
	/* By way of /usr/bin, which paths mode knows how to translate. */
	if (stands_for_fatbinary(box))
		strbuf_adds(&text, "clang_tools=/usr/bin/../../" CLANG_TOOLS "\n");
	strbuf_addf(&text, "fixed_paths=%s\n", box->isolation->has_fixed_paths ? "yes" : "no");
	return merge_text(root, "etc/cudabox/shim.conf", text.data, err);
}

/* Apart from the other settings, which a compile reads, and which so go into its key. */
static int write_cache_settings(struct assembly *root, struct error *err)
{
	const struct box *box = root->box;
	auto_free char *minor = box_neutral_python_minor(box);
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	strbuf_adds(&text, "# Read by the compile cache.\n");
	/* The support layer's id covers those of the base and the compiler. */
	strbuf_addf(&text, "toolchain=%s %s\n", box->ids[LAYER_SUPPORT].hex,
		    box->ids[LAYER_BASELINE].hex);
	strbuf_addf(&text, "toolkit=%s\n",
		    box_has(box, LAYER_CUDA) ? box->ids[LAYER_CUDA].hex : "none");
	strbuf_addf(&text, "box=%s\n", box->ids[LAYER_ROOT].hex);
	strbuf_addf(&text, "python_minor=%s\n", minor);
	return merge_text(root, "etc/cudabox/cache.conf", text.data, err);
}

int shim_install(struct assembly *root, struct error *err)
{
	auto_free char *dir = box_layer_dir(root->box, LAYER_SUPPORT);
	auto_clear(tree) struct tree support = TREE_INIT;
	struct tree_entry shim;
	if (tree_open(&support, dir, err) < 0 || tree_find(&support, "bin/shim", &shim, err) < 0)
		return -1;
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	list_names(&names, root->box);
	/* Real files, not links: some build systems call a compiler by its resolved path. */
	strvec_each (name, &names) {
		auto_free char *path = path_join("usr/bin", name);
		if (tree_put_shared(&root->tree, path, &shim, err) < 0)
			return -1;
	}
	if (stands_for_fatbinary(root->box) &&
	    tree_put_shared(&root->tree, CLANG_TOOLS "/fatbinary", &shim, err) < 0)
		return -1;
	if (write_settings(root, err) < 0 || write_cache_settings(root, err) < 0)
		return -1;
	return tree_put_text(&root->tree, "etc/ld.so.preload",
			     BOX_LAYERS "/support/lib/libeveryone.so\n", err);
}

int shim_replace_nvcc(struct assembly *cuda, const struct stat *real, struct error *err)
{
	/* box_plan() mounts the shim over this empty file. */
	if (cuda->box->isolation->can_mount)
		return tree_put_text(&cuda->tree, "bin/nvcc", "", err);
	auto_free char *shim = translate_paths(cuda->box, "/usr/bin/nvcc");
	auto_free char *script = xasprintf("#!/bin/sh\nexec %s \"$@\"\n", shim);
	return tree_put_bytes(&cuda->tree, "bin/nvcc", script, strlen(script), real, err);
}
