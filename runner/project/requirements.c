#include "project/requirements.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

#include "channel/origins.h"
#include "channel/pip.h"
#include "project/backend.h"
#include "project/provision.h"
#include "recipe/sections.h"
#include "recipe/torch.h"
#include "recipe/value.h"
#include "record/manifest.h"
#include "source/patches.h"
#include "source/reads.h"
#include "util/console.h"
#include "util/embedded.h"
#include "util/file.h"

#define PYPROJECT_SCRIPT "runner/python/pyproject.py"

/*
 * Answers are kept in the store, under a digest of the question. They hold requirements only as
 * they were parsed and accepted, since the project's own text may have a URL with a credential.
 */
static char *answer_path(const struct store *store, struct digest *question)
{
	return xasprintf("%s/" STORE_CACHES "/survey-%s" STORE_OWN_SUFFIX, store->settings->store,
			 digest_finish(question).hex);
}

static void add_file(struct digest *question, const char *dir, const char *name)
{
	struct error ignored = ERROR_INIT;
	struct sha256 sha256 = {""};
	auto_free char *path = path_join(dir, name);
	auto_free char *real = path_absolute(path);
	file_hash_at(AT_FDCWD, real, &sha256, &ignored);
	digest_add_field(question, sha256.hex);
}

/*
 * Where the answer that needs no backend is kept. NULL for a cell with patches: they can make
 * pyproject.toml out of any file, so the question would have to cover the whole source.
 */
static char *static_answer_path(const struct cell *cell, const struct store *store, const char *dir)
{
	if (json_array_size(cell->patches))
		return NULL;
	struct digest question = DIGEST_INIT;
	digest_add_field(&question, embedded_text(PYPROJECT_SCRIPT));
	add_file(&question, dir, "pyproject.toml");
	add_file(&question, dir, "setup.py");
	return answer_path(store, &question);
}

static json_t *run_pyproject_script(const struct box *box, const struct store *store,
				    const char *top, const char *dir, struct error *err)
{
	const struct cell *cell = box->cell;
	const char *script = embedded_text(PYPROJECT_SCRIPT);
	auto_json json_t *patches = cell->patches ? json_incref(cell->patches) : json_array();
	auto_free char *input = path_join(store->scratch.path, "patches.json");
	auto_clear(process) struct process python = PROCESS_INIT;
	const struct pip pip = {
		.store = store, .cell = cell, .python = &box->pins.of[LAYER_PACKAGES]->pins};
	if (json_write(patches, input, err) < 0 || pip_prepare_python(&python, &pip, err) < 0)
		return NULL;
	python.input = input;
	strvec_pushl(&python.argv, "-c", script, top, cell->wheel.dir, NULL);
	if (process_run(&python, err) < 0)
		return NULL;
	auto_free char *complaint = text_trimmed(python.errors.data, python.errors.len);
	json_t *answer = python.status ? NULL : json_loads(python.out.data, 0, NULL);
	if (!answer) {
		const char *newline = strrchr(complaint, '\n');
		const char *last_line = newline ? newline + 1 : complaint;
		fail_usage(err, "%s: %s", dir, last_line);
	}
	return answer;
}

static int take_requirements(struct strvec *requirements, const json_t *list, struct error *err)
{
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	json_get_texts(list, &lines);
	auto_free char *text = strvec_join(&lines, "\n");
	if (value_requirements(requirements, text, err) < 0)
		return fail_wrap(err, "pyproject.toml");
	return 0;
}

static void add_backends_needs(struct cell *cell, const char *backend)
{
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	profile_list(&names, profile("python", "backends"), backend);
	/* Without ninja, torch compiles one file at a time. */
	if (torch_use(cell))
		strvec_push_new(&names, "ninja");
	strvec_each (name, &names)
		if (!requirements_name(&cell->tools, name) &&
		    !requirements_name(&cell->wheel.requires, name))
			strvec_push(&cell->wheel.requires, name);
}

static int keep_static_answer(const struct cell *cell, const char *backend, bool is_dynamic,
			      const char *path, struct error *err)
{
	auto_json json_t *answer =
		json_pack("{s:o, s:o, s:o}", "backend", json_text(backend), "requires",
			  json_texts(&cell->wheel.requires), "dependencies",
			  is_dynamic ? json_null() : json_texts(&cell->wheel.dependencies));
	return json_write(answer, path, err);
}

