#include "install/target.h"

#include <stdlib.h>
#include <unistd.h>

#include "util/credential.h"
#include "util/embedded.h"
#include "util/file.h"
#include "util/interrupt.h"
#include "util/process.h"
#include "util/replace.h"
#include "util/tree.h"
#include "util/url.h"

#define SCRIPTS "runner/install/python/"
#define MAKE_ONE                                                                                  \
	"Make an environment with 'python3 -m venv .venv' or 'uv venv', and activate it or name " \
	"it with --python."

/* Any Python can read this, so one that is too old for the scripts can say so. */
static const char starter[] =
	"import sys\n"
	"if sys.version_info < (3, 8):\n"
	"    sys.exit('it is Python %d.%d, and cudabox builds for 3.8 and newer' % "
	"sys.version_info[:2])\n"
	"sys.path[:] = [sys.argv.pop(1)] + list(filter(None, sys.path))\n"
	"import env_main\n"
	"env_main.main()\n";

const char *target_active_prefix(void)
{
	/* A venv may be activated on top of conda's base, but hardly the other way round. */
	const char *venv = getenv("VIRTUAL_ENV"), *conda = getenv("CONDA_PREFIX");
	if (venv && *venv)
		return venv;
	return conda && *conda ? conda : NULL;
}

/* As uv finds one: the nearest .venv, here or above. */
static char *find_dot_venv(void)
{
	auto_free char *dir = path_absolute(".");
	for (;;) {
		auto_free char *config = path_join(dir, ".venv/pyvenv.cfg");
		struct stat st;
		/* Its Python is about to be run, so it must be the user's own. */
		if (stat(config, &st) == 0 && st.st_uid == getuid())
			return path_dir(config);
		if (same(dir, "/"))
			return NULL;
		replace_text(&dir, path_dir(dir));
	}
}

static char *find_program(const char *named, struct error *err)
{
	auto_free char *place = xstrdup(named ? named : target_active_prefix());
	if (!place)
		place = find_dot_venv();
	if (!place)
		place = xstrdup("python3");
	auto_free char *program = NULL;
	if (path_is_dir(place))
		program = path_join(place, "bin/python");
	else
		program = strchr(place, '/') ? xstrdup(place) : path_find_program(place);
	if (!program || access(program, X_OK) < 0) {
		fail_usage(err, "there is no Python at %s\n" MAKE_ONE, program ? program : place);
		return NULL;
	}
	auto_free char *dir = path_dir(program);
	auto_free char *real_dir = path_absolute(dir);
	return path_join(real_dir, path_name(program));
}

static int write_scripts(struct target *target, struct error *err)
{
	if (store_begin(target->store, err) < 0)
		return -1;
	target->scripts = scratch_make_dir(&target->store->scratch, "python", err);
	if (!target->scripts)
		return -1;
	auto_clear(tree) struct tree dir = TREE_INIT;
	if (tree_open(&dir, target->scripts, err) < 0)
		return -1;
	for (const struct embedded *file = embedded_files; file->path; file++) {
		const char *name = text_after(file->path, SCRIPTS);
		if (name && tree_put_text(&dir, name, file->text, err) < 0)
			return -1;
	}
	return 0;
}

/* The script that installs is never killed. It is told to stop, and then puts things back. */
static void pass_on_interrupt(void *dir)
{
	struct error interruption = ERROR_INIT;
	auto_free char *path = path_join(dir, "stop");
	if (interrupt_check(&interruption) < 0 && !path_exists(path))
		file_replace(path, "", 0, &interruption);
}

static int explain_crash(const struct target *target, const struct process *python,
			 struct error *err)
{
	auto_free char *said = text_trimmed(python->errors.data, python->errors.len);
	const char *newline = strrchr(said, '\n');
	auto_free char *last_line = url_scrubbed(newline ? newline + 1 : said);
	const char *reason = *last_line ? last_line : "it gave no answer";
	/* Until it has described itself, it may be no Python that cudabox can work with. */
	if (!target->prefix)
		return fail_usage(err, "%s: %s\n" MAKE_ONE, target->program, reason);
	return fail(err, "%s: %s", target->program, reason);
}

json_t *target_ask(const struct target *target, const char *task, json_t *arguments,
		   struct error *err)
{
	auto_json json_t *request = arguments;
	auto_free char *dir = scratch_make_dir(&target->store->scratch, "task", err);
	if (!dir)
		return NULL;
	auto_free char *request_path = path_join(dir, "request.json");
	auto_free char *answer_path = path_join(dir, "answer.json");
	auto_clear(process) struct process python = PROCESS_INIT;
	if (same(task, "install")) {
		json_set_text(request, "scratch", dir);
		python.patient = true;
		python.tick = pass_on_interrupt;
		python.context = dir;
	}
	json_set_text(request, "task", task);
	if (json_write(request, request_path, err) < 0)
		return NULL;
	/* Python would take modules from the current folder, which may be the project's. */
	python.dir = dir;
	strvec_set(&python.env, "TMPDIR", dir);
	strvec_pushl(&python.argv, target->program, "-B", "-E", "-c", starter, target->scripts,
		     request_path, answer_path, NULL);
	if (process_run(&python, err) < 0)
		return NULL;
	auto_json json_t *answer = json_read(answer_path, err);
	if (answer && !json_object_get(answer, "error"))
		return take_ptr(&answer);
	if (!answer) {
		explain_crash(target, &python, err);
	} else {
		auto_free char *message = url_scrubbed(json_get_text(answer, "error"));
		json_int_t status = json_integer_value(json_object_get(answer, "status"));
		error_set(err, (enum exit_status)status, 0, "%s", message);
	}
	interrupt_check(err);
	return NULL;
}

int target_tell(const struct target *target, const char *task, json_t *arguments, struct error *err)
{
	auto_json json_t *answer = target_ask(target, task, arguments, err);
	return answer ? 0 : -1;
}

static void take_facts(struct target *target, const json_t *facts)
{
	target->prefix = path_absolute(json_get_text(facts, "prefix"));
	snprintf(target->python.text, sizeof(target->python.text), "%s",
		 json_get_text(facts, "python"));
	target->glibc = version_cut(json_get_text(facts, "glibc"), 2);
	target->runtime_cuda = version_cut(json_get_text(facts, "runtime_cuda"), 2);
	const json_t *torch = json_object_get(facts, "torch");
	if (json_is_object(torch))
		target->torch = xstrdup(json_get_text(torch, "version"));
	target->torch_cuda = version_cut(json_get_text(torch, "cuda"), 2);
	target->torch_rocm = version_cut(json_get_text(torch, "rocm"), 2);

	const char *name;
	json_t *value;
	json_each (json_object_get(facts, "pip_variables"), name, value) {
		credentials_learn(json_string_value(value));
		setenv(name, json_string_value(value), 0);
	}
}

int target_open(struct target *target, const char *named, struct store *store, struct error *err)
{
	target->store = store;
	target->program = find_program(named, err);
	if (!target->program || write_scripts(target, err) < 0)
		return -1;
	auto_json json_t *facts = target_ask(target, "describe", json_object(), err);
	if (!facts)
		return -1;
	take_facts(target, facts);
	return 0;
}

void target_clear(struct target *target)
{
	cleanup_free(&target->program);
	cleanup_free(&target->prefix);
	cleanup_free(&target->torch);
	cleanup_free(&target->scripts);
}
