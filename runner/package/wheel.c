#include "package/wheel.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "inspect/audit.h"
#include "inspect/members.h"
#include "package/providers.h"
#include "package/repair.h"
#include "recipe/python_view.h"
#include "recipe/torch.h"
#include "record/manifest.h"
#include "util/tree.h"

#define BACKEND "python " WHEEL_SCRIPTS "/backend.py"
#define SDIST_COPY "../cudabox-sdist"
#define SDIST_MADE "/tmp/" REPAIR_SDIST_DIR

enum { ANSWER_LIMIT = 1 << 16 };

static bool is_tracked(const struct source *source, const char *path, const char *build)
{
	/* In a fetched source every file counts as tracked. */
	if (!source->dir)
		return true;
	const char *inner = path_below(path_below(path, build), "src");
	auto_clear(pathset) struct pathset tracked = {0};
	source_list_tracked(source, &tracked);
	return inner && pathset_has(&tracked, inner);
}

/* `project` is a path of the box. Links are followed, but not out of the build's folder. */
static int remove_wheels(const struct attempt *attempt, const char *project, struct error *err)
{
	const char *work = attempt->work;
	auto_free char *build = xasprintf("%s/build", work);
	auto_free char *written = xasprintf("%s%s/dist", work, project);
	auto_free char *real_build = path_absolute(build);
	auto_free char *dist = path_absolute(written);
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	if (!path_below(dist, real_build) || !path_is_dir(dist))
		return 0;
	if (path_list_at(AT_FDCWD, dist, &names, err) < 0)
		return -1;
	strvec_each (name, &names) {
		auto_free char *path = path_join(dist, name);
		if (!text_ends_with(name, ".whl") || is_tracked(attempt->source, path, real_build))
			continue;
		if (tree_remove(path, err) < 0)
			return -1;
	}
	return 0;
}

int wheel_remove_old(const struct attempt *attempt, struct error *err)
{
	auto_free char *project = path_join(BOX_SOURCE, attempt->box->cell->wheel.dir);
	if (remove_wheels(attempt, BOX_SOURCE, err) < 0)
		return -1;
	return remove_wheels(attempt, project, err);
}

int wheel_build_sdist(struct step_runner *runner, struct step_call call, struct error *err)
{
	/* A backend writes into the source. The copy lies beside it, so that ../NAME still works.
	 */
	auto_free char *dir = text_quoted(call.box->cell->wheel.dir);
	auto_free char *script = xasprintf("rm -rf " SDIST_COPY " " SDIST_MADE "\n"
					   "cp -a . " SDIST_COPY "\n"
					   "%s check " SDIST_COPY "/%s sdist\n"
					   "%s sdist " SDIST_COPY "/%s " SDIST_MADE "\n"
					   "rm -rf " SDIST_COPY,
					   BACKEND, dir, BACKEND, dir);
	call.step = STEP_SDIST;
	call.script = script;
	return step_runner_run(runner, &call, err);
}

int wheel_build(struct step_runner *runner, struct step_call call, struct error *err)
{
	const struct cell *cell = call.box->cell;
	auto_free char *dir = text_quoted(cell->wheel.dir);
	const char *own = cell->scripts[STEP_WHEEL];
	auto_free char *build =
		xasprintf("cd -- %s\n%s", dir,
			  own ? own : BACKEND " check .\n" BACKEND " build . $WHEEL_DIR");
	if (own && cell->wheel.config_settings.count && !strstr(own, "CUDABOX_CONFIG_SETTINGS"))
		step_runner_note(runner, "'command' in [wheel] must pass 'config_settings' on to "
					 "the backend by itself.\n"
					 "They are in $CUDABOX_CONFIG_SETTINGS, one on each line");
	call.step = STEP_WHEEL;
	call.script = build;
	if (step_runner_run(runner, &call, err) < 0)
		return -1;

	/* From the list of files, which is all that a Slurm node knows of the source. */
	auto_json json_t *source = manifest_describe_source(runner->attempt->source->files);
	auto_free char *settings = repair_settings(&call, json_get_text(source, "recipe"));
	/* The libraries that [build] has installed may be among those to bundle. */
	auto_free char *repair = xasprintf(
		"cd -- %s\nPATH=" BOX_LAYERS "/repair/bin:$PATH "
		"LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}/out/lib:/out/lib64 "
		"python -BEs " WHEEL_SCRIPTS "/repair.py $WHEEL_DIR dist",
		dir);
	call.step = STEP_REPAIR;
	call.script = repair;
	call.variable = "CUDABOX_REPAIR";
	call.value = settings;
	return step_runner_run(runner, &call, err);
}

