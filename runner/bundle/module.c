#include "bundle/module.h"

#include <ctype.h>
#include <fcntl.h>

#include "inspect/host_fit.h"
#include "outputs/box_paths.h"
#include "record/modulefile.h"

/* From the modulefile's folder. */
#define TOP "../../.."

static bool is_folder(const struct staging *staging, const char *dir)
{
	auto_free char *path = path_join(staging->dir, dir);
	return path_is_dir(path);
}

static void push_folder(struct strvec *dirs, const char *dir)
{
	struct error ignored = ERROR_INIT;
	auto_free char *path = same(dir, ".") ? xstrdup(TOP) : path_join(TOP, dir);
	if (modulefile_check_path(path, &ignored) == 0)
		strvec_push_new(dirs, path);
}

static bool top_has_program(const struct staging *staging)
{
	struct error ignored = ERROR_INIT;
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	path_list_at(staging->tree.fd, ".", &names, &ignored);
	strvec_each (name, &names) {
		struct stat st;
		if (fstatat(staging->tree.fd, name, &st, 0) == 0 && S_ISREG(st.st_mode) &&
		    st.st_mode & S_IXUSR && !strstr(name, ".so"))
			return true;
	}
	return false;
}

/* Programs elsewhere count only if these two folders have none: they may be helpers or tests. */
static void add_programs(const struct staging *staging, const struct dynamic_files *files,
			 struct strbuf *text)
{
	auto_clear(strvec) struct strvec dirs = STRVEC_INIT;
	if (is_folder(staging, "bin"))
		push_folder(&dirs, "bin");
	if (top_has_program(staging))
		push_folder(&dirs, ".");
	bool has_usual = dirs.count > 0;
	array_each (binary, &files->binaries) {
		auto_free char *dir = path_dir(binary->path);
		if (!has_usual && binary->linkage.is_program)
			push_folder(&dirs, dir);
	}
	modulefile_prepend(text, "PATH", &dirs);
}

static void add_for_builds(const struct staging *staging, struct strbuf *text)
{
	static const char *const pkgconfig[] = {"lib/pkgconfig", "lib64/pkgconfig",
						"share/pkgconfig"};
	static const char *const cmake[] = {"include", "lib/cmake", "lib64/cmake", "share/cmake"};
	auto_clear(strvec) struct strvec dirs = STRVEC_INIT;
	for (size_t i = 0; i < COUNT(pkgconfig); i++)
		if (is_folder(staging, pkgconfig[i]))
			push_folder(&dirs, pkgconfig[i]);
	modulefile_prepend(text, "PKG_CONFIG_PATH", &dirs);
	strvec_clear(&dirs);
	for (size_t i = 0; i < COUNT(cmake); i++)
		if (is_folder(staging, cmake[i]))
			push_folder(&dirs, ".");
	modulefile_prepend(text, "CMAKE_PREFIX_PATH", &dirs);
}

static void add_python(const struct staging *staging, struct strbuf *text)
{
	auto_clear(strvec) struct strvec dirs = STRVEC_INIT;
	auto_free char *site = staging->box->cell->python ? box_site_packages(staging->box) : NULL;
	if (site && is_folder(staging, site))
		push_folder(&dirs, site);
	modulefile_prepend(text, "PYTHONPATH", &dirs);
}

/* The first library in the folder that the target's own programs would load too; or NULL. */
static char *first_shared(const struct staging *staging, const char *dir)
{
	struct error ignored = ERROR_INIT;
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	path_list_at(staging->tree.fd, dir, &names, &ignored);
	strvec_each (name, &names)
		if (host_fit_is_shared(staging->box->cell->platform, name))
			return xstrdup(name);
	return NULL;
}

/* A script has no RPATH. For all else the variable is left alone, since it reaches every program.
 */
static void add_for_scripts(const struct staging *staging, struct strbuf *text)
{
	if (!staging->for_scripts.count)
		return;
	auto_free char *names = box_paths_name_files(&staging->for_scripts);
	auto_free char *shared = first_shared(staging, staging->lib_dir);
	auto_free char *module = shared ? xasprintf("its module leaves that to you, since %s there "
						    "would reach every program",
						    shared)
					: xstrdup("its module sets that");
	step_runner_note(staging->runner,
			 "a script names %s, and finds that in the bundle only with %s/ on "
			 "LD_LIBRARY_PATH;\n%s",
			 names, staging->lib_dir, module);
	auto_clear(strvec) struct strvec dirs = STRVEC_INIT;
	if (!shared)
		push_folder(&dirs, staging->lib_dir);
	modulefile_prepend(text, "LD_LIBRARY_PATH", &dirs);
}

/* NAME_ROOT, as a shell can spell it. */
static char *root_variable(const char *name)
{
	char *variable = xasprintf("%s%s_ROOT", isdigit((unsigned char)*name) ? "_" : "", name);
	for (char *c = variable; *c; c++)
		*c = isalnum((unsigned char)*c) ? (char)toupper((unsigned char)*c) : '_';
	return variable;
}

int module_add(struct staging *staging, const struct dynamic_files *files, const char *name,
	       struct error *err)
{
	const struct cell *cell = staging->box->cell;
	auto_free char *description = xasprintf("%s, built for %s", cell->project, cell->name);
	auto_free char *variable = root_variable(name);
	auto_free char *path = xasprintf("share/modulefiles/%s/%s", name, cell->name);
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	modulefile_start(&text, description);
	modulefile_set_path(&text, variable, TOP);
	add_programs(staging, files, &text);
	add_for_builds(staging, &text);
	add_python(staging, &text);
	add_for_scripts(staging, &text);
	return staging_put_text(staging, path, text.data, err);
}
