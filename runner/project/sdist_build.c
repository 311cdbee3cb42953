#include "project/sdist_build.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "box/built_wheels.h"
#include "box/cross.h"
#include "box/merge.h"
#include "box/plan.h"
#include "box/prepare.h"
#include "box/uses.h"
#include "channel/fetch.h"
#include "inspect/log.h"
#include "recipe/python_view.h"
#include "recipe/sections.h"
#include "store/unpack.h"
#include "util/console.h"
#include "util/file.h"
#include "util/interrupt.h"
#include "util/machine.h"

enum { ANSWER_LIMIT = 16 << 20, LOG_LINES = 8, LOG_BYTES = 1000 };

/* The box for one sdist, and the cell and lock that it borrows. Those are shallow copies. */
struct builder {
	struct cell cell;
	struct pinset wheels;
	struct lock lock;
	struct box box;
};

static void builder_clear(struct builder *builder)
{
	strvec_clear(&builder->cell.pip);
	cleanup_free(&builder->wheels.key);
	cleanup_free(&builder->lock.items);
}

static void builder_init(struct builder *builder, const struct box *box, const struct pinset *build)
{
	struct cell *cell = &builder->cell;
	*cell = *box->cell;
	cell->scripts[STEP_PREFETCH] = NULL;
	/* The cell's own items stay, since the toolkit's key follows them. One more gives it the
	 * layer. */
	cell->pip = (struct strvec)STRVEC_INIT;
	strvec_extend(&cell->pip, &box->cell->pip);
	strvec_push(&cell->pip, "--for-sdist");

	builder->wheels = *build;
	builder->wheels.key = lock_key(cell, LAYER_PIP);
	*array_push(&builder->lock) = &builder->wheels;
	array_each (set, box->lock)
		*array_push(&builder->lock) = *set;
	box_init(&builder->box, cell, &builder->lock, box->settings);
	/* Locking counts an environment's torch as installed, so the build must see it. */
	auto_clear(python_view) struct python_view view = python_view_of(cell);
	builder->box.uses_shown = view.dir ? SHOWS_FOLDERS_ONLY : SHOWS_NO_USES;
	box_leave_out(&builder->box, LAYER_TEST_PIP);
	box_leave_out(&builder->box, LAYER_REPAIR);
	box_leave_out(&builder->box, LAYER_PATCHELF);
}

char *sdist_top(const struct store *store, const struct pin *sdist, struct error *err)
{
	auto_clear(pins) struct pins pins = PINS_INIT;
	pins_add_copy(&pins, sdist);
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	if (fetch_trees(store, &pins, err) < 0)
		return NULL;
	auto_free char *tree = store_path(store, STORE_TREES, sdist->sha256.hex);
	if (path_list_at(AT_FDCWD, tree, &names, err) < 0)
		return NULL;
	struct stat st;
	auto_free char *only = names.count == 1 ? path_join(tree, names.items[0]) : NULL;
	return only && lstat(only, &st) == 0 && S_ISDIR(st.st_mode) ? take_ptr(&only)
								    : take_ptr(&tree);
}

static int fill_work(const struct box *box, const struct store *store, const struct pin *sdist,
		     const struct box_visit *visit, struct error *err)
{
	auto_clear(pins) struct pins pins = PINS_INIT;
	pins_add_copy(&pins, sdist);
	if (prepare_restore(box, store, &pins, err) < 0)
		return -1;
	auto_free char *top = sdist_top(store, sdist, err);
	auto_clear(tree) struct tree work = TREE_INIT;
	if (!top || tree_open(&work, visit->work, err) < 0 ||
	    tree_put_all(&work, "build/src", top, err) < 0 ||
	    merge_embedded(&work, "runner/python/", "tmp/cudabox", err) < 0)
		return -1;
	auto_free char *out = box_plan_translate(box, visit, "/out");
	auto_json json_t *question =
		json_pack("{s:s, s:[s], s:o}", "dir", ".", "hooks", "get_requires_for_build_wheel",
			  "wheel_dir", json_text(out));
	auto_free char *path = path_join(visit->work, "tmp/question");
	return json_write(question, path, err);
}

