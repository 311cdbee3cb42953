#include "build/survey.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "build/errand.h"
#include "build/ready.h"
#include "lock/sources.h"
#include "recipe/torch.h"
#include "recipe/value.h"
#include "record/manifest.h"
#include "store/pip.h"
#include "util/console.h"
#include "util/embedded.h"
#include "util/file.h"

enum { ANSWER_LIMIT = 1 << 20 };

static char *project_dir(const struct box *box, const struct store *store)
{
	const struct cell *cell = box->cell;
	auto_free char *top = cell->source ? path_absolute(cell->source)
					   : sources_dir(store, box->pins.of[SLOT_ORIGIN]);
	return path_join(top, cell->wheel.dir);
}

/* Answers are kept under a digest of the question and of the files that they usually depend on. */
static char *answer_path(const struct store *store, const char *dir, const char *question)
{
	static const char *const telling[] = {"pyproject.toml", "setup.py", "setup.cfg",
					      "*requirements*"};
	struct error ignored = ERROR_INIT;
	struct digest digest = DIGEST_INIT;
	digest_add_field(&digest, question);
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	path_list_at(AT_FDCWD, dir, &names, &ignored);
	strvec_each (name, &names) {
		auto_free char *path = path_join(dir, name);
		struct sha256 sha256;
		for (size_t i = 0; i < COUNT(telling); i++) {
			if (fnmatch(telling[i], name, 0) == 0 &&
			    file_hash_at(AT_FDCWD, path, &sha256, &ignored) == 0) {
				digest_add_field(&digest, name);
				digest_add_field(&digest, sha256.hex);
			}
		}
	}
	auto_free char *name = xasprintf("survey-%s", digest_finish(&digest).hex);
	return store_path(store, STORE_CACHES, name);
}

static json_t *read_project(const struct box *box, const struct store *store, const char *dir,
			    struct error *err)
{
	const char *script = embedded_text("runner/python/backend.py");
	auto_free char *path = answer_path(store, dir, script);
	json_t *known = json_read(path, err);
	if (known)
		return known;

	auto_clear(process) struct process python = PROCESS_INIT;
	if (pip_prepare_python(&python,
			       &(struct pip){store, box->cell, &box->pins.of[LAYER_PACKAGES]->pins},
			       err) < 0)
		return NULL;
	strvec_pushl(&python.argv, "-c", script, "static", dir, NULL);
	if (process_run(&python, err) < 0)
		return NULL;
	auto_free char *complaint = text_trimmed(python.errors.data, python.errors.len);
	auto_json json_t *answer = python.status ? NULL : json_loads(python.out.data, 0, NULL);
	if (!answer)
		fail_usage(err, "%s: %s", dir,
			   strrchr(complaint, '\n') ? strrchr(complaint, '\n') + 1 : complaint);
	return answer && json_write(answer, path, err) == 0 ? json_incref(answer) : NULL;
}

static int take_requirements(struct strvec *requirements, const json_t *list, struct error *err)
{
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	json_get_texts(list, &lines);
	auto_free char *text = strvec_join(&lines, "\n");
	return value_requirements(requirements, text, err) < 0 ? fail_wrap(err, "pyproject.toml")
							       : 0;
}

static void add_backends_needs(struct cell *cell, const char *backend)
{
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	profile_list(&names, profile("python", "backends"), backend);
	/* Without it, torch compiles one file at a time. */
	if (torch_use(cell))
		strvec_push_new(&names, "ninja");
	strvec_each (name, &names)
		if (!requirements_name(&cell->tools, name) &&
		    !requirements_name(&cell->wheel.requires, name))
			strvec_push(&cell->wheel.requires, name);
}

int survey_read(struct cell *cell, const struct lock *lock, struct store *store, struct error *err)
{
	struct box box;
	box_init(&box, cell, lock, store->settings);
	if (store_begin(store, err) < 0 || (!cell->source && ready_origins(&box, store, err) < 0))
		return -1;
	auto_free char *dir = project_dir(&box, store);
	auto_json json_t *answer = path_is_dir(dir) ? read_project(&box, store, dir, err) : NULL;
	if (!answer && !path_is_dir(dir))
		fail_usage(err, "the source has no folder %s, which 'dir' in [wheel] names",
			   cell->wheel.dir);
	/* A command of the recipe's own may do without either. */
	if (!answer)
		return err->status == EXIT_USAGE && cell->scripts[STEP_WHEEL] ? 0 : -1;

	const json_t *dependencies = json_object_get(answer, "dependencies");
	if (take_requirements(&cell->wheel.requires, json_object_get(answer, "requires"), err) <
		    0 ||
	    take_requirements(&cell->wheel.dependencies, dependencies, err) < 0)
		return -1;
	add_backends_needs(cell, json_get_text(answer, "backend"));
	return json_is_null(dependencies);
}

int survey_ask(struct cell *cell, const struct lock *lock, struct store *store, struct error *err)
{
	struct box whole;
	box_init(&whole, cell, lock, store->settings);
	whole.pins.of[SLOT_PREFETCH] = whole.pins.of[LAYER_TEST_PIP] = NULL;
	const struct box box = box_for_building(&whole);
	auto_json json_t *manifest = manifest_start(&box);
	auto_free char *question = json_format(manifest);
	auto_free char *dir = project_dir(&box, store);
	auto_free char *path = answer_path(store, dir, question);

	auto_clear(strbuf) struct strbuf lines = STRBUF_INIT;
	if (file_read(path, ANSWER_LIMIT, &lines, err) < 0 &&
	    (ready_box(&box, store, err) < 0 || errand_dependencies(&box, store, &lines, err) < 0 ||
	     file_replace(path, lines.data, lines.len, err) < 0)) {
		if (err->status != EXIT_FAILED)
			return -1;
		/* It may need [build] to have run. If not, the build will fail the same way, and
		 * say more. */
		console_labelled(
			"note",
			"the project could not say what its wheel depends on. If the import\n"
			"needs anything, list it as 'pip' in [host]");
		return 0;
	}
	return value_requirements(&cell->wheel.dependencies, lines.data, err) < 0
		       ? fail_wrap(err, "the wheel's dependencies")
		       : 0;
}