int requirements_read(struct cell *cell, const struct lock *lock, struct store *store,
		      bool *is_dynamic, struct error *err)
{
	*is_dynamic = false;
	struct box box;
	box_init(&box, cell, lock, store->settings);
	if (store_begin(store, err) < 0)
		return -1;
	if (!cell->source && provision_origins(&box, store, err) < 0)
		return -1;
	auto_free char *top = cell->source ? path_absolute(cell->source)
					   : origins_dir(store, box.pins.of[SLOT_ORIGIN]);
	auto_free char *dir = path_join(top, cell->wheel.dir);
	auto_free char *path = static_answer_path(cell, store, dir);
	struct error ignored = ERROR_INIT;
	auto_json json_t *answer = path ? json_read(path, &ignored) : NULL;
	bool is_new = !answer;
	if (is_new)
		answer = run_pyproject_script(&box, store, top, dir, err);
	if (!answer && err->status == EXIT_USAGE && !path_is_dir(dir)) {
		auto_free char *heading = sections_heading(cell, KEY_WHEEL_DIR);
		fail_usage(err, "the source has no folder %s, which 'dir' in [%s] names",
			   cell->wheel.dir, heading);
	}
	if (!answer) {
		/* A recipe with a wheel command of its own needs no pyproject.toml or setup.py. */
		bool can_do_without = err->status == EXIT_USAGE && cell->scripts[STEP_WHEEL];
		return can_do_without ? 0 : -1;
	}

	const json_t *to_build = json_object_get(answer, "requires");
	const json_t *dependencies = json_object_get(answer, "dependencies");
	if (take_requirements(&cell->wheel.requires, to_build, err) < 0 ||
	    take_requirements(&cell->wheel.dependencies, dependencies, err) < 0)
		return -1;
	const char *backend = json_get_text(answer, "backend");
	*is_dynamic = json_is_null(dependencies);
	if (is_new && path && keep_static_answer(cell, backend, *is_dynamic, path, err) < 0)
		return -1;
	add_backends_needs(cell, backend);
	return 0;
}

static struct box box_for_asking(const struct cell *cell, const struct lock *lock,
				 const struct store *store)
{
	struct box whole;
	box_init(&whole, cell, lock, store->settings);
	whole.pins.of[SLOT_PREFETCH] = whole.pins.of[LAYER_TEST_PIP] = NULL;
	whole.uses_shown = SHOWS_FOLDERS_ONLY; /* No recipe is built before the lock is whole. */
	return box_for_building(&whole);
}

/*
 * Whether the backend can ask git. The tags, the commit and an edit of any file all change what git
 * says, so the answer then holds only for that very source.
 */
static bool sees_checkout(const struct cell *cell)
{
	return cell->source && cell->git;
}

/*
 * The file has the backend's "answer", the record of the "inputs" that it came from, and the digest
 * of the "checkout" if it saw one.
 */
static char *backend_answer_path(const struct box *box, const struct store *store)
{
	auto_json json_t *manifest = manifest_start(box);
	json_object_del(json_object_get(manifest, "recipe"), "test");
	auto_free char *text = json_format(manifest);
	auto_free char *dir = box->cell->source ? path_absolute(box->cell->source) : NULL;
	struct digest question = DIGEST_INIT;
	digest_add_field(&question, text);
	digest_add_field(&question, dir ? dir : "");
	return answer_path(store, &question);
}

/* The file has the "patches" and "inputs" of the last answer for this cell, whatever was asked. */
static char *last_asking_path(const struct cell *cell, const struct store *store)
{
	auto_free char *where =
		cell->source ? path_absolute(cell->source) : xstrdup(cell->origins.items[0].shown);
	auto_free char *recipe = path_absolute(cell->recipe);
	struct digest question = DIGEST_INIT;
	digest_add_field(&question, where);
	digest_add_field(&question, recipe);
	digest_add_field(&question, cell->name);
	return answer_path(store, &question);
}

static int take_dependencies(struct cell *cell, const char *lines, struct error *err)
{
	if (value_requirements(&cell->wheel.dependencies, lines, err) < 0)
		return fail_wrap(err, "the wheel's dependencies");
	return 0;
}

static bool may_list_requirements(const char *path)
{
	static const char *const telling[] = {"pyproject.toml", "setup.*", "*.txt", "*.in"};
	static const char *const others[] = {"CMakeLists.txt", "MANIFEST.in", "README*", "LICEN*"};
	for (size_t i = 0; i < COUNT(others); i++)
		if (fnmatch(others[i], path_name(path), 0) == 0)
			return false;
	for (size_t i = 0; i < COUNT(telling); i++)
		if (fnmatch(telling[i], path_name(path), 0) == 0)
			return true;
	return strstr(path, "requirements");
}

static bool may_have_read(const json_t *inputs, const char *file)
{
	/* A fetched source is not watched. */
	return !json_object_size(inputs) || reads_cover(inputs, file);
}

