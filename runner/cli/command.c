#include "cli/command.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/text.h"

enum { JOBS_MAX = 10000 };
/* What getopt_long() returns for an operand, and for the long form of the first flag. */
enum { FOUND_OPERAND = 1, FOUND_FIRST_FLAG = 256 };

static const struct {
	const char *name;
	char letter;
	const char *value, *help;
} flags[OPTION_COUNT] = {
	[OPTION_PYTHON] = {"python", 0, "PATH",
			   "a Python, or its environment (default: the active one)"},
	[OPTION_FOR_ARCH] = {"arch", 0, "LIST",
			     "build for these GPUs, such as 80,90 (default: this host's)"},
	[OPTION_CUDA] = {"cuda", 0, "VERSION", "the toolkit (default: torch's, or one that fits)"},
	[OPTION_EDITABLE] = {"editable", 'e', NULL, "have the environment follow 'cudabox build'"},
	[OPTION_NEWEST] = {"upgrade", 'U', NULL, "look for a newer release of a name"},
	[OPTION_CONFIG_SETTINGS] = {"config-settings", 'C', "KEY=VALUE",
				    "for the build backend; may be repeated"},
	[OPTION_NO_DEPS] = {"no-deps", 0, NULL, "install no dependencies"},
	[OPTION_FORCE_REINSTALL] = {"force-reinstall", 0, NULL,
				    "install even what is installed already"},
	[OPTION_NO_CACHE_DIR] = {"no-cache-dir", 0, NULL, "the same as --force"},
	[OPTION_NO_BUILD_ISOLATION] = {"no-build-isolation", 0, NULL,
				       "needless: the build always gets your torch"},
	[OPTION_ONLY] = {"only", 0, "GLOB", "only the cells whose names fit; may be repeated"},
	[OPTION_OUT] = {"out", 'o', "DIR", "the output folder, in place of cudabox-out"},
	[OPTION_JOBS] = {"jobs", 'j', "N", "compile jobs in all (default: by cores and memory)"},
	[OPTION_SOURCE] = {"source", 0, "DIR",
			   "the source (default: where it was built from, else .)"},
	[OPTION_BIND] = {"bind", 0, "DIR", "also show this folder, writable, at its own path"},
	[OPTION_ALLOW] = {"allow", 0, "DIR",
			  "let steps with a network see this folder; may be repeated"},
	[OPTION_SET] = {"set", 0, "NAME=VALUE", "one more variable for [env]; may be repeated"},
	[OPTION_ISOLATION] = {"isolation", 0, "MODE",
			      "namespaces (the default), or paths where there are none"},
	[OPTION_ON] = {"on", 0, "slurm", "build and test in Slurm jobs"},
	[OPTION_TO] = {"to", 0, "DIR", "the mirror's folder"},
	[OPTION_OLDER_THAN] = {"older-than", 0, "DAYS",
			       "remove what has not been used for that long (default: 30)"},
	[OPTION_MAX_SIZE] = {"max-size", 0, "SIZE",
			     "remove the least recently used until, say, 20G is left"},
	[OPTION_DRY_RUN] = {"dry-run", 0, NULL, "only say what would be removed"},
	[OPTION_APPARMOR] = {"apparmor", 0, NULL, "print an AppArmor profile for this cudabox"},
	[OPTION_GPU] = {"gpu", 0, NULL, "show the GPUs and the driver"},
	[OPTION_FAILED] = {"failed", 0, NULL, "enter the tree that the last failed build left"},
	[OPTION_WHEELHOUSE] = {"wheelhouse", 0, "DIR",
			       "also copy every cell's wheel into this folder"},
	[OPTION_GLIBC] = {"glibc", 0, "VERSION",
			  "fail unless it runs on a system of that glibc's day"},
	[OPTION_ARCH] = {"arch", 0, "LIST", "fail unless it runs on these GPUs, such as 80,90+ptx"},
	[OPTION_DRIVER] = {"driver", 0, "VERSION", "fail unless it runs with this driver"},
	[OPTION_DISPATCH] = {"dispatch", 0, NULL,
			     "with --arch: the files pick their kernels by GPU"},
	[OPTION_FIX] = {"fix", 0, NULL, "apply each cure to the recipe, until the build passes"},
	[OPTION_YES] = {"yes", 0, NULL, "let fixes fetch the URLs that the build wants, unasked"},
	[OPTION_FORCE] = {"force", 0, NULL, "build even what is up to date"},
	[OPTION_LOCKED] = {"locked", 0, NULL, "fail if the lock would have to change"},
	[OPTION_OFFLINE] = {"offline", 0, NULL, "use only what the store has"},
	[OPTION_FAIL_FAST] = {"fail-fast", 0, NULL, "stop all cells when one fails"},
	[OPTION_NO_TEST] = {"no-test", 0, NULL, "leave out the test step"},
	[OPTION_TEST] = {"test", 0, NULL, "also run the recipe's test"},
	[OPTION_CLEAN] = {"clean", 0, NULL, "start over, in a new build tree"},
	[OPTION_CHECK] = {"check", 0, NULL, "change nothing, and fail if the lock is stale"},
	[OPTION_UPGRADE] = {"upgrade", 0, NULL, "move every pin to the newest that fits"},
	[OPTION_GITHUB] = {"github", 0, NULL, "print the cells as a GitHub Actions matrix"},
	[OPTION_SLSA] = {"slsa", 0, NULL, "print an in-toto statement with SLSA provenance"},
	[OPTION_DEV] = {"dev", 0, NULL, "take the outputs of 'build', not those of 'run'"},
	[OPTION_MODULEFILE] = {"modulefile", 0, NULL,
			       "print a modulefile for Lmod or Environment Modules"},
	[OPTION_VERBOSE] = {"verbose", 'v', NULL, "show the build's output as it comes"},
	[OPTION_JSON] = {"json", 0, NULL, "print the result as JSON on stdout"},
	[OPTION_HELP] = {"help", 'h', NULL, "show this help"},
};