static int keep_output(const char *bytes, size_t length, void *log, struct error *err)
{
	(void)err;
	strbuf_add(log, bytes, length);
	return 0;
}

static const char *tail_of(const struct strbuf *log)
{
	const char *start = log->data + log->len;
	int lines = 0;
	while (start > log->data && log->data + log->len - start < LOG_BYTES) {
		if (start[-1] == '\n' && lines++ == LOG_LINES)
			break;
		start--;
	}
	return start;
}

static int explain_failure(const struct cell *cell, const struct pin *sdist,
			   const struct strbuf *log, struct error *err)
{
	auto_clear(log_error) struct log_error first = log_first_error(log->data, log->len);
	auto_free char *tail = text_printable(tail_of(log), strlen(tail_of(log)));
	auto_free char *trimmed = text_trimmed(tail, strlen(tail));
	auto_free char *heading = sections_heading(cell, KEY_PACKAGES);
	fail_check(
		err,
		"%s %s has no wheel for Python %s and glibc %s, and its sdist does not build: %s\n"
		"It is built with no network. Add what it lacks to 'packages' or 'tools' in [%s];\n"
		"or take a version that has a wheel, or conda-forge's build in 'packages';\n"
		"or build its wheel yourself, and name that file in 'pip'. Its output ends:\n\n%s",
		sdist->name, sdist->version, cell->python, cell->glibc, first.line, heading,
		trimmed);
	if (strstr(log->data, strerror(ENOSPC))) {
		err->status = EXIT_HOST;
		err->kind = ERROR_DISK_FULL;
	}
	return -1;
}

static int run(const struct box *box, const struct pin *sdist, const struct box_visit *visit,
	       struct error *err)
{
	auto_clear(sandbox_plan) struct sandbox_plan plan = SANDBOX_PLAN_INIT;
	auto_clear(strbuf) struct strbuf log = STRBUF_INIT;
	struct sandbox_result result;
	if (!cross_can_run(box->cell))
		return fail(err,
			    "%s has only an sdist, and the Python for %s cannot run to build "
			    "it: " CROSS_NO_EMULATION
			    ".\nName a wheel of it in 'pip', or take it from 'packages'.",
			    sdist->name, box->cell->platform->name);
	if (box_plan(box, visit, &plan, err) < 0)
		return -1;
	box_plan_script(box, visit,
			"python /tmp/cudabox/backend_needs.py /tmp/question /out/answer", "sdist",
			&plan);
	console_status("  sdist      %s %s", sdist->name, sdist->version);
	if (sandbox_capture(&plan, keep_output, &log, &result, err) < 0)
		return -1;
	return result.status ? explain_failure(box->cell, sdist, &log, err) : 0;
}

