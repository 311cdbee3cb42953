/*
 * Runs a program in new user, mount, pid, net, ipc and uts namespaces, under a seccomp filter, in
 * a root made only of the plan's mounts. It uses no call that Linux 3.10 lacks.
 * Where the host forbids only net or pid namespaces, it does without them.
 * Whatever the program starts ends with it, and all of it ends with the caller.
 */
#pragma once

#include <stdbool.h>

#include "sandbox/plan.h"
#include "sandbox/step.h"
#include "util/error.h"

struct sandbox_result {
	int status;	  /* As a shell reports it. */
	long peak_memory; /* Of the largest process, in bytes. */
	/* What confined the program. Without a net namespace, the filter denies network sockets. */
	bool mount_namespace, net_namespace, pid_namespace, landlock;
	enum sandbox_step reached; /* After a failure, the step that failed. */
};

/* Gets what the program prints. While it is silent, this is called with no bytes now and then. */
typedef int sandbox_listener(const char *bytes, size_t length, void *context, struct error *err);

/*
 * Runs the program with no input. Fails if the sandbox could not be made; the program's own failure
 * is only a status in `result`.
 */
int sandbox_capture(const struct sandbox_plan *plan, sandbox_listener *listen, void *context,
		    struct sandbox_result *result, struct error *err);
/* Runs it on our standard streams. For each that is a terminal, it gets a terminal of its own. */
int sandbox_interact(const struct sandbox_plan *plan, struct sandbox_result *result,
		     struct error *err);
/* Makes an empty sandbox, to learn early whether this host allows them. */
int sandbox_probe(const char *anchor, struct sandbox_result *result, struct error *err);
/* Whether this host allows a plan's `foreign_machine`. Linux does from 6.7 on. */
bool sandbox_can_interpret(void);
