#include "project/requirements.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

#include "channel/origins.h"
#include "channel/pip.h"
#include "project/backend.h"
#include "project/provision.h"
#include "recipe/pip_item.h"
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

static void add_question(struct digest *digest, const struct cell *cell,
			 struct backend_topics topics)
{
	auto_json json_t *question = backend_question(cell, topics);
	auto_free char *text = json_format(question);
	digest_add_field(digest, text);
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
	digest_add_field(&question, embedded_text("runner/python/extras.py"));
	add_question(&question, cell, (struct backend_topics){0});
	add_file(&question, dir, "pyproject.toml");
	add_file(&question, dir, "setup.cfg");
	add_file(&question, dir, "setup.py");
	return answer_path(store, &question);
}

/* `cell` gives the patches, the folder within `top`, and the extras. */
static json_t *run_pyproject_script(const struct box *box, const struct cell *cell,
				    const struct store *store, const char *top, struct error *err)
{
	auto_free char *dir = path_join(top, cell->wheel.dir);
	auto_free char *scripts = scratch_make_dir(&store->scratch, "pyproject", err);
	if (!scripts)
		return NULL;
	auto_json json_t *given = json_pack(
		"{s:o, s:o}", "patches", cell->patches ? json_incref(cell->patches) : json_array(),
		"question", backend_question(cell, (struct backend_topics){0}));
	auto_free char *input = path_join(scripts, "input.json");
	auto_free char *script = path_join(scripts, path_name(PYPROJECT_SCRIPT));
	auto_clear(process) struct process python = PROCESS_INIT;
	const struct pip pip = {.store = store, .cell = box->cell, .locked = &box->pins};
	if (json_write(given, input, err) < 0 ||
	    pip_orders_write_module(scripts, "extras.py", err) < 0 ||
	    pip_orders_write_module(scripts, "metadata.py", err) < 0 ||
	    pip_orders_write_module(scripts, path_name(script), err) < 0 ||
	    pip_prepare_python(&python, &pip, err) < 0)
		return NULL;
	python.input = input;
	strvec_pushl(&python.argv, script, top, cell->wheel.dir, NULL);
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

json_t *requirements_of_sdist(const struct box *box, const struct store *store, const char *top,
			      struct error *err)
{
	char here[] = ".";
	const struct cell plain = {.wheel.dir = here};
	auto_json json_t *answer = run_pyproject_script(box, &plain, store, top, err);
	return answer ? json_incref(json_ensure(answer, "requires", json_array)) : NULL;
}

/* `whose` is for a message. */
static int take_requirements(struct strvec *requirements, const json_t *list, const char *whose,
			     struct error *err)
{
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	json_get_texts(list, &lines);
	auto_free char *text = strvec_join(&lines, "\n");
	if (value_requirements(requirements, text, err) < 0)
		return fail_wrap(err, "%s", whose);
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

static int keep_static_answer(const struct cell *cell, const char *backend,
			      struct backend_topics topics, const char *path, struct error *err)
{
	auto_json json_t *answer = json_pack(
		"{s:o, s:b, s:o, s:o}", "backend", json_text(backend), "asks_more",
		topics.build_needs, "requires", json_texts(&cell->wheel.requires), "dependencies",
		topics.dependencies ? json_null() : json_texts(&cell->wheel.dependencies));
	return json_write(answer, path, err);
}

static bool names_project(const struct cell *cell)
{
	auto_clear(strvec) struct strvec extras = STRVEC_INIT;
	return pip_items_list_extras(&extras, &cell->pip) ||
	       pip_items_list_extras(&extras, &cell->test_pip);
}

int requirements_read(struct cell *cell, const struct lock *lock, struct store *store,
		      struct backend_topics *topics, struct error *err)
{
	*topics = (struct backend_topics){0};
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
		answer = run_pyproject_script(&box, cell, store, top, err);
	if (!answer && err->status == EXIT_USAGE && !path_is_dir(dir)) {
		auto_free char *heading = sections_heading(cell, KEY_WHEEL_DIR);
		fail_usage(err, "the source has no folder %s, which 'dir' in [%s] names",
			   cell->wheel.dir, heading);
	}
	if (!answer) {
		/* A recipe with a wheel command of its own needs no pyproject.toml or setup.py. */
		bool can_do_without = err->status == EXIT_USAGE && cell->scripts[STEP_WHEEL];
		return can_do_without && !names_project(cell) ? 0 : -1;
	}

	const json_t *to_build = json_object_get(answer, "requires");
	const json_t *dependencies = json_object_get(answer, "dependencies");
	if (take_requirements(&cell->wheel.requires, to_build, "pyproject.toml", err) < 0 ||
	    take_requirements(&cell->wheel.dependencies, dependencies, "pyproject.toml", err) < 0)
		return -1;
	const char *backend = json_get_text(answer, "backend");
	topics->dependencies = json_is_null(dependencies);
	topics->build_needs = json_is_true(json_object_get(answer, "asks_more"));
	if (is_new && path && keep_static_answer(cell, backend, *topics, path, err) < 0)
		return -1;
	add_backends_needs(cell, backend);
	/* A command of the recipe's own may never call the backend. */
	if (cell->scripts[STEP_WHEEL])
		topics->build_needs = false;
	if (topics->build_needs)
		late_needs_find_layer(lock, cell);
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
 * The file has the backend's "asked", "unmet" and "dependencies", the record of the "inputs" that
 * it came from, and the digest of the "checkout" if it saw one.
 */
static char *backend_answer_path(const struct box *box, const struct asking *asking)
{
	auto_json json_t *manifest = manifest_start(box);
	/* They are a part of the answer, and the cell may have them from an earlier one. */
	json_object_del(json_object_get(manifest, "wheel"), "dependencies");
	json_object_del(json_object_get(manifest, "recipe"), "test");
	auto_free char *text = json_format(manifest);
	auto_free char *dir = box->cell->source ? path_absolute(box->cell->source) : NULL;
	struct digest question = DIGEST_INIT;
	digest_add_field(&question, text);
	digest_add_field(&question, dir ? dir : "");
	add_question(&question, box->cell, asking->topics);
	return answer_path(asking->store, &question);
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

void asking_clear(struct asking *asking)
{
	late_needs_clear(&asking->needs);
}

static int take_answer(struct asking *asking, const json_t *answer, struct error *err)
{
	struct strvec *dependencies = &asking->cell->wheel.dependencies;
	if (take_requirements(&asking->needs.unmet, json_object_get(answer, "unmet"),
			      "what the build backend asks for", err) < 0)
		return -1;
	if (!asking->topics.dependencies)
		return 0;
	strvec_clear(dependencies);
	return take_requirements(dependencies, json_object_get(answer, "dependencies"),
				 "the wheel's dependencies", err);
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

int requirements_recall(struct asking *asking, bool *recalled, struct strvec *edited,
			struct error *err)
{
	*recalled = false;
	const struct cell *cell = asking->cell;
	struct store *store = asking->store;
	const struct box box = box_for_asking(cell, asking->lock, store);
	struct error ignored = ERROR_INIT;
	auto_free char *path = backend_answer_path(&box, asking);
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
	return take_answer(asking, known, err);
}

/* Lists what the backend has asked for, and what it asked for last time and no longer does. */
static void compare_asked(struct strvec *asked, const json_t *answer, const char *path,
			  struct late_needs *needs)
{
	/* A line that is no plain requirement is refused only if it is unmet. */
	struct error ignored = ERROR_INIT;
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	json_get_texts(json_object_get(answer, "asked"), &lines);
	strvec_each (line, &lines)
		value_requirements(asked, line, &ignored);
	auto_json json_t *last = json_read(path, &ignored);
	auto_clear(strvec) struct strvec before = STRVEC_INIT;
	json_get_texts(json_object_get(last, "asked"), &before);
	strvec_each (line, &before)
		if (!strvec_has(asked, line))
			strvec_push(&needs->withdrawn, line);
}

int requirements_ask(struct asking *asking, struct error *err)
{
	const struct cell *cell = asking->cell;
	struct store *store = asking->store;
	const struct box box = box_for_asking(cell, asking->lock, store);
	auto_free char *path = backend_answer_path(&box, asking);
	auto_free char *last_path = last_asking_path(cell, store);
	auto_json json_t *inputs = NULL;
	auto_clear(source) struct source checkout = {0};
	if (sees_checkout(cell)) {
		if (source_list_cell(&checkout, cell, store->settings, err) < 0 ||
		    source_hash(&checkout, err) < 0)
			return -1;
	}
	if (provision_box(&box, store, err) < 0)
		return -1;
	auto_json json_t *question = backend_question(cell, asking->topics);
	auto_json json_t *answer = backend_answer(&box, store, question, &inputs, err);
	if (!answer) {
		/* The last answer is of files that have changed since. */
		unlink(path);
		unlink(last_path);
		if (err->status != EXIT_FAILED)
			return -1;
		/*
		 * The backend may need [build] to have run first. If that is not the reason, the
		 * build will fail in the same way, and say more.
		 */
		if (asking->topics.dependencies)
			console_labelled(
				"note",
				"the project could not say what its wheel depends on. If it has\n"
				"dependencies, list them as 'pip' in [host]");
		return 0;
	}
	if (json_object_get(answer, "refusal"))
		return fail_usage(err, "%s", json_get_text(answer, "refusal"));
	if (take_answer(asking, answer, err) < 0)
		return -1;
	auto_clear(strvec) struct strvec asked = STRVEC_INIT;
	compare_asked(&asked, answer, path, &asking->needs);
	auto_json json_t *known =
		json_pack("{s:o, s:o, s:o, s:O, s:O?}", "asked", json_texts(&asked), "unmet",
			  json_texts(&asking->needs.unmet), "dependencies",
			  json_texts(&cell->wheel.dependencies), "inputs", inputs, "checkout",
			  checkout.digest);
	auto_json json_t *last =
		json_pack("{s:O?, s:O}", "patches", cell->patches, "inputs", inputs);
	if (json_write(known, path, err) < 0)
		return -1;
	return json_write(last, last_path, err);
}
