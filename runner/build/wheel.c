#include "build/wheel.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "inspect/audit.h"
#include "inspect/members.h"
#include "recipe/torch.h"
#include "record/manifest.h"

/* A wheel of NVIDIA's, or torch: a section of profiles/python.ini. */
struct provider {
	const struct ini_section *section;
	char *name;
	char *folder; /* In site-packages. */
};

struct providers {
	struct provider *items;
	size_t count;
};

static void providers_clear(struct providers *providers)
{
	array_each (provider, providers) {
		cleanup_free(&provider->name);
		cleanup_free(&provider->folder);
	}
	cleanup_free(&providers->items);
}

/* Those whose libraries are not bundled. */
static void list_providers(struct providers *providers, const struct cell *cell)
{
	struct short_text major = version_cut(cell->toolkit.minor.text, 1);
	array_each (section, profile_file("python")) {
		const char *library = text_after(section->name, "nvidia ");
		if (same(section->name, "torch") && !strvec_has(&cell->wheel.bundle, "torch"))
			*array_push(providers) =
				(struct provider){section, xstrdup("torch"), xstrdup("torch/lib")};
		if (!library || strvec_has(&cell->wheel.bundle, library))
			continue;
		const char *wheel = profile_value(section, "wheel");
		bool shared = version_compare(major.text, "13") >= 0 &&
			      !profile_value(section, "separate");
		*array_push(providers) = (struct provider){
			section, shared ? xstrdup(wheel) : xasprintf("%s-cu%s", wheel, major.text),
			shared ? xasprintf("nvidia/cu%s/lib", major.text)
			       : xasprintf("nvidia/%s/lib", profile_value(section, "folder"))};
	}
}

static void leave_out(json_t *left_out, const struct ini_section *section, const char *folder)
{
	auto_clear(strvec) struct strvec globs = STRVEC_INIT;
	profile_list(&globs, section, "libraries");
	strvec_each (glob, &globs)
		json_object_set_new(left_out, glob,
				    folder ? json_pack("[s]", folder) : json_array());
}

static char *platform_of(const struct cell *cell)
{
	return xasprintf("manylinux_2_%s_x86_64", strchr(cell->glibc, '.') + 1);
}

static char *repair_settings(const struct cell *cell)
{
	json_t *left_out = json_object();
	auto_clear(providers) struct providers providers = {0};
	list_providers(&providers, cell);
	array_each (provider, &providers)
		leave_out(left_out, provider->section, provider->folder);
	leave_out(left_out, profile("gpus", "driver"), NULL);
	auto_free char *platform = platform_of(cell);
	auto_json json_t *settings =
		json_pack("{s:s, s:o, s:o}", "platform", platform, "left_out", left_out,
			  "local_version", json_text(cell->wheel.local_version));
	return json_dumps(settings, JSON_COMPACT);
}

int wheel_build(struct journal *journal, struct step_call call, struct error *err)
{
	const struct cell *cell = call.box->cell;
	auto_free char *dir = text_quoted(cell->wheel.dir);
	const char *own = cell->scripts[STEP_WHEEL];
	auto_free char *build =
		xasprintf("cd -- %s\n%s", dir,
			  own ? own
			      : "python " WHEEL_SCRIPTS "/backend.py check .\npython " WHEEL_SCRIPTS
				"/backend.py build . $WHEEL_DIR");
	call.step = STEP_WHEEL;
	call.script = build;
	if (journal_step(journal, &call, err) < 0)
		return -1;

	auto_free char *settings = repair_settings(cell);
	/* The libraries that [build] has installed may be among those to bundle. */
	auto_free char *repair = xasprintf(
		"cd -- %s\nPATH=" BOX_LAYERS "/repair/bin:$PATH "
		"LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}/out/lib:/out/lib64 "
		"python -I " WHEEL_SCRIPTS "/repair.py /out $WHEEL_DIR dist",
		dir);
	call.step = STEP_REPAIR;
	call.script = repair;
	call.variable = "CUDABOX_REPAIR";
	call.value = settings;
	return journal_step(journal, &call, err);
}

const char *wheel_name(const json_t *manifest)
{
	const char *path;
	json_t *output;
	json_object_foreach (json_object_get(manifest, "outputs"), path, output)
		if (text_ends_with(path, ".whl") && !strchr(path, '/') &&
		    json_object_get(output, "sha256") && !strstr(path, "-linux_"))
			return path;
	return NULL;
}

void wheel_check_tag(const struct cell *cell, const json_t *manifest, struct strvec *faults)
{
	const char *name = wheel_name(manifest), *tag = name ? strstr(name, "manylinux_2_") : NULL;
	auto_free char *platform = platform_of(cell);
	if (!name)
		strvec_pushf(faults, "the wheel meets no manylinux policy, let alone %s", platform);
	else if (tag && !strstr(name, platform) && version_compare(tag, platform) > 0)
		strvec_pushf(faults, "%s misses %s; auditwheel's reasons are in the log", name,
			     platform);
}

static int read_requirements(const char *path, struct strvec *requirements, struct error *err)
{
	auto_clear(mapping) struct bytes bytes = {0};
	if (file_map_at(AT_FDCWD, path, &bytes, err) < 0)
		return -1;
	auto_clear(members) struct members members = members_open(bytes);
	int more;
	while ((more = members_next(&members, err)) > 0 &&
	       fnmatch("*.dist-info/METADATA", members.name, FNM_PATHNAME) != 0)
		continue;
	if (more <= 0 || members_read(&members, SIZE_MAX, err) < 0)
		return more ? -1 : 0;
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	strvec_split(&lines, members.contents.data, "\n");
	strvec_each (line, &lines)
		if (text_after(line, "Requires-Dist: ") && !strstr(line, "extra =="))
			strvec_push(requirements, text_after(line, "Requires-Dist: "));
	return 0;
}

int wheel_list_undeclared(const struct attempt *attempt, const json_t *manifest,
			  struct strvec *names, struct error *err)
{
	const struct box *box = attempt->box;
	auto_free char *path =
		xasprintf("%s/" OUTPUTS_DIR "/%s", attempt->folder, wheel_name(manifest));
	auto_clear(strvec) struct strvec declared = STRVEC_INIT;
	auto_clear(strvec) struct strvec needs = STRVEC_INIT;
	auto_clear(providers) struct providers providers = {0};
	if (read_requirements(path, &declared, err) < 0)
		return -1;
	audit_list_needs(json_object_get(manifest, "audit"), &needs);
	list_providers(&providers, box->cell);

	/* These two bring NVIDIA's wheels along. */
	bool brought = requirements_name(&declared, "torch") ||
		       requirements_name(&declared, "cuda-toolkit");
	const struct pinset *installed = box->pins.of[LAYER_TEST_PIP];
	array_each (provider, &providers) {
		if (requirements_name(&declared, provider->name) ||
		    (brought && installed && pins_find(&installed->pins, provider->name)))
			continue;
		strvec_each (library, &needs)
			if (profile_matches(provider->section, "libraries", library))
				strvec_push_new(names, provider->name);
	}
	return 0;
}
