#include "dev/editable.h"

#include <fnmatch.h>

#include "cell/test.h"
#include "dev/changes.h"
#include "dev/files.h"
#include "dev/watch.h"
#include "package/wheel.h"
#include "record/folder.h"
#include "util/console.h"
#include "util/embedded.h"
#include "util/file.h"

/*
 * In the tree: {"stamp", if the install is whole; "opened", as watch_finish() gives them;
 * "complete": whether that is all that the step has ever opened}
 */
#define NOTE "editable.json"
/* From the tree, and from the box's root. */
#define SCRIPTS "build/.cudabox/editable"
#define PROGRAM "python -B /" SCRIPTS "/cudabox_editable.py"
/* In SCRIPTS: {"name"; the "linked" files of the source; its Python files that are "inputs"} */
#define ANSWER "answer.json"

static json_t *read_answer(const struct dev *dev)
{
	auto_free char *dir = path_join(dev->folder.tree, SCRIPTS);
	return record_read(dir, ANSWER);
}

static bool has_name(const char *name, const char *const *globs)
{
	for (; *globs; globs++)
		if (fnmatch(*globs, name, 0) == 0)
			return true;
	return false;
}

/* A digest of all in the tree that the wheel step may depend on. */
struct stamping {
	const struct dev *dev;
	const json_t *note, *answer;
	const char *dir; /* The work folder that is being walked. */
	struct digest digest;
};

static bool lists(const json_t *json, const char *list, const char *name)
{
	return json_object_get(json_object_get(json, list), name);
}

/* Other kinds of file may be read by a compiler, and so are never taken for unused. */
static bool is_free_to_edit(const struct stamping *stamping, const char *path)
{
	static const char *const python[] = {"*.py", "*.pyi", NULL};
	static const char *const prose[] = {"*.md", "*.rst", NULL};
	bool is_python = has_name(path, python);
	if (!is_python && !has_name(path, prose))
		return false;
	auto_free char *name = json_name(path);
	if (lists(stamping->answer, "inputs", name))
		return false;
	/* There is no telling what a command does with the files that it packs. */
	bool has_command = stamping->dev->box->cell->scripts[STEP_WHEEL];
	if (is_python && !has_command && lists(stamping->answer, "linked", name))
		return true;
	return json_is_true(json_object_get(stamping->note, "complete")) &&
	       !lists(stamping->note, "opened", name) && index_find(&stamping->dev->index, path);
}

static bool is_passed_over(const struct tree_entry *file)
{
	/* Python, git and build systems write these even if they have nothing to do. */
	static const char *const names[] = {
		".cudabox", "__pycache__", ".ninja_*", "install_manifest.txt", "meson-logs", NULL};
	const struct change change = {.path = (char *)file->path};
	return has_name(file->name, names) || text_ends_with(file->path, ".git/index") ||
	       change_is_editors(&change);
}

static int stamp_file(const struct tree_entry *file, void *context, struct error *err)
{
	(void)err;
	struct stamping *stamping = context;
	if (is_passed_over(file))
		return TREE_SKIP;
	digest_add_field(&stamping->digest, file->path);
	bool is_in_build = same(stamping->dir, "build");
	bool is_output = same(stamping->dir, OUTPUTS_DIR);
	const char *in_source = is_in_build ? path_below(file->path, "src") : NULL;
	if (S_ISDIR(file->st.st_mode) || (!is_in_build && !is_output) ||
	    (in_source && is_free_to_edit(stamping, in_source)))
		return 0;
	/* Publishing makes hard links to the outputs, which changes their ctime. */
	const int64_t facts[] = {file->st.st_mode, file->st.st_size, files_mtime(&file->st),
				 is_output ? 0 : files_ctime(&file->st)};
	digest_add(&stamping->digest, facts, sizeof(facts));
	return 0;
}

static int stamp_tree(const struct dev *dev, const json_t *note, struct sha256 *stamp,
		      struct error *err)
{
	static const char *const dirs[] = {"build", OUTPUTS_DIR, "home/.local/bin",
					   "home/.local/lib"};
	auto_json json_t *answer = read_answer(dev);
	struct stamping stamping = {
		.dev = dev, .note = note, .answer = answer, .digest = DIGEST_INIT};
	int outcome = 0;
	for (size_t i = 0; i < COUNT(dirs) && outcome == 0; i++) {
		auto_free char *dir = path_join(dev->folder.tree, dirs[i]);
		stamping.dir = dirs[i];
		if (path_is_dir(dir))
			outcome = files_walk(dir, stamp_file, &stamping, err);
	}
	*stamp = digest_finish(&stamping.digest);
	return outcome;
}

bool editable_is_current(const struct dev *dev)
{
	struct error unreadable = ERROR_INIT;
	auto_json json_t *note = record_read(dev->folder.tree, NOTE);
	struct sha256 stamp;
	return json_object_get(note, "stamp") && stamp_tree(dev, note, &stamp, &unreadable) == 0 &&
	       same(stamp.hex, json_get_text(note, "stamp"));
}

int editable_settle(const struct dev *dev, struct error *err)
{
	auto_json json_t *note = record_read(dev->folder.tree, NOTE);
	struct sha256 stamp;
	if (!note)
		return 0;
	if (stamp_tree(dev, note, &stamp, err) < 0)
		return -1;
	json_set_text(note, "stamp", stamp.hex);
	return files_put_json(dev->folder.tree, NOTE, note, err);
}

