#include "init/crates.h"

#include "config/toml.h"
#include "init/folders.h"
#include "util/file.h"
#include "util/text.h"

enum { FILE_LIMIT = 2 << 20 };

/* NULL if it is absent or broken. Cargo will say what is wrong with it. */
static json_t *read_toml(struct tree *tree, const char *dir, const char *name)
{
	auto_free char *path = path_join(dir, name);
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	struct error ignored = ERROR_INIT;
	if (!tree_read_file(tree, path, FILE_LIMIT, &text))
		return NULL;
	return toml_parse(path, text.data, text.len, &ignored);
}

/* The nearest such file in `dir` or above it, as cargo looks for its lock and its settings. */
static json_t *read_nearest(struct tree *tree, const char *dir, const char *name)
{
	auto_free char *at = xstrdup(dir);
	json_t *found;
	while (!(found = read_toml(tree, at, name)) && !same(at, ".") && !same(at, "/"))
		replace_text(&at, path_dir(at));
	return found;
}

/* The one that maturin is told of, or else the one nearest below the main build file; or NULL. */
static char *find_manifest(const struct scan *scan, struct tree *tree, const struct strvec *paths)
{
	auto_json json_t *pyproject = read_toml(tree, scan->dir, "pyproject.toml");
	const char *named = json_string_value(toml_get(pyproject, "tool.maturin.manifest-path"));
	if (named) {
		auto_free char *path = path_join(scan->dir, named);
		return path_normalize(path);
	}
	const char *nearest = NULL;
	strvec_each (path, paths) {
		bool is_below = same(scan->dir, ".") || path_below(path, scan->dir);
		if (is_below && same(path_name(path), "Cargo.toml") &&
		    (!nearest || strlen(path) < strlen(nearest)))
			nearest = path;
	}
	return xstrdup(nearest);
}

/* Whether a manifest, or a table in it, has a dependency that is no folder. */
static bool names_a_crate(const json_t *table, bool is_dependencies)
{
	const char *key;
	json_t *value;
	json_each (table, key, value) {
		if (is_dependencies ? !json_object_get(value, "path")
				    : names_a_crate(value, text_ends_with(key, "dependencies")))
			return true;
	}
	return false;
}

static bool locks_a_crate(const json_t *lock)
{
	size_t i;
	json_t *package;
	json_array_foreach (json_object_get(lock, "package"), i, package)
		if (json_object_get(package, "source"))
			return true;
	return false;
}

/* Without a lock, a crate of the project's own may be the one that has the dependency. */
static bool any_names_a_crate(struct tree *tree, const struct strvec *paths, const char *manifest)
{
	strvec_each (path, paths) {
		if (!same(path_name(path), "Cargo.toml"))
			continue;
		auto_free char *dir = path_dir(path);
		auto_json json_t *toml = read_toml(tree, dir, "Cargo.toml");
		if ((same(path, manifest) || folder_is_main(dir)) && names_a_crate(toml, false))
			return true;
	}
	return false;
}

void crates_find(struct scan *scan, struct tree *tree, const struct strvec *paths)
{
	auto_free char *manifest = find_manifest(scan, tree, paths);
	if (!manifest)
		return;
	auto_json json_t *settings = read_nearest(tree, scan->dir, ".cargo/config.toml");
	if (!settings)
		settings = read_nearest(tree, scan->dir, ".cargo/config");
	const char *name;
	json_t *source;
	json_each (json_object_get(settings, "source"), name, source) {
		bool is_vendored = json_object_get(source, "directory") ||
				   json_object_get(source, "local-registry");
		if (is_vendored)
			return;
		const char *mirror = json_get_text(source, "replace-with");
		if (text_is_made_of(mirror, LETTERS DIGITS "_-"))
			strvec_push_new(&scan->crate_mirrors, mirror);
	}
	auto_free char *dir = path_dir(manifest);
	auto_json json_t *lock = read_nearest(tree, dir, "Cargo.lock");
	if (lock ? !locks_a_crate(lock) : !any_names_a_crate(tree, paths, manifest))
		return;
	strvec_push(&scan->clues, "crates");
	if (lock)
		strvec_push(&scan->clues, "cargo lock");
	auto_free char *from = path_join("/", scan->dir), *to = path_join("/", manifest);
	auto_free char *normal = path_normalize(from);
	scan->cargo_manifest = path_relative(to, normal);
	if (!same(scan->cargo_manifest, "Cargo.toml"))
		strvec_push(&scan->clues, "manifest elsewhere");
}
