/* A command: its help, the options that it takes, and what the user gave. */
#pragma once

#include "store/store.h"

enum flag {
	OPTION_PYTHON,
	OPTION_FOR_ARCH,
	OPTION_CUDA,
	OPTION_EDITABLE,
	OPTION_NEWEST,
	OPTION_CONFIG_SETTINGS,
	OPTION_NO_DEPS,
	OPTION_FORCE_REINSTALL,
	OPTION_NO_CACHE_DIR,
	OPTION_NO_BUILD_ISOLATION,
	OPTION_ONLY,
	OPTION_OUT,
	OPTION_JOBS,
	OPTION_SOURCE,
	OPTION_BIND,
	OPTION_ALLOW,
	OPTION_SET,
	OPTION_ISOLATION,
	OPTION_ON,
	OPTION_TO,
	OPTION_OLDER_THAN,
	OPTION_MAX_SIZE,
	OPTION_DRY_RUN,
	OPTION_APPARMOR,
	OPTION_GPU,
	OPTION_FAILED,
	OPTION_WHEELHOUSE,
	OPTION_GLIBC,
	OPTION_ARCH,
	OPTION_DRIVER,
	OPTION_DISPATCH,
	OPTION_FIX,
	OPTION_YES,
	OPTION_FORCE,
	OPTION_LOCKED,
	OPTION_OFFLINE,
	OPTION_FAIL_FAST,
	OPTION_NO_TEST,
	OPTION_TEST,
	OPTION_CLEAN,
	OPTION_CHECK,
	OPTION_UPGRADE,
	OPTION_GITHUB,
	OPTION_SLSA,
	OPTION_DEV,
	OPTION_MODULEFILE,
	OPTION_VERBOSE,
	OPTION_JSON,
	OPTION_HELP,
	OPTION_COUNT,
};

#define TAKES(flag) (1ULL << OPTION_##flag)

struct invocation {
	struct strvec values[OPTION_COUNT]; /* Each time that it was given; "" for a plain flag. */
	struct strvec operands;
	bool has_found_recipe; /* In a folder above; the user did not give that operand. */
	struct strvec program; /* What follows "--", for a command that runs one. */
	struct store *store;
};

/* Options of another program, which users may bring to a command that does not take them. */
struct foreign_options {
	const char *spellings; /* With spaces between. */
	const char *cure;
};

struct command {
	const char *name;
	const char *operands;
	const char *summary;
	const char *details;
	unsigned long long options;
	const struct foreign_options *foreign; /* Up to a zeroed one. May be NULL. */
	size_t least, most;		       /* Operands. */
	bool runs_program;
	bool hidden; /* From the overview. */
	/* Returns the exit status, or -1 with an error to print. */
	int (*run)(const struct invocation *invocation, struct error *err);
};

extern const struct command command_run, command_shell, command_plan, command_lock, command_verify,
	command_diff, command_sbom, command_audit, command_test, command_task, command_init,
	command_mirror, command_doctor, command_store, command_toolkits, command_exec, command_env,
	command_build, command_pip;

/* argv[0] is the command's name. */
int invocation_parse(struct invocation *invocation, const struct command *command, int argc,
		     char **argv, struct error *err);
void invocation_clear(struct invocation *invocation);
bool given(const struct invocation *invocation, enum flag flag);
/* The last value given, or `otherwise`. */
const char *given_value(const struct invocation *invocation, enum flag flag, const char *otherwise);
int given_jobs(const struct invocation *invocation, int otherwise);

void command_print_help(const struct command *command);