static bool takes(const struct command *command, enum flag flag)
{
	return flag == OPTION_HELP || (command->options & (1ULL << flag));
}

static const char *cure_for(const struct command *command, const char *name)
{
	for (const struct foreign_options *row = command->foreign; row && row->spellings; row++) {
		auto_clear(strvec) struct strvec spellings = STRVEC_INIT;
		strvec_split(&spellings, row->spellings, " ");
		if (strvec_has(&spellings, name))
			return row->cure;
	}
	return NULL;
}

static int refuse_option(const struct command *command, const char *word, struct error *err)
{
	auto_clear(strvec) struct strvec known = STRVEC_INIT;
	for (enum flag flag = 0; flag < OPTION_COUNT; flag++)
		if (takes(command, flag))
			strvec_pushf(&known, "--%s", flags[flag].name);
	auto_free char *name = xstrndup(word, strcspn(word, "="));
	if (strvec_has(&known, name))
		return fail_usage(err, "%s takes no value", name);
	/* A letter may have its value or other letters joined to it. */
	auto_free char *alone = text_after(word, "--") ? xstrdup(name) : xasprintf("-%c", optopt);
	const char *cure = cure_for(command, alone);
	if (cure)
		return fail_usage(err, "'%s' has no option %s\n%s", command->name, alone, cure);
	auto_free char *suggestion = text_suggestion(name, &known);
	return fail_usage(err, "'%s' has no option %s%s", command->name, name, suggestion);
}

/* A command's options, as getopt_long() wants them. */
struct getopt_tables {
	struct option long_forms[OPTION_COUNT + 1];
	char letters[2 * OPTION_COUNT + 3];
};