/* What repair.py has answered, or NULL. */
static json_t *read_answer(const struct attempt *attempt)
{
	struct error absent = ERROR_INIT;
	struct tree_entry file;
	auto_clear(tree) struct tree work = TREE_INIT;
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	if (tree_open(&work, attempt->work, &absent) == 0 &&
	    tree_find(&work, "tmp/" REPAIR_ANSWER_FILE, &file, &absent) == 0 &&
	    S_ISREG(file.st.st_mode) &&
	    file_read_at(file.dir_fd, file.name, ANSWER_LIMIT, &text, &absent) == 0)
		return json_loadb(text.data, text.len, 0, NULL);
	return NULL;
}

void wheel_record_name(const struct attempt *attempt, json_t *manifest)
{
	static const char *const members[] = {"wheel_file", "sdist_file", "auto_requires"};
	auto_json json_t *answer = read_answer(attempt);
	for (size_t i = 0; i < COUNT(members); i++)
		if (json_object_get(answer, members[i]))
			json_object_set(manifest, members[i], json_object_get(answer, members[i]));
}

const char *wheel_sdist_name(const json_t *manifest)
{
	const char *name = json_get_text(manifest, "sdist_file");
	bool is_output = !strchr(name, '/') && json_object_get(manifest_outputs(manifest), name);
	return is_output ? name : NULL;
}

void wheel_drop_sdist(const struct attempt *attempt, json_t *audit)
{
	auto_json json_t *answer = attempt->box->cell->wheel.sdist ? read_answer(attempt) : NULL;
	const char *sdist = json_get_text(answer, "sdist_file");
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	if (*sdist)
		json_get_keys(audit, &paths);
	strvec_each (path, &paths)
		if (path_below(path, sdist))
			json_object_del(audit, path);
}

void wheel_list_auto_requires(const json_t *manifest, struct strvec *lines)
{
	json_get_texts(json_object_get(manifest, "auto_requires"), lines);
}

const char *wheel_name(const json_t *manifest)
{
	/*
	 * A manifest of cudabox 0.1.0 does not record the name; then any repaired wheel is taken.
	 */
	const char *recorded = json_get_text(manifest, "wheel_file");
	const char *path;
	json_t *output;
	json_each (manifest_outputs(manifest), path, output) {
		bool is_it = *recorded ? same(path, recorded) : text_ends_with(path, ".whl");
		if (is_it && !strchr(path, '/') && json_object_get(output, "sha256") &&
		    !strstr(path, "-linux_"))
			return path;
	}
	return NULL;
}

void wheel_check_tag(const struct cell *cell, const json_t *manifest, struct strvec *faults)
{
	const char *name = wheel_name(manifest);
	const char *tag = name ? strstr(name, "manylinux_2_") : NULL;
	auto_free char *platform = repair_manylinux_tag(cell);
	if (!name)
		strvec_pushf(faults, "the wheel meets no manylinux policy, let alone %s", platform);
	else if (tag && !strstr(name, platform) && version_compare(tag, platform) > 0)
		strvec_pushf(faults, "%s misses %s; auditwheel's reasons are in the log", name,
			     platform);
}

static int read_requirements(const char *path, struct strvec *requirements, struct error *err)
{
	struct span wheel;
	auto_close int fd = span_open_at(&wheel, AT_FDCWD, path, err);
	if (fd < 0)
		return -1;
	auto_clear(members) struct members members = members_open(wheel);
	do {
		if (members_next(&members, err) < 0)
			return -1;
		if (!members.name)
			return 0;
	} while (fnmatch("*.dist-info/METADATA", members.name, FNM_PATHNAME) != 0);
	if (members_read(&members, SIZE_MAX, err) < 0)
		return -1;

	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	strvec_split(&lines, members.contents.data, "\r\n");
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
	auto_clear(strvec) struct strvec added = STRVEC_INIT;
	wheel_list_auto_requires(manifest, &added);
	/* Those came after locking, so no pin answers to them. */
	for (size_t i = declared.count; i-- > 0;)
		if (strvec_has(&added, declared.items[i]))
			strvec_remove(&declared, i);
	audit_list_needs(manifest_audit(manifest), &needs);
	providers_list(&providers, box->cell);

	/* torch and cuda-toolkit bring NVIDIA's wheels along. */
	bool brought = requirements_name(&declared, "torch") ||
		       requirements_name(&added, "torch") ||
		       requirements_name(&declared, "cuda-toolkit");
	const struct pinset *installed = box->pins.of[LAYER_TEST_PIP];
	/* An environment that the wheel is built for has these already. */
	python_view_constrain(box->cell, &declared);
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
