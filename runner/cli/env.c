#include <stdio.h>

#include "cell/environment.h"
#include "cell/runtime_record.h"
#include "cli/built_cell.h"
#include "record/modulefile.h"
#include "util/console.h"
#include "util/file.h"
#include "util/text.h"

static char *name_of(const char *variable)
{
	return xstrndup(variable, strcspn(variable, "="));
}

static const char *value_of(const char *variable)
{
	return strchr(variable, '=') + 1;
}

/* It reads the variable when it is evaluated, so the text can be saved and sourced elsewhere. */
static void print_prepending(const char *name, const struct strvec *dirs)
{
	if (!dirs->count)
		return;
	auto_free char *joined = strvec_join(dirs, ":");
	auto_free char *ours = text_quoted(joined);
	printf("case \"${%s-}:\" in %s:*) ;; *) %s=%s\"${%s:+:$%s}\" ;; esac; export %s;\n", name,
	       ours, name, ours, name, name, name);
}

static void print_for_shell(const struct environment *environment)
{
	print_prepending("PATH", &environment->path);
	print_prepending("LD_LIBRARY_PATH", &environment->library_path);
	strvec_each (variable, &environment->variables) {
		auto_free char *name = name_of(variable);
		auto_free char *value = text_quoted(value_of(variable));
		printf("export %s=%s;\n", name, value);
	}
}

static void print_json(const struct environment *environment)
{
	json_t *variables = json_object(), *libraries = json_object();
	strvec_each (variable, &environment->variables) {
		auto_free char *name = name_of(variable);
		json_set_text(variables, name, value_of(variable));
	}
	array_each (library, &environment->pinned)
		json_put(libraries, library->name, json_text(library->target));
	auto_json json_t *json = json_pack(
		"{s:o, s:{s:o, s:o}, s:o, s:o, s:o}", "folder", json_text(environment->folder),
		"prepend", "PATH", json_texts(&environment->path), "LD_LIBRARY_PATH",
		json_texts(&environment->library_path), "set", variables, "libraries", libraries,
		"newer_on_host", json_texts(&environment->newer_on_host));
	json_print(json);
}

static int check_module_paths(const struct environment *environment, struct error *err)
{
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	strvec_pushl(&paths, environment->folder, environment->hold, NULL);
	strvec_extend(&paths, &environment->path);
	strvec_each (path, &paths)
		if (modulefile_check_path(path, err) < 0)
			return -1;
	return 0;
}

static int print_modulefile(const struct environment *environment, struct error *err)
{
	if (check_module_paths(environment, err) < 0)
		return -1;
	auto_free char *description =
		xasprintf("The outputs in %s, with their pinned libraries", environment->folder);
	auto_free char *manifest = runtime_record_path(environment->folder);
	auto_free char *copy = environment_manifest_copy(environment);
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	modulefile_start(&text, description);
	bool is_dev = runtime_record_is_dev(environment->folder);
	auto_free char *if_gone = xasprintf("Its build is gone, or failed. Run 'cudabox %s'.",
					    is_dev ? "build" : "run");
	auto_free char *if_other = xasprintf(
		"It is for another build. Write it again with 'cudabox env%s --modulefile'.",
		is_dev ? " --dev" : "");
	modulefile_require(&text, manifest, if_gone);
	modulefile_require_copy(&text, manifest, copy, if_other);
	modulefile_prepend(&text, "PATH", &environment->path);
	modulefile_prepend(&text, "LD_LIBRARY_PATH", &environment->library_path);
	strvec_each (variable, &environment->variables) {
		auto_free char *name = name_of(variable);
		modulefile_set_path(&text, name, value_of(variable));
	}
	fputs(text.data, stdout);
	return 0;
}

static int run(const struct invocation *invocation, struct error *err)
{
	if (given(invocation, OPTION_JSON) && given(invocation, OPTION_MODULEFILE))
		return fail_usage(err, "give --json or --modulefile, not both");
	auto_free char *folder = built_cell_folder(invocation, err);
	auto_clear(environment) struct environment environment = ENVIRONMENT_INIT;
	if (!folder ||
	    environment_for_shell(&environment, folder, invocation->store->settings, err) < 0)
		return -1;
	if (given(invocation, OPTION_MODULEFILE))
		return print_modulefile(&environment, err);
	if (given(invocation, OPTION_JSON))
		print_json(&environment);
	else
		print_for_shell(&environment);
	return EXIT_DONE;
}

const struct command command_env = {
	.name = "env",
	.operands = "[RECIPE]",
	.summary = "Print the variables of 'exec', for a shell or as a modulefile",
	.details = "In sh, bash or zsh:  eval \"$(cudabox env)\"\n"
		   "What it prints follows the cell's later builds, and 'store gc' spares those "
		   "libraries\n"
		   "while the cell's folder exists. RECIPE may also be a cell's folder.",
	.options = TAKES(ONLY) | TAKES(OUT) | TAKES(DEV) | TAKES(MODULEFILE) | TAKES(OFFLINE) |
		   TAKES(JSON),
	.most = 1,
	.run = run,
};
