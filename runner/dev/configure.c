#include "dev/configure.h"

#include <ctype.h>
#include <fnmatch.h>

#include "ask/arch_option.h"
#include "box/downloads.h"
#include "dev/configured.h"
#include "dev/files.h"
#include "dev/watch.h"
#include "record/folder.h"
#include "util/file.h"
#include "util/interrupt.h"

/* In the tree: {"complete"; "uses", as watch_finish() gives them; "passed_over": URLs} */
#define NOTE "configure.json"

enum { INPUT_MAX = 16 << 20 };

/* What the step has seen of the source. */
struct inputs {
	const struct dev *dev;
	json_t *note;
	struct strbuf text; /* Of its script, variables and files. It is read when first needed. */
};

static void inputs_clear(struct inputs *inputs)
{
	json_decref(inputs->note);
	strbuf_clear(&inputs->text);
}

static const char *use_of(const struct inputs *inputs, const char *path)
{
	auto_free char *name = json_name(path);
	return json_string_value(json_object_get(json_object_get(inputs->note, "uses"), name));
}

/* What lies in a renamed folder may have been read under the new name. */
static bool is_in_moved_folder(const struct inputs *inputs, const char *path)
{
	auto_free char *dir = path_dir(path);
	for (; !same(dir, "."); replace_text(&dir, path_dir(dir)))
		if (same(use_of(inputs, dir), WATCH_MOVED))
			return true;
	return false;
}

static void read_inputs(struct inputs *inputs)
{
	const struct cell *cell = inputs->dev->box->cell;
	auto_free char *variables = strvec_join(&cell->variables, "\n");
	strbuf_addf(&inputs->text, "\n%s\n%s\n", cell->scripts[STEP_CONFIGURE], variables);
	struct error unreadable = ERROR_INIT;
	auto_clear(tree) struct tree copy = TREE_INIT;
	if (tree_open(&copy, inputs->dev->folder.copy, &unreadable) < 0)
		return;
	const char *name;
	json_t *use;
	json_each (json_object_get(inputs->note, "uses"), name, use) {
		auto_free char *path = json_name_to_bytes(name);
		tree_read_file(&copy, path, INPUT_MAX, &inputs->text);
		strbuf_addc(&inputs->text, '\n');
	}
}

/* The name counts without its ending, as a script may add that: foo.c is named by "foo". */
static bool is_named(struct inputs *inputs, const char *path)
{
	if (!inputs->text.len)
		read_inputs(inputs);
	const char *name = path_name(path), *end = inputs->text.data + inputs->text.len;
	size_t length = 1 + strcspn(name + 1, ".");
	for (const char *at = inputs->text.data; (at = memmem(at + 1, end - at - 1, name, length));)
		if (!isalnum((unsigned char)at[-1]) && !isalnum((unsigned char)at[length]))
			return true;
	return false;
}

static bool is_of_build_system(const char *path)
{
	static const char *const names[] = {"CMake*",	  "*.cmake",  "meson*", "*.wrap",
					    "configure*", "config.*", "*.m4",	"*.am",
					    "*.in",	  "*.pc",     "*.py"};
	for (size_t i = 0; i < COUNT(names); i++)
		if (fnmatch(names[i], path_name(path), 0) == 0)
			return true;
	return false;
}

static bool matters(struct inputs *inputs, const struct change *change)
{
	if (change->undoes_configure)
		return true;
	if (change_is_editors(change))
		return false;
	if (!json_is_true(json_object_get(inputs->note, "complete")))
		return !change->is_product && !change_is_of_code(change);
	if (use_of(inputs, change->path) || is_in_moved_folder(inputs, change->path))
		return true;
	if (change->kind == CHANGE_TEXT || change->is_product)
		return false;
	auto_free char *dir = path_dir(change->path);
	return use_of(inputs, dir) || is_of_build_system(change->path) ||
	       is_named(inputs, change->path);
}

void configure_consider(struct dev *dev, const struct changes *changes)
{
	static const char *const verbs[] = {
		[CHANGE_TEXT] = "changed", [CHANGE_ADDED] = "is new", [CHANGE_REMOVED] = "is gone"};
	if (!dev->state.is_configured || !changes->count)
		return;
	auto_clear(inputs) struct inputs inputs = {
		.dev = dev, .note = record_read(dev->folder.tree, NOTE), .text = STRBUF_INIT};
	array_each (change, changes) {
		if (!matters(&inputs, change))
			continue;
		dev->state.is_configured = false;
		replace_text(&dev->state.reconfigure_for,
			     xasprintf("%s %s", change->path, verbs[change->kind]));
		return;
	}
}

/* A second run reads less than the first, since it has cached the rest. So the uses add up. */
static int write_note(const struct dev *dev, json_t *uses, struct error *err)
{
	auto_json json_t *note = record_read(dev->folder.tree, NOTE);
	if (!note)
		note = json_pack("{s:b, s:{}}", "complete", true, "uses");
	if (uses)
		json_object_update(json_object_get(note, "uses"), uses);
	else
		json_object_set_new(note, "complete", json_false());
	json_object_set_new(note, "passed_over", json_texts(&dev->runner.passed_over));
	return files_put_json(dev->folder.tree, NOTE, note, err);
}

int configure_run(struct dev *dev, const struct step_call *call, struct error *err)
{
	if (files_remove(dev->folder.tree, "tmp/" DOWNLOADS_DECLARED, err) < 0)
		return -1;
	auto_clear(watch) struct watch watch = WATCH_INIT;
	watch_start(&watch, dev->folder.copy, dev->folder.tree);
	/* What a failed run has opened does not count: looking for the cure opens files too. */
	if (step_runner_run(&dev->runner, call, err) < 0) {
		if (dev->runner.log.step_failed)
			arch_option_offer(&dev->runner, err);
		return -1;
	}
	auto_json json_t *uses = watch_finish(&watch);
	if (interrupt_check(err) < 0 || configured_note(dev, err) < 0)
		return -1;
	return write_note(dev, uses, err);
}

void configure_recall_downloads(struct dev *dev)
{
	auto_json json_t *note = record_read(dev->folder.tree, NOTE);
	json_get_texts(json_object_get(note, "passed_over"), &dev->runner.passed_over);
}
