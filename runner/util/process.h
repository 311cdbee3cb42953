/* Runs a program of the host (git, micromamba, pip) and collects what it prints. */
#pragma once

#include "util/error.h"
#include "util/strbuf.h"
#include "util/strvec.h"

struct process {
	struct strvec argv;	     /* The first is the program's path. */
	struct strvec env;	     /* Changes to our environment: NAME=VALUE, or NAME to unset. */
	const char *dir, *input;     /* Where it starts, and a file for it to read. May be NULL. */
	const char *output;	     /* A file to write in place of `out`, or NULL. */
	bool patient;		     /* It runs to its end even if we are interrupted. */
	void (*tick)(void *context); /* Called now and then while it runs; may be NULL. */
	void *context;

	int status; /* As a shell reports it. */
	struct strbuf out, errors;
};

#define PROCESS_INIT                                      \
	{                                                 \
		.out = STRBUF_INIT, .errors = STRBUF_INIT \
	}

/* Fails only if the program could not be run to its end; a status other than 0 is no failure. */
int process_run(struct process *process, struct error *err);
void process_clear(struct process *process);
/* What a shell would report for a wait() status. */
int process_status(int wait_status);
