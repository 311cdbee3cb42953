#include "box/toolchain.h"

#include "box/packages.h"
#include "box/paths.h"
#include "util/file.h"

#define PREFIX BOX_LAYERS "/compiler"
#define BASELINE BOX_LAYERS "/baseline/lib"
#define SUPPORT BOX_LAYERS "/support/lib"
/* Before glibc 2.34, some of its members need these two. */
#define GLIBC BOX_LAYERS "/base/" BOX_SYSROOT
#define ARCHIVE                                                                      \
	SUPPORT "/libstdc++.a AS_NEEDED(" GLIBC "/lib64/libdl.so.2 " GLIBC "/lib64/" \
		"libpthread.so.0)"
/* Symbols taken from the archive stay private. Never ALL, which would hide the project's own. */
#define HIDE_ARCHIVE "--exclude-libs=libstdc++.a"

/* These have moved between releases of the packages. */
struct places {
	char *gcc_dir; /* The first folder that the linker searches. */
	char *config;  /* c++config.h */
};

static void places_clear(struct places *places)
{
	cleanup_free(&places->gcc_dir);
	cleanup_free(&places->config);
}

static int note_place(const struct tree_entry *entry, void *context, struct error *err)
{
	(void)err;
	struct places *places = context;
	if (!S_ISREG(entry->st.st_mode))
		return 0;
	if (same(entry->name, "libgcc.a"))
		replace_text(&places->gcc_dir, path_dir(entry->path));
	else if (same(entry->name, "c++config.h"))
		replace_text(&places->config, xstrdup(entry->path));
	return 0;
}

static int put_in(struct assembly *assembly, const char *dir, const char *name, const char *text,
		  struct error *err)
{
	auto_free char *path = path_join(dir, name);
	return merge_text(assembly, path, text, err);
}

static int configure_gcc(struct assembly *assembly, const struct places *places, struct error *err)
{
	auto_free char *path = path_join(places->gcc_dir, "specs");
	auto_clear(strbuf) struct strbuf specs = STRBUF_INIT;
	if (merge_read(assembly, path, &specs, err) < 0)
		return -1;
	auto_free char *rpath = paths_translate(assembly->box, NULL, "-rpath " PREFIX "/lib");
	strbuf_replace(&specs, rpath, "");
	strbuf_replace(&specs, "%include_noerr <conda.specs>", "");
	/* A file that ends in more than one empty line is misread. */
	auto_free char *trimmed = text_trimmed(specs.data, specs.len);
	auto_free char *text = xasprintf("%s\n\n*link:\n+ " HIDE_ARCHIVE "\n\n", trimmed);
	return tree_put_text(&assembly->tree, path, text, err);
}

static int configure_clang(struct assembly *assembly, struct error *err)
{
	auto_clear(strbuf) struct strbuf options = STRBUF_INIT;
	strbuf_adds(&options,
		    "--target=" BOX_TRIPLE "\n--gcc-toolchain=" PREFIX "\n-Wl," HIDE_ARCHIVE "\n");
	/* clang reads SOURCE_DATE_EPOCH only from version 16. */
	if (version_compare(assembly->box->pins.of[LAYER_COMPILER]->version, "16") < 0)
		strbuf_adds(&options, "-Wno-builtin-macro-redefined\n"
				      "'-D__DATE__=\"Jan  1 2000\"'\n'-D__TIME__=\"00:00:00\"'\n");
	return merge_text(assembly, "etc/clang.cfg", options.data, err);
}

/*
 * The baseline is made as the manylinux images make it: link to the libstdc++ of the glibc's day,
 * and take from the compiler's archive only the symbols that it lacks.
 */
static int choose_runtime(struct assembly *assembly, const struct places *places, struct error *err)
{
	enum cxx_runtime runtime = assembly->box->cxx_runtime;
	const char *shared = runtime != CXX_FULL	  ? BASELINE
			     : box_is_bare(assembly->box) ? PREFIX "/lib"
							  : "/usr/lib64";
	static const char *const libstdcxx[] = {
		[CXX_BASELINE] = "GROUP(" BASELINE "/libstdc++.so.6 " SUPPORT
				 "/libiostream.a " ARCHIVE ")\n",
		[CXX_STATIC] = "GROUP(" ARCHIVE ")\n",
		[CXX_FULL] = "INPUT(/usr/lib64/libstdc++.so.6)\n",
	};
	auto_free char *libgcc = xasprintf("GROUP(%s/libgcc_s.so.1 -lgcc)\n", shared);
	if (put_in(assembly, places->gcc_dir, "libstdc++.so", libstdcxx[runtime], err) < 0 ||
	    put_in(assembly, places->gcc_dir, "libgcc_s.so", libgcc, err) < 0)
		return -1;

	if (!assembly->box->old_abi)
		return 0;
	auto_clear(strbuf) struct strbuf config = STRBUF_INIT;
	if (merge_read(assembly, places->config, &config, err) < 0)
		return -1;
	strbuf_replace(&config, "define _GLIBCXX_USE_CXX11_ABI 1",
		       "define _GLIBCXX_USE_CXX11_ABI 0");
	return tree_put_text(&assembly->tree, places->config, config.data, err);
}

/* The compiler's own sysroot is the box itself; without namespaces, the pinned glibc. */
static int link_sysroot(struct assembly *assembly, struct error *err)
{
	auto_free char *glibc = paths_translate(assembly->box, NULL, GLIBC);
	if (box_is_bare(assembly->box))
		return tree_put_symlink(&assembly->tree, BOX_SYSROOT, glibc, err);
	static const char *const links[][2] = {{BOX_SYSROOT "/usr", "/usr"},
					       {BOX_SYSROOT "/lib", "/usr/lib64"},
					       {BOX_SYSROOT "/lib64", "/usr/lib64"}};
	for (size_t i = 0; i < COUNT(links); i++)
		if (tree_put_symlink(&assembly->tree, links[i][0], links[i][1], err) < 0)
			return -1;
	return 0;
}

int toolchain_assemble(struct assembly *assembly, struct error *err)
{
	auto_clear(places) struct places places = {0};
	if (packages_assemble(assembly, err) < 0 ||
	    tree_walk(assembly->dir, note_place, &places, err) < 0)
		return -1;
	if (!places.gcc_dir || !places.config)
		return fail(err, "the pinned packages hold no whole gcc");

	if (link_sysroot(assembly, err) < 0)
		return -1;
	if (same(assembly->box->cell->compiler.family, "clang") &&
	    configure_clang(assembly, err) < 0)
		return -1;
	return configure_gcc(assembly, &places, err) < 0 ? -1
							 : choose_runtime(assembly, &places, err);
}
