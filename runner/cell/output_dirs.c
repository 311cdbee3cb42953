#include "cell/output_dirs.h"

#include <fnmatch.h>

#include "inspect/facts.h"
#include "inspect/host_fit.h"
#include "record/manifest.h"
#include "util/file.h"

/* The loader splits at both, and expands a word that starts with '$'. */
static bool fits_in_search_path(const char *dir)
{
	return !strpbrk(dir, ":;$");
}

static enum binary_kind kind_of(const json_t *manifest, const char *name)
{
	return facts_kind(json_object_get(manifest_audit(manifest), name));
}

static bool is_command(const json_t *manifest, const char *name, const char *dir)
{
	auto_free char *enclosed = xasprintf("/%s/", dir);
	if (strstr(enclosed, "/libexec/") || !fits_in_search_path(dir))
		return false;
	enum binary_kind kind = kind_of(manifest, name);
	if (kind != BINARY_UNKNOWN)
		return kind == BINARY_PROGRAM;
	/* A script or a link counts only where commands are expected. */
	const json_t *output = json_object_get(manifest_outputs(manifest), name);
	if (same(path_name(dir), "bin"))
		return true;
	return same(dir, ".") && json_is_true(json_object_get(output, "executable"));
}

static char *dir_of(const char *name)
{
	auto_free char *path = json_name_to_bytes(name);
	return path_dir(path);
}

void output_dirs_of_programs(const json_t *manifest, struct strvec *dirs)
{
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	auto_clear(strvec) struct strvec found = STRVEC_INIT;
	json_get_keys(manifest_outputs(manifest), &names);
	strvec_each (name, &names) {
		auto_free char *dir = dir_of(name);
		if (is_command(manifest, name, dir))
			strvec_push_new(&found, dir);
	}
	static const char *const first[] = {"bin", "."};
	for (size_t i = 0; i < COUNT(first); i++)
		if (strvec_has(&found, first[i]))
			strvec_push(dirs, first[i]);
	strvec_each (dir, &found)
		strvec_push_new(dirs, dir);
}

void output_dirs_of_libraries(const json_t *manifest, struct strvec *dirs)
{
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	auto_clear(strvec) struct strvec found = STRVEC_INIT;
	auto_clear(strvec) struct strvec barred = STRVEC_INIT;
	json_get_keys(manifest_outputs(manifest), &names);
	strvec_each (name, &names) {
		if (fnmatch("lib*.so*", path_name(name), 0) != 0)
			continue;
		auto_free char *dir = dir_of(name);
		bool is_usual = same(dir, ".") || same(dir, "lib") || same(dir, "lib64");
		/* The outputs find such a copy by their RPATH, so nothing else need get it. */
		if (host_fit_is_shared(manifest_platform(manifest), path_name(name)))
			strvec_push_new(&barred, dir);
		else if (is_usual && kind_of(manifest, name) == BINARY_LIBRARY)
			strvec_push_new(&found, dir);
	}
	strvec_each (dir, &found)
		if (!strvec_has(&barred, dir))
			strvec_push(dirs, dir);
}

char *output_dirs_first_program(const json_t *manifest)
{
	auto_clear(strvec) struct strvec dirs = STRVEC_INIT;
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	output_dirs_of_programs(manifest, &dirs);
	json_get_keys(manifest_audit(manifest), &names);
	strvec_each (dir, &dirs) {
		strvec_each (name, &names) {
			auto_free char *its_dir = dir_of(name);
			if (same(its_dir, dir) && kind_of(manifest, name) == BINARY_PROGRAM)
				return xstrdup(path_name(name));
		}
	}
	return NULL;
}
