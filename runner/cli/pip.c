#include "cli/command.h"
#include "cli/summary.h"
#include "install/install.h"
#include "util/console.h"
#include "util/machine.h"

static void show_build(const struct fixing *fixing, bool verbose)
{
	const struct exec_hints no_hints = {0};
	summary_of_fixes(fixing);
	if (fixing->results.items[0].verdict != VERDICT_ERROR)
		summary_of_cell(&fixing->results, verbose, NULL, &no_hints);
}

static void show_list(const json_t *result, const char *key, const char *before)
{
	auto_free char *list = json_join(json_object_get(result, key));
	if (*list)
		console_line("%s %s", before, list);
}

static int run(const struct invocation *invocation, struct error *err)
{
	const struct strvec *operands = &invocation->operands;
	if (!same(operands->items[0], "install"))
		return fail_usage(err, "usage: cudabox pip install [OPTIONS] WHAT...\n"
				       "For all else, such as uninstalling, use pip itself.");
	const struct strvec wanted = {.items = operands->items + 1, .count = operands->count - 1};
	const struct install_options options = {
		.operands = &wanted,
		.python = given_value(invocation, OPTION_PYTHON, NULL),
		.archs = given_value(invocation, OPTION_FOR_ARCH, NULL),
		.cuda = given_value(invocation, OPTION_CUDA, NULL),
		.set = &invocation->values[OPTION_SET],
		.config_settings = &invocation->values[OPTION_CONFIG_SETTINGS],
		.reinstalls = given(invocation, OPTION_FORCE_REINSTALL),
		.without_dependencies = given(invocation, OPTION_NO_DEPS),
		.editable = given(invocation, OPTION_EDITABLE),
		.upgrades = given(invocation, OPTION_NEWEST),
		.agrees = given(invocation, OPTION_YES),
		.run = {.jobs = given_jobs(invocation, machine_jobs(machine_measure())),
			.force = given(invocation, OPTION_FORCE) ||
				 given(invocation, OPTION_NO_CACHE_DIR),
			.test = true,
			.verbose = given(invocation, OPTION_VERBOSE)},
		.show_round = summary_of_round,
		.show_build = show_build,
	};
	auto_json json_t *result = install_run(invocation->store, &options, err);
	if (!result)
		return -1;
	if (given(invocation, OPTION_JSON))
		json_print(result);
	show_list(result, "already", GREEN "already installed:" PLAIN);
	show_list(result, "installed", GREEN "installed" PLAIN);
	show_list(result, "dependencies", "and the dependencies");
	show_list(result, "replaced", "replaced");
	auto_clear(strvec) struct strvec unmet = STRVEC_INIT;
	json_get_texts(json_object_get(result, "unmet"), &unmet);
	strvec_each (phrase, &unmet)
		console_line(YELLOW "warning:" PLAIN " %s", phrase);
	return EXIT_DONE;
}

static const struct foreign_options of_pip[] = {
	{"-r --requirement --group",
	 "Install that list with pip, and name here only the packages that need building."},
	{"-c --constraint", "Set PIP_CONSTRAINT to that file instead."},
	{"-i --index-url", "Set PIP_INDEX_URL instead."},
	{"--extra-index-url", "Set PIP_EXTRA_INDEX_URL instead."},
	{"-f --find-links", "Set PIP_FIND_LINKS instead."},
	{"--no-index --pre --trusted-host --proxy --cert --client-cert --timeout --retries",
	 "It heeds pip's settings, so use 'pip config set' or pip's variable for it, such as "
	 "PIP_NO_INDEX=1 or PIP_PRE=1."},
	{"--user -t --target --prefix --root --system --break-system-packages",
	 "It installs only into an environment. Make one with 'python3 -m venv .venv', and "
	 "activate it or name it with --python."},
	{"--global-option --build-option --install-option",
	 "Give the backend its settings with -C, as in -C--build-option=--cuda_ext, or set a "
	 "variable with --set."},
	{"-I --ignore-installed", "Use --force-reinstall."},
	{"--no-binary --use-pep517 --no-use-pep517",
	 "Leave it out: what you name is always built from its source, by its backend."},
	{"--only-binary --prefer-binary",
	 "It always builds what you name. Install a ready wheel with pip."},
	{"-q --quiet --disable-pip-version-check --no-input --progress-bar --root-user-action",
	 "Leave it out."},
	{0},
};

const struct command command_pip = {
	.name = "pip",
	.operands = "install WHAT...",
	.summary = "Build a Python package to fit an environment, and install it there",
	.details =
		"WHAT is a name on pip's index, an sdist, a folder or a git URL, as pip spells "
		"them.\n"
		"It is built for the active venv, uv or conda environment, against that one's own\n"
		"torch, with a toolkit that fits. It is installed only once it imports. torch is\n"
		"never changed, and a failure leaves the environment as it was.",
	.options = TAKES(PYTHON) | TAKES(FOR_ARCH) | TAKES(CUDA) | TAKES(EDITABLE) | TAKES(NEWEST) |
		   TAKES(JOBS) | TAKES(SET) | TAKES(ISOLATION) | TAKES(YES) | TAKES(FORCE) |
		   TAKES(OFFLINE) | TAKES(VERBOSE) | TAKES(JSON) | TAKES(CONFIG_SETTINGS) |
		   TAKES(NO_DEPS) | TAKES(FORCE_REINSTALL) | TAKES(NO_CACHE_DIR) |
		   TAKES(NO_BUILD_ISOLATION),
	.foreign = of_pip,
	.least = 2,
	.most = SIZE_MAX,
	.run = run,
};
