#include "bundle/nvidia.h"

#include "inspect/copies.h"
#include "inspect/facts.h"
#include "util/file.h"

static bool is_in_toolkit_list(const char *key, const char *text)
{
	return profile_matches(profile("bundles", "toolkit"), key, text);
}

bool nvidia_made(const struct box *box, enum layer layer, const char *path)
{
	const char *inside = originals_path_in(box, layer, path);
	if (layer == LAYER_CUDA)
		return !is_in_toolkit_list("open", inside);
	if (copies_is_nvidias(path, NULL))
		return true;
	/* A group's globs are wide, and a project in [use] may have a libcublas_helper.so. */
	return inside &&
	       (groups_find_nvidias(path_name(path)) || strstr(inside, "site-packages/nvidia/"));
}

bool nvidia_allows(const char *name)
{
	array_each (section, profile_file("bundles"))
		if (text_after(section->name, "licence ") &&
		    profile_matches(section, "files", name))
			return true;
	return false;
}

bool nvidia_bars(const struct box *box, enum layer layer, const char *path)
{
	const char *name = path_name(path);
	return is_in_toolkit_list("programs", name) ||
	       (nvidia_made(box, layer, path) && !nvidia_allows(name));
}

static bool is_stub(const char *path)
{
	auto_free char *dir = path_dir(path);
	return same(path_name(dir), "stubs");
}

static bool may_pass_on(const struct box *box, const struct original *original)
{
	if (!nvidia_made(box, original->layer, original->path))
		return true;
	return !original->is_changed && !is_stub(original->path) &&
	       nvidia_allows(path_name(original->path));
}

/* The toolkit has some files under several names, and any one that is allowed will do. */
static bool has_allowed_original(const struct box *box, const struct originals *originals,
				 const char *output)
{
	array_each (original, originals)
		if (same(original->output, output) && may_pass_on(box, original))
			return true;
	return false;
}

static int refuse(const char *output, const char *what, struct error *err)
{
	fail_check(err, "/out/%s is NVIDIA's %s, which its licence does not let you pass on",
		   output, what);
	return fail_advise(err,
			   "Do not install it, or remove it from /out at the end of 'install'.");
}

static int refuse_copy(const struct original *original, struct error *err)
{
	const char *name = path_name(original->path);
	if (is_stub(original->path)) {
		auto_free char *stub = xasprintf("stub of %s", name);
		return refuse(original->output, stub, err);
	}
	if (!nvidia_allows(name))
		return refuse(original->output, name, err);
	fail_check(err,
		   "/out/%s is a changed copy of NVIDIA's %s, which may be passed on only as it is",
		   original->output, name);
	return fail_advise(err, "Do not strip or patch it. Or leave it out of /out: the bundle "
				"brings what the outputs load.");
}

/* This catches what has come with the source or a wheel, and what lies in an archive. */
static int check_by_name(struct staging *staging, const char *path, const json_t *facts,
			 struct error *err)
{
	const char *name = path_name(path), *soname = facts_text(facts, FACT_SONAME);
	if (facts_kind(facts) == BINARY_PROGRAM && is_in_toolkit_list("programs", name))
		return refuse(path, name, err);
	if (!copies_is_nvidias(path, facts))
		return 0;
	pathset_add(&staging->nvidias, path);
	if (!nvidia_allows(*soname ? soname : name))
		return refuse(path, *soname ? soname : name, err);
	return 0;
}

int nvidia_check_outputs(struct staging *staging, const struct originals *originals,
			 const json_t *audit, struct error *err)
{
	array_each (original, originals) {
		if (!has_allowed_original(staging->box, originals, original->output))
			return refuse_copy(original, err);
		if (nvidia_made(staging->box, original->layer, original->path))
			pathset_add(&staging->nvidias, original->output);
	}
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	json_get_keys(audit, &names);
	strvec_each (name, &names) {
		auto_free char *path = json_name_to_bytes(name);
		if (check_by_name(staging, path, json_object_get(audit, name), err) < 0)
			return -1;
	}
	return 0;
}
