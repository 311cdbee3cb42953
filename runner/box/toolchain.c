#include "box/toolchain.h"

#include "box/packages.h"
#include "box/translate.h"
#include "util/file.h"

#define PREFIX BOX_LAYERS "/compiler"
#define SUPPORT BOX_LAYERS "/support/lib"
/* Symbols taken from libstdc++.a stay private. Never ALL, which would hide the project's own. */
#define HIDE_ARCHIVE "--exclude-libs=libstdc++.a"

/* Where gcc has its files. They are searched for, since they move between releases. */
struct gcc_files {
	const char *triple; /* Only this target's are looked for. */
	char *gcc_dir;	    /* The first folder that the linker searches. */
	char *config;	    /* c++config.h */
};

static void gcc_files_clear(struct gcc_files *files)
{
	cleanup_free(&files->gcc_dir);
	cleanup_free(&files->config);
}

static int note_gcc_file(const struct tree_entry *entry, void *context, struct error *err)
{
	(void)err;
	struct gcc_files *files = context;
	if (!S_ISREG(entry->st.st_mode) || (files->triple && !strstr(entry->path, files->triple)))
		return 0;
	if (same(entry->name, "libgcc.a"))
		replace_text(&files->gcc_dir, path_dir(entry->path));
	else if (same(entry->name, "c++config.h"))
		replace_text(&files->config, xstrdup(entry->path));
	return 0;
}

static int put_in(struct assembly *assembly, const char *dir, const char *name, const char *text,
		  struct error *err)
{
	auto_free char *path = path_join(dir, name);
	return merge_text(assembly, path, text, err);
}

static int configure_gcc(struct assembly *assembly, const struct gcc_files *files,
			 struct error *err)
{
	auto_free char *path = path_join(files->gcc_dir, "specs");
	auto_clear(strbuf) struct strbuf specs = STRBUF_INIT;
	if (merge_read(assembly, path, &specs, err) < 0)
		return -1;
	auto_free char *rpath = translate_paths(assembly->box, "-rpath " PREFIX "/lib");
	strbuf_replace(&specs, rpath, "");
	strbuf_replace(&specs, "%include_noerr <conda.specs>", "");
	/* gcc misreads a specs file that ends in more than one empty line. */
	auto_free char *trimmed = text_trimmed(specs.data, specs.len);
	auto_free char *text = xasprintf("%s\n\n*link:\n+ " HIDE_ARCHIVE "\n\n", trimmed);
	return tree_put_text(&assembly->tree, path, text, err);
}

static int configure_clang(struct assembly *assembly, struct error *err)
{
	auto_clear(strbuf) struct strbuf options = STRBUF_INIT;
	strbuf_addf(&options, "--target=%s\n--gcc-toolchain=" PREFIX "\n-Wl," HIDE_ARCHIVE "\n",
		    assembly->box->cell->platform->triple);
	/* clang reads SOURCE_DATE_EPOCH only from version 16. */
	if (version_compare(assembly->box->pins.of[LAYER_COMPILER]->version, "16") < 0)
		strbuf_adds(&options, "-Wno-builtin-macro-redefined\n"
				      "'-D__DATE__=\"Jan  1 2000\"'\n'-D__TIME__=\"00:00:00\"'\n");
	return merge_text(assembly, "etc/clang.cfg", options.data, err);
}

static const char *baseline_dir(const struct box *box)
{
	return layer_row(LAYER_BASELINE)->is_in(box->cell) ? BOX_LAYERS "/baseline/lib"
							   : BOX_LAYERS "/support/baseline";
}

/*
 * The linker script that stands for libstdc++.so. The baseline is made as the manylinux images make
 * it: link to the libstdc++ of the glibc's day, and take from the compiler's libstdc++.a only the
 * symbols that the older library lacks.
 */
