#include "box/sysconfig.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "recipe/python.h"
#include "util/file.h"

/* Py_ENABLE_SHARED stays 0: with 1, some build tools would link every extension to the library. */
static int rename_library(struct assembly *assembly, const char *path, const char *stem,
			  struct error *err)
{
	static const struct {
		const char *name, *ending;
	} variables[] = {{"LIBRARY", ".so"},
			 {"LDLIBRARY", ".so"},
			 {"BLDLIBRARY", ".so"},
			 {"INSTSONAME", ".so.1.0"}};
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	if (merge_read(assembly, path, &text, err) < 0)
		return -1;
	for (size_t i = 0; i < COUNT(variables); i++) {
		const char *name = variables[i].name;
		auto_free char *old = xasprintf("'%s': '%s.a'", name, stem);
		auto_free char *new = xasprintf("'%s': '%s%s'", name, stem, variables[i].ending);
		strbuf_replace(&text, old, new);
	}
	return tree_put_text(&assembly->tree, path, text.data, err);
}

/* Some of conda-forge's Pythons link extensions with -B and a folder that has an ld of their own.
 */
static int use_cross_linker(struct tree *tree, struct error *err)
{
	static const char *const linkers[] = {"compiler_compat/ld",
					      "share/python_compiler_compat/ld"};
	for (size_t i = 0; i < COUNT(linkers); i++)
		if (tree_has(tree, linkers[i]) &&
		    tree_put_symlink(tree, linkers[i], "/usr/bin/ld", err) < 0)
			return -1;
	return 0;
}

int sysconfig_mend(struct assembly *assembly, struct error *err)
{
	struct tree *tree = &assembly->tree;
	if (cell_is_cross(assembly->box->cell) && use_cross_linker(tree, err) < 0)
		return -1;
	const char *python = assembly->box->cell->python;
	/* Before 3.8, the library's name has a letter for the memory allocator. */
	bool has_letter = version_compare(version_cut(python, 2).text, "3.8") < 0;
	auto_free char *stem =
		xasprintf("libpython%s%s", python_series(python).text, has_letter ? "m" : "");
	auto_free char *shared = xasprintf("lib/%s.so", stem);
	auto_free char *archive = xasprintf("lib/%s.a", stem);
	if (!tree_has(tree, shared) || tree_has(tree, archive))
		return 0;

	auto_free char *modules = xasprintf("lib/python%s", python_series(python).text);
	auto_free char *dir = path_join(assembly->dir, modules);
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	if (path_is_dir(dir) && path_list_at(AT_FDCWD, dir, &names, err) < 0)
		return -1;
	strvec_each (name, &names) {
		auto_free char *path = path_join(modules, name);
		if (fnmatch("_sysconfigdata*.py", name, 0) == 0 &&
		    rename_library(assembly, path, stem, err) < 0)
			return -1;
		if (!text_after(name, "config-"))
			continue;
		/* This folder is LIBPL, where the library of a static Python is looked for. */
		auto_free char *link = path_join(path, path_name(shared));
		auto_free char *target = path_join("../..", path_name(shared));
		if (tree_put_symlink(tree, link, target, err) < 0)
			return -1;
	}
	return 0;
}
