#include <fcntl.h>
#include <locale.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/project_options.h"
#include "util/console.h"
#include "util/credential.h"
#include "util/file.h"
#include "util/inherited.h"
#include "util/interrupt.h"
#include "util/text.h"

static const struct command *const commands[] = {
	&command_init,	   &command_run,    &command_build, &command_exec, &command_env,
	&command_pip,	   &command_shell,  &command_test,  &command_plan, &command_lock,
	&command_mirror,   &command_verify, &command_diff,  &command_sbom, &command_audit,
	&command_toolkits, &command_doctor, &command_store, &command_task,
};

static void print_overview(FILE *stream)
{
	fputs("Usage: cudabox COMMAND [OPTIONS]\n\n"
	      "Builds CUDA projects with the toolkit, compiler and glibc that a recipe names.\n\n"
	      "Commands:\n",
	      stream);
	for (size_t i = 0; i < COUNT(commands); i++)
		if (!commands[i]->hidden)
			fprintf(stream, "  %-10s %s\n", commands[i]->name, commands[i]->summary);
	fputs("\n'cudabox COMMAND --help' says more, and 'man cudabox' describes recipes.\n"
	      "'cudabox --version' prints the version.\n\n"
	      "Exit status: 0 done; 1 a build, test, audit or comparison failed; 2 wrong use or "
	      "recipe;\n"
	      "3 the host, network or store failed.\n",
	      stream);
}

static const struct command *find_command(const char *name, struct error *err)
{
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	for (size_t i = 0; i < COUNT(commands); i++) {
		if (same(commands[i]->name, name))
			return commands[i];
		if (!commands[i]->hidden)
			strvec_push(&names, commands[i]->name);
	}
	auto_free char *suggestion = text_suggestion(name, &names);
	fail_usage(err, "unknown command '%s'%s", name, suggestion);
	return NULL;
}

static int run_command(const struct command *command, struct invocation *invocation,
		       struct error *err)
{
	auto_clear(settings) struct settings settings = {.offline =
								 given(invocation, OPTION_OFFLINE)};
	auto_clear(store) struct store store = STORE_INIT(&settings);
	strvec_extend(&settings.allowed, &invocation->values[OPTION_ALLOW]);
	/* A folder that the user names with --source needs no --allow as well. */
	strvec_extend(&settings.allowed, &invocation->values[OPTION_SOURCE]);
	const char *isolation = given_value(invocation, OPTION_ISOLATION, NULL);
	if (settings_load(&settings, err) < 0)
		return -1;
	if (isolation && settings_set_isolation(&settings, isolation, err) < 0)
		return fail_wrap(err, "--isolation");
	invocation->store = &store;
	int status = command->run(invocation, err);
	invocation->store = NULL;
	return status;
}

static int dispatch(int argc, char **argv, struct error *err)
{
	if (argc < 2) {
		print_overview(stderr);
		return EXIT_USAGE;
	}
	bool wants_help = same(argv[1], "help") || same(argv[1], "--help") || same(argv[1], "-h");
	if (wants_help && argc == 2) {
		print_overview(stdout);
		return EXIT_DONE;
	}
	if (same(argv[1], "--version") || same(argv[1], "-V")) {
		puts("cudabox " VERSION);
		return EXIT_DONE;
	}
	const struct command *command = find_command(wants_help ? argv[2] : argv[1], err);
	if (!command)
		return -1;
	auto_clear(invocation) struct invocation invocation = {0};
	if (!wants_help && invocation_parse(&invocation, command, argc - 1, argv + 1, err) < 0)
		return -1;
	if (wants_help || given(&invocation, OPTION_HELP)) {
		command_print_help(command);
		return EXIT_DONE;
	}
	if (project_options_find_recipe(command, &invocation, err) < 0)
		return -1;
	return run_command(command, &invocation, err);
}

static void learn_credentials(char *const *words)
{
	for (; *words; words++) {
		auto_free char *url = credentials_variable_as_url(*words);
		credentials_learn(url);
	}
}

int main(int argc, char **argv)
{
	inherited_save();
	/* If a standard stream were closed, the next file opened would take its place. */
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
			return EXIT_HOST;
	/* libarchive spells names in the locale's encoding. All else stays in the C locale. */
	if (!setlocale(LC_CTYPE, "C.UTF-8"))
		setlocale(LC_CTYPE, "en_US.UTF-8");
	file_fix_umask();
	interrupt_catch();
	learn_credentials(argv);
	learn_credentials(environ);

	struct error err = ERROR_INIT;
	int status = dispatch(argc, argv, &err);
	if (status >= 0 && (fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE)
		status = fail_errno(&err, "cannot write to standard output");
	console_status("%s", "");
	if (status < 0) {
		status = err.status;
		console_line(RED "cudabox:" PLAIN " %s", err.message);
	}
	if (status == EXIT_HOST && err.kind == ERROR_DISK_FULL)
		console_line(
			"Free some room there, as with 'cudabox store gc', or move what is large:\n"
			"CUDABOX_STORE names the store, CUDABOX_WORK the build trees, --out the "
			"outputs.");
	interrupt_finish();
	return status;
}
