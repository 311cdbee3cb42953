/* What a sandbox is to show and to run. */
#pragma once

#include <stdbool.h>

#include "util/strvec.h"

#define SANDBOX_UID 1000
#define SANDBOX_HOSTNAME "cudabox"

enum mount_kind {
	MOUNT_READ_ONLY,
	MOUNT_WRITABLE,
	MOUNT_SYSTEM, /* Read-only, with the mounts below it. */
	MOUNT_SYMLINK,
};

struct sandbox_mount {
	enum mount_kind kind;
	char *source; /* A folder or file of the host, or a link's target. */
	char *target; /* Absolute, in the sandbox. */
};

struct sandbox_plan {
	struct sandbox_mount *items; /* Applied in order. /proc and /dev are always there. */
	size_t count;
	/* The root is built on this folder, unseen by the host. No mount's source may be in it. */
	char *anchor;
	struct strvec argv; /* The first is a path, or a name on the PATH of env. */
	struct strvec env;  /* The whole environment. */
	char *cwd;
	/*
	 * Programs for this e_machine are started by `interpreter`, a path in the sandbox, with
	 * their own path before their argv. 0 for none. Ask sandbox_can_interpret() first.
	 */
	int foreign_machine;
	const char *interpreter;
	bool network; /* The program gets the host's network. */
	/* On an interrupt it gets SIGINT and a moment, in which make removes a half-written file.
	 */
	bool stops_gently;
	/*
	 * No namespace is made and nothing is mounted. The mounts' sources only say what Landlock,
	 * if the kernel has it, leaves in reach.
	 */
	bool paths_mode;
};

#define SANDBOX_PLAN_INIT \
	{                 \
		0         \
	}

void sandbox_add(struct sandbox_plan *plan, enum mount_kind kind, const char *source,
		 const char *target);
void sandbox_plan_clear(struct sandbox_plan *plan);
