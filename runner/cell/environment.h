/*
 * The variables with which a cell's outputs run on this host. They name the outputs' own folders,
 * and a hold (see store/hold.h) with a link for each pinned library, and with what debug_plan.h
 * adds. It takes any folder that has outputs and their record (see runtime_record.h), and needs
 * neither the recipe nor its lock.
 */
#pragma once

#include "cell/runtime_plan.h"

struct environment {
	struct strvec path, library_path; /* Folders to go before those of the user. */
	struct strvec variables;	  /* NAME=PATH */
	struct hold_links pinned;	  /* The libraries that it gives, by their names. */
	struct strvec newer_on_host; /* Pinned libraries for which the host's copy is loaded. */

	char *folder; /* The cell's real path. */
	char *hold;
	int running_fd;
};

#define ENVIRONMENT_INIT         \
	{                        \
		.running_fd = -1 \
	}

/* For a process that is about to exec the program, and keeps the environment open until then. */
int environment_for_program(struct environment *environment, const char *folder,
			    const char *program, const struct settings *settings,
			    struct error *err);
/* For printing. From now on it follows the cell's builds, through environment_follow(). */
int environment_for_shell(struct environment *environment, const char *folder,
			  const struct settings *settings, struct error *err);
void environment_clear(struct environment *environment);

/* The path of a copy of the record of the last build that a printed environment is right for. */
char *environment_manifest_copy(const struct environment *environment);
/*
 * Gives every environment that was printed for the folder the libraries of the build that is there
 * now. If that is not enough for one of them, this says so.
 */
void environment_follow(const char *folder, const struct settings *settings);
