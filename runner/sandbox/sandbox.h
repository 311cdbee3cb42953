/*
 * Runs a program in new user, mount, pid, net, ipc and uts namespaces, under a seccomp filter, in
 * a root made only of the plan's mounts. It uses no call that Linux 3.10 lacks.
 * Where the host forbids only net or pid namespaces, it does without them.
 * Whatever the program starts ends with it, and all of it ends with the caller.
 */
#pragma once

#include <stdbool.h>

#include "util/error.h"
#include "util/strvec.h"

#define SANDBOX_UID 1000
#define SANDBOX_HOSTNAME "cudabox"

enum mount_kind {
	MOUNT_READ_ONLY,
	MOUNT_WRITABLE,
	MOUNT_SYSTEM, /* Read-only, with the mounts below it. */
	MOUNT_SYMLINK,
};

/* In the order that they are taken. */
enum sandbox_step {
	SANDBOX_NAMESPACES,
	SANDBOX_IDS,
	SANDBOX_LOOPBACK,
	SANDBOX_ROOT,
	SANDBOX_PROC,
	SANDBOX_MOUNTS,
	SANDBOX_FILTER,
	SANDBOX_PROGRAM,
};

struct sandbox_mount {
	enum mount_kind kind;
	char *source; /* A folder or file of the host, or a link's target. */
	char *target; /* Absolute, in the sandbox. */
};

struct sandbox_plan {
	struct sandbox_mount *items; /* Applied in order. /proc and /dev come of themselves. */
	size_t count;
	char *anchor; /* Any folder of the host that holds none of the sources. It is not changed.
		       */
	struct strvec argv; /* The first is a path, or a name on the PATH of env. */
	struct strvec env;  /* The whole environment. */
	char *cwd;
	bool network; /* The host's own. */
	/* Nothing is mounted: the sources are only what Landlock, if there is one, leaves in reach.
	 */
	bool without_namespaces;
};

#define SANDBOX_PLAN_INIT \
	{                 \
		0         \
	}

void sandbox_add(struct sandbox_plan *plan, enum mount_kind kind, const char *source,
		 const char *target);
void sandbox_plan_clear(struct sandbox_plan *plan);

struct sandbox_result {
	int status;	  /* As a shell reports it. */
	long peak_memory; /* Of the largest process, in bytes. */
	/* What held it in. Without a net namespace, the filter denies sockets for the network. */
	bool net_namespace, pid_namespace, landlock;
	enum sandbox_step reached; /* After a failure, the step that failed. */
};

/* Gets what the program prints; and now and then nothing, so that time can be shown passing. */
typedef int sandbox_listener(const char *bytes, size_t length, void *context, struct error *err);

/* With no input. Fails if the sandbox could not be made; the program's own failure is a result. */
int sandbox_capture(const struct sandbox_plan *plan, sandbox_listener *listen, void *context,
		    struct sandbox_result *result, struct error *err);
/* On our standard streams. Where one is a terminal, the program gets a terminal of its own. */
int sandbox_interact(const struct sandbox_plan *plan, struct sandbox_result *result,
		     struct error *err);
/* Makes an empty sandbox, to learn early whether this host allows them. */
int sandbox_probe(const char *anchor, struct sandbox_result *result, struct error *err);