static char *libstdcxx_script(const struct box *box)
{
	if (box->cxx_runtime == CXX_FULL)
		return xstrdup("INPUT(/usr/lib64/libstdc++.so.6)\n");
	/* Before glibc 2.34, some members of the archive need libdl and libpthread. */
	auto_free char *glibc = box_sysroot(box);
	auto_free char *archive = xasprintf(
		SUPPORT "/libstdc++.a AS_NEEDED(%s/lib64/libdl.so.2 %s/lib64/libpthread.so.0)",
		glibc, glibc);
	if (box->cxx_runtime == CXX_STATIC)
		return xasprintf("GROUP(%s)\n", archive);
	return xasprintf("GROUP(%s/libstdc++.so.6 " SUPPORT "/libiostream.a %s)\n",
			 baseline_dir(box), archive);
}

/* The folder of the libgcc_s.so.1 to link to. */
static const char *libgcc_dir(const struct box *box)
{
	if (box->cxx_runtime != CXX_FULL)
		return baseline_dir(box);
	/* Translated, /usr/lib64 is in the root layer, which is made after the shim is linked. */
	return box->isolation->has_fixed_paths ? "/usr/lib64" : PREFIX "/lib";
}

static int choose_runtime(struct assembly *assembly, const struct gcc_files *files,
			  struct error *err)
{
	auto_free char *libstdcxx = libstdcxx_script(assembly->box);
	auto_free char *libgcc =
		xasprintf("GROUP(%s/libgcc_s.so.1 -lgcc)\n", libgcc_dir(assembly->box));
	if (put_in(assembly, files->gcc_dir, "libstdc++.so", libstdcxx, err) < 0 ||
	    put_in(assembly, files->gcc_dir, "libgcc_s.so", libgcc, err) < 0)
		return -1;

	if (!assembly->box->old_abi)
		return 0;
	auto_clear(strbuf) struct strbuf config = STRBUF_INIT;
	if (merge_read(assembly, files->config, &config, err) < 0)
		return -1;
	strbuf_replace(&config, "define _GLIBCXX_USE_CXX11_ABI 1",
		       "define _GLIBCXX_USE_CXX11_ABI 0");
	return tree_put_text(&assembly->tree, files->config, config.data, err);
}

static int link_cross_sysroots(struct assembly *assembly, struct error *err)
{
	const struct cell *cell = assembly->box->cell;
	/* A cross linker looks for a library's own needs in each -rpath below its sysroot. */
	static const char *const folders[] = {"/build", "/deps", "/home", "/opt", "/out", "/tmp"};
	for (size_t i = 0; i < COUNT(folders); i++) {
		auto_free char *link = xasprintf("%s%s", cell->platform->sysroot, folders[i]);
		if (tree_put_symlink(&assembly->tree, link, folders[i], err) < 0)
			return -1;
	}
	/* The builder's own gcc must not see /usr, which is the target's. */
	auto_free char *in_base = path_join(BOX_LAYERS "/base", cell->builder->sysroot);
	return tree_put_symlink(&assembly->tree, cell->builder->sysroot, in_base, err);
}

static int link_sysroot(struct assembly *assembly, struct error *err)
{
	const struct box *box = assembly->box;
	auto_free char *pinned = box_sysroot(box);
	auto_free char *seen = translate_paths(box, pinned);
	if (cell_is_cross(box->cell) && link_cross_sysroots(assembly, err) < 0)
		return -1;
	return box->isolation->link_sysroot(&assembly->tree, box->cell->platform->sysroot, seen,
					    err);
}

int toolchain_assemble(struct assembly *assembly, struct error *err)
{
	const struct cell *cell = assembly->box->cell;
	auto_clear(gcc_files) struct gcc_files files = {
		.triple = cell_is_cross(cell) ? cell->platform->triple : NULL};
	if (packages_assemble(assembly, err) < 0 ||
	    tree_walk(assembly->dir, note_gcc_file, &files, err) < 0)
		return -1;
	if (!files.gcc_dir || !files.config)
		return fail(err, "the pinned packages hold no whole gcc");

	if (link_sysroot(assembly, err) < 0)
		return -1;
	if (same(assembly->box->cell->compiler.family, "clang") &&
	    configure_clang(assembly, err) < 0)
		return -1;
	if (configure_gcc(assembly, &files, err) < 0)
		return -1;
	return choose_runtime(assembly, &files, err);
}