/* Writes the scripts, and the list of the files that are in the copy as they are live. */
static int put_scripts(const struct dev *dev, struct error *err)
{
	static const char *const names[] = {"editable", "install", "libraries",
					    "site",	"reads",   "compiles"};
	auto_clear(tree) struct tree work = TREE_INIT;
	if (tree_open(&work, dev->folder.tree, err) < 0)
		return -1;
	for (size_t i = 0; i < COUNT(names); i++) {
		auto_free char *from = xasprintf("runner/dev/python/cudabox_%s.py", names[i]);
		auto_free char *to = path_join(SCRIPTS, path_name(from));
		if (tree_put_text(&work, to, embedded_text(from), err) < 0)
			return -1;
	}
	auto_clear(strbuf) struct strbuf paths = STRBUF_INIT;
	array_each (entry, &dev->index) {
		const struct index_facts *facts = &entry->facts;
		if (!facts->is_product && !facts->is_patched && !facts->altered_by)
			strbuf_add(&paths, entry->path, strlen(entry->path) + 1);
	}
	auto_free char *dir = path_join(dev->folder.tree, SCRIPTS);
	return files_put_note(dir, "sources", &paths, err);
}

static char *make_script(const struct cell *cell)
{
	const char *command = cell->scripts[STEP_WHEEL];
	auto_free char *dir = text_quoted(cell->wheel.dir);
	auto_free char *build = command ? xasprintf("(\ncd -- %s\n%s\n)", dir, command)
					: xasprintf(PROGRAM " check %s " WHEEL_SCRIPTS "\n" PROGRAM
							    " build %s " WHEEL_SCRIPTS,
						    dir, dir);
	return xasprintf(PROGRAM " prepare %s\n%s\n" PROGRAM " install %s " BOX_LAYERS
				 "/repair/bin /out " WHEEL_SCRIPTS " %s",
			 dir, build, dir, cell->wheel.name ? cell->wheel.name : "");
}

int editable_install(struct dev *dev, struct step_call call, struct error *err)
{
	const char *tree = dev->folder.tree;
	auto_json json_t *note = record_read(tree, NOTE);
	/* A run opens less than those before it, so nothing makes up for one that was killed. */
	bool has_all_so_far = !note || json_is_true(json_object_get(note, "complete"));
	if (!note)
		note = json_pack("{s:{}}", "opened");
	json_object_del(note, "stamp");
	json_object_set_new(note, "complete", json_false());
	if (files_put_json(tree, NOTE, note, err) < 0 || put_scripts(dev, err) < 0)
		return -1;

	if (call.box->cell->scripts[STEP_WHEEL])
		console_labelled("note",
				 "'command' in [wheel] has no editable mode, so it builds the "
				 "whole wheel after each edit");
	auto_free char *script = make_script(call.box->cell);
	call.script = script;
	call.variable = "CUDABOX_EDITABLE";
	call.value = "1";
	auto_clear(watch) struct watch watch = WATCH_INIT;
	watch_start(&watch, dev->folder.copy, tree);
	int outcome = step_runner_run(&dev->runner, &call, err);
	auto_json json_t *opened = watch_finish(&watch);
	if (opened)
		json_object_update(json_object_get(note, "opened"), opened);
	json_object_set_new(note, "complete", json_boolean(has_all_so_far && opened));
	struct error ignored = ERROR_INIT;
	return files_put_json(tree, NOTE, note, outcome < 0 ? &ignored : err) < 0 ? -1 : outcome;
}

int editable_forget_compiles(const struct dev *dev, struct error *err)
{
	/* python/cudabox_compiles.py has the same name. */
	return files_remove(dev->folder.tree, SCRIPTS "/compiles", err);
}

void editable_show(const struct dev *dev)
{
	auto_json json_t *answer = read_answer(dev);
	const char *name = json_get_text(answer, "name");
	auto_free char *shown = text_printable(name, strlen(name));
	console_line("  editable   %s " DIM "(for 'build --test' and 'shell')" PLAIN, shown);
}

static int look_for_test(const struct tree_entry *file, void *context, struct error *err)
{
	(void)err;
	static const char *const tests[] = {"test_*.py", "*_test.py", NULL};
	static const char *const not_searched[] = {".*", "build", "dist", "venv", NULL};
	bool *found = context;
	if (has_name(file->name, tests))
		*found = true;
	return *found || has_name(file->name, not_searched) ? TREE_SKIP : 0;
}

static bool has_tests_in(const struct dev *dev, const char *folder)
{
	struct error unreadable = ERROR_INIT;
	auto_free char *dir = path_join(dev->folder.copy, folder);
	bool found = false;
	files_walk(dir, look_for_test, &found, &unreadable);
	return found;
}

bool editable_has_tests(const struct dev *dev)
{
	return has_tests_in(dev, ".");
}

static bool has_pytest(const struct box *box)
{
	array_each (row, &all_layers) {
		const struct pinset *set = box->pins.of[row->layer];
		if (set && pins_find(&set->pins, "pytest"))
			return true;
	}
	return false;
}

int editable_test(struct dev *dev, const json_t *record, struct error *err)
{
	const struct cell *cell = dev->box->cell;
	if (cell->scripts[STEP_TEST])
		return test_in_tree(&dev->runner, record, cell->scripts[STEP_TEST], err);
	if (!has_pytest(dev->box)) {
		fail_check(err, "test: the project has tests, but the box has no pytest");
		fail_advise(err, "Add 'pip = pytest' to [host], or to a [test] that has 'run = "
				 "pytest'.");
		err->kind = ERROR_IN_TEST;
		return -1;
	}
	auto_free char *dir =
		text_quoted(has_tests_in(dev, cell->wheel.dir) ? cell->wheel.dir : ".");
	auto_free char *script = xasprintf("cd -- %s\npython -m pytest", dir);
	return test_in_tree(&dev->runner, record, script, err);
}