/* The build may have left anything under the wheel's name, so it is copied as an untrusted file. */
static int keep_wheel(struct tree *work, const struct store *store, const char *path,
		      struct error *err)
{
	struct tree_entry wheel;
	struct stat st;
	if (tree_find(work, "out/built.whl", &wheel, err) < 0)
		return -1;
	if (!S_ISREG(wheel.st.st_mode))
		return fail_check(err, "it left no wheel");
	auto_close int from = file_open_regular_at(wheel.dir_fd, wheel.name, &st, err);
	auto_free char *dir = from < 0 ? NULL : scratch_make_dir(&store->scratch, "built", err);
	if (!dir)
		return -1;
	auto_free char *staged = path_join(dir, "wheel");
	auto_close int to = open(staged, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
	if (to < 0)
		return fail_errno(err, "cannot write %s", staged);
	if (file_pump(from, to, NULL, err) < 0)
		return -1;
	if (fsync(to) < 0 || rename(staged, path) < 0)
		return fail_errno(err, "cannot write %s", path);
	return 0;
}

json_t *sdist_build(const struct box *box, const struct store *store, const struct pin *sdist,
		    const struct pinset *build, struct error *err)
{
	auto_clear(builder) struct builder builder = {0};
	builder_init(&builder, box, build);
	auto_clear(scratch) struct scratch work = SCRATCH_INIT;
	if (sdist_build_missing(&builder.box, store, err) < 0 ||
	    prepare_box(&builder.box, store, err) < 0 || box_uses_check(&builder.box, err) < 0 ||
	    scratch_open(&work, box->settings->work, NULL, err) < 0)
		return NULL;
	double started = clock_now();
	auto_free char *out = path_join(work.path, "out");
	const struct box_visit visit = {.work = work.path,
					.out = out,
					.jobs = machine_jobs(machine_measure()),
					.builds = true};
	auto_clear(tree) struct tree left = TREE_INIT;
	if (fill_work(&builder.box, store, sdist, &visit, err) < 0 ||
	    run(&builder.box, sdist, &visit, err) < 0 || tree_open(&left, work.path, err) < 0)
		return NULL;

	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	tree_read_file(&left, "out/answer", ANSWER_LIMIT, &text);
	auto_json json_t *answer = json_loads(text.data, 0, NULL);
	if (!answer) {
		fail_check(err, "the build of %s gave no answer", sdist->path);
		return NULL;
	}
	if (!json_object_get(answer, "metadata"))
		return json_incref(answer);
	auto_free char *path = built_wheels_path(BUILT_IN(box), store, sdist, build);
	if (keep_wheel(&left, store, path, err) < 0) {
		fail_wrap(err, "the build of %s", sdist->path);
		return NULL;
	}
	console_line("  sdist      %s, built %s %s", text_duration(clock_now() - started).text,
		     sdist->name, sdist->version);
	return json_incref(answer);
}

static int build_if_missing(const struct box *box, const struct store *store,
			    const struct pin *sdist, const struct pinset *build, struct error *err)
{
	struct error damage = ERROR_INIT;
	auto_free char *path = built_wheels_path(BUILT_IN(box), store, sdist, build);
	if (path_exists(path) && unpack_check(path, &damage) == 0)
		return 0;
	auto_json json_t *answer = sdist_build(box, store, sdist, build, err);
	if (!answer)
		return -1;
	if (json_object_get(answer, "metadata"))
		return 0;
	auto_free char *unmet = json_join(json_object_get(answer, "unmet"));
	auto_clear(strvec) struct strvec words = STRVEC_INIT;
	strvec_split(&words, unmet, "@"); /* What follows is a URL, which may have a password. */
	return fail_check(
		err,
		"in this box the sdist of %s also needs %s, which the lock does not pin for "
		"it.\nName its package in 'packages' or 'tools'.",
		sdist->name, words.count ? words.items[0] : "more");
}

int sdist_build_missing(const struct box *box, const struct store *store, struct error *err)
{
	array_each (row, &all_layers) {
		const struct pinset *set = box->pins.of[row->layer];
		if (!set || !set->sdists.count || !box_has(box, row->layer))
			continue;
		auto_free char *name = box_layer_name(box, row->layer);
		if (store_has(store, STORE_LAYERS, name))
			continue;
		array_each (build, &set->sdists)
			if (build_if_missing(box, store, pins_find(&set->pins, build->key), build,
					     err) < 0)
				return -1;
	}
	return 0;
}

int sdist_build_list(const struct box *box, const struct store *store, enum layer layer,
		     struct strvec *wheels, struct error *err)
{
	const struct pinset *set = box->pins.of[layer];
	if (!set)
		return 0;
	array_each (build, &set->sdists) {
		const struct pin *sdist = pins_find(&set->pins, build->key);
		if (build_if_missing(box, store, sdist, build, err) < 0)
			return -1;
		strvec_push_owned(wheels, built_wheels_path(BUILT_IN(box), store, sdist, build));
	}
	return 0;
}