/* For each patch that `others` lacks, pushes the files it touches that may list requirements. */
static void list_patched(const json_t *patches, const json_t *others, const json_t *inputs,
			 struct strvec *edited)
{
	for (size_t i = 0; i < json_array_size(patches); i++) {
		const json_t *patch = json_array_get(patches, i);
		if (patches_have(others, patch))
			continue;
		auto_clear(strvec) struct strvec names = STRVEC_INIT;
		patch_list_changed(patch, &names);
		strvec_each (whole, &names) {
			/* Drop a/ or b/, unless the backend has read a file of the whole name. */
			const char *slash = strchr(whole, '/');
			const char *file =
				slash && !json_object_get(inputs, whole) ? slash + 1 : whole;
			if (may_list_requirements(file) && may_have_read(inputs, file))
				strvec_push_new(edited, file);
		}
	}
}

/*
 * The patches are part of the question, so once they change there is no stored answer to compare
 * the source with. This compares them with the patches of the cell's last question instead.
 */
static void compare_patches(const struct cell *cell, const struct store *store,
			    struct strvec *edited)
{
	struct error ignored = ERROR_INIT;
	auto_free char *path = last_asking_path(cell, store);
	auto_json json_t *last = json_read(path, &ignored);
	if (!last)
		return;
	const json_t *then = json_object_get(last, "patches");
	const json_t *inputs = json_object_get(last, "inputs");
	list_patched(cell->patches, then, inputs, edited);
	list_patched(then, cell->patches, inputs, edited);
}

int requirements_recall(struct cell *cell, const struct lock *lock, struct store *store,
			bool *recalled, struct strvec *edited, struct error *err)
{
	*recalled = false;
	const struct box box = box_for_asking(cell, lock, store);
	struct error ignored = ERROR_INIT;
	auto_free char *path = backend_answer_path(&box, store);
	auto_json json_t *known = json_read(path, &ignored);
	const json_t *inputs = json_object_get(known, "inputs");
	if (!json_is_object(inputs)) {
		compare_patches(cell, store, edited);
		return 0;
	}
	auto_clear(reads_source) struct reads_source today = {0};
	auto_clear(strvec) struct strvec changed = STRVEC_INIT;
	if (cell->source && reads_compare(inputs, cell, &today, store, &changed, err) < 0)
		return -1;
	strvec_each (name, &changed)
		if (may_list_requirements(name) && !reads_found_folder(inputs, name))
			strvec_push(edited, name);
	if (changed.count)
		return 0;
	if (sees_checkout(cell) &&
	    !json_equal(json_object_get(known, "checkout"), today.source.digest))
		return 0;
	*recalled = true;
	return take_dependencies(cell, json_get_text(known, "answer"), err);
}

int requirements_ask(struct cell *cell, const struct lock *lock, struct store *store,
		     struct error *err)
{
	const struct box box = box_for_asking(cell, lock, store);
	auto_free char *path = backend_answer_path(&box, store);
	auto_free char *last_path = last_asking_path(cell, store);
	auto_clear(strbuf) struct strbuf lines = STRBUF_INIT;
	auto_json json_t *inputs = NULL;
	auto_clear(source) struct source checkout = {0};
	if (sees_checkout(cell)) {
		if (source_list_cell(&checkout, cell, store->settings, err) < 0 ||
		    source_hash(&checkout, err) < 0)
			return -1;
	}
	if (provision_box(&box, store, err) < 0 ||
	    backend_ask_dependencies(&box, store, &lines, &inputs, err) < 0) {
		/* The last answer is of files that have changed since. */
		unlink(path);
		unlink(last_path);
		if (err->status != EXIT_FAILED)
			return -1;
		/*
		 * The backend may need [build] to have run first. If that is not the reason, the
		 * build will fail in the same way, and say more.
		 */
		console_labelled("note",
				 "the project could not say what its wheel depends on. If it has\n"
				 "dependencies, list them as 'pip' in [host]");
		return 0;
	}
	if (take_dependencies(cell, lines.data, err) < 0)
		return -1;
	auto_free char *answer = strvec_join(&cell->wheel.dependencies, "\n");
	auto_json json_t *known = json_pack("{s:o, s:O, s:O?}", "answer", json_text(answer),
					    "inputs", inputs, "checkout", checkout.digest);
	auto_json json_t *last =
		json_pack("{s:O?, s:O}", "patches", cell->patches, "inputs", inputs);
	if (json_write(known, path, err) < 0)
		return -1;
	return json_write(last, last_path, err);
}