static struct getopt_tables tables_of(const struct command *command)
{
	/* '-' keeps the operands in order; ':' tells a missing value from a wrong name. */
	struct getopt_tables tables = {.letters = "-:"};
	struct option *long_form = tables.long_forms;
	char *letter = tables.letters + strlen(tables.letters);
	for (enum flag flag = 0; flag < OPTION_COUNT; flag++) {
		if (!takes(command, flag))
			continue;
		*long_form++ = (struct option){.name = flags[flag].name,
					       .has_arg = flags[flag].value ? required_argument
									    : no_argument,
					       .val = FOUND_FIRST_FLAG + (int)flag};
		if (flags[flag].letter)
			*letter++ = flags[flag].letter;
		if (flags[flag].letter && flags[flag].value)
			*letter++ = ':';
	}
	return tables;
}

static int read_options(struct invocation *invocation, const struct command *command, int argc,
			char **argv, struct error *err)
{
	const struct getopt_tables tables = tables_of(command);
	optind = 1;
	for (;;) {
		const char *word = argv[optind];
		int found = getopt_long(argc, argv, tables.letters, tables.long_forms, NULL);
		if (found == -1)
			break;
		if (found == FOUND_OPERAND) {
			strvec_push(&invocation->operands, optarg);
			continue;
		}
		if (found == '?')
			return refuse_option(command, word, err);
		if (found == ':' || (optarg && !*optarg))
			return fail_usage(err, "%s needs a value", word);
		for (enum flag flag = 0; flag < OPTION_COUNT; flag++)
			if (found == FOUND_FIRST_FLAG + (int)flag || found == flags[flag].letter)
				strvec_push(&invocation->values[flag],
					    flags[flag].value ? optarg : "");
	}
	/* The rest comes after "--". */
	struct strvec *rest = command->runs_program ? &invocation->program : &invocation->operands;
	for (int i = optind; i < argc; i++)
		strvec_push(rest, argv[i]);
	return 0;
}

int invocation_parse(struct invocation *invocation, const struct command *command, int argc,
		     char **argv, struct error *err)
{
	if (read_options(invocation, command, argc, argv, err) < 0)
		return -1;
	const char *jobs = given_value(invocation, OPTION_JOBS, "1");
	if (!version_is_valid(jobs, 1, 1) || same(jobs, "0") ||
	    given_jobs(invocation, 1) > JOBS_MAX)
		return fail_usage(err, "--jobs takes a number from 1 to %d, not '%s'", JOBS_MAX,
				  jobs);
	size_t count = invocation->operands.count;
	if (!given(invocation, OPTION_HELP) && (count < command->least || count > command->most))
		return fail_usage(err, "usage: cudabox %s [OPTIONS] %s", command->name,
				  command->operands);
	return 0;
}

void invocation_clear(struct invocation *invocation)
{
	for (enum flag flag = 0; flag < OPTION_COUNT; flag++)
		strvec_clear(&invocation->values[flag]);
	strvec_clear(&invocation->operands);
	strvec_clear(&invocation->program);
}

bool given(const struct invocation *invocation, enum flag flag)
{
	return invocation->values[flag].count;
}

const char *given_value(const struct invocation *invocation, enum flag flag, const char *otherwise)
{
	const struct strvec *values = &invocation->values[flag];
	return values->count ? values->items[values->count - 1] : otherwise;
}

int given_jobs(const struct invocation *invocation, int otherwise)
{
	const char *jobs = given_value(invocation, OPTION_JOBS, NULL);
	return jobs ? (int)strtol(jobs, NULL, 10) : otherwise;
}

void command_print_help(const struct command *command)
{
	printf("Usage: cudabox %s [OPTIONS] %s\n\n%s.\n\n%s\n\nOptions:\n", command->name,
	       command->operands, command->summary, command->details);
	for (enum flag flag = 0; flag < OPTION_COUNT; flag++) {
		if (!takes(command, flag))
			continue;
		auto_free char *spelling = xasprintf("--%s %s", flags[flag].name,
						     flags[flag].value ? flags[flag].value : "");
		char letter[] = {'-', flags[flag].letter, ',', '\0'};
		printf("  %3s %-18s %s\n", flags[flag].letter ? letter : "", spelling,
		       flags[flag].help);
	}
}
