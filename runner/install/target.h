/*
 * The target: the Python environment that `cudabox pip install` builds for and installs into. The
 * scripts in python/ run in its own Python, on the host, since only that knows its folders and
 * markers.
 */
#pragma once

#include "store/store.h"
#include "util/json.h"
#include "util/text.h"

/* A zeroed one is ready for target_open(). Each short text is "" where it does not apply. */
struct target {
	char *program; /* Its Python. A link is not followed, since that would leave a venv. */
	char *prefix;
	struct short_text python;	/* "3.12", or "3.13t" */
	struct short_text glibc;	/* The newest that its packages need. */
	struct short_text runtime_cuda; /* Of NVIDIA's wheel of the CUDA runtime. */
	char *torch;			/* Its version; NULL if there is none. */
	struct short_text torch_cuda, torch_rocm;

	struct store *store;
	char *scripts; /* The folder that they have been written to. */
};

/*
 * `named` is a Python or an environment's folder; NULL for the active environment. It refuses a
 * system Python. It also gives this process the environment's own settings for pip.
 */
int target_open(struct target *target, const char *named, struct store *store, struct error *err);
void target_clear(struct target *target);
/* The folder of the environment that the shell has activated, or NULL. */
const char *target_active_prefix(void);

/* Runs a task of python/env_main.py, taking over `arguments`. Returns its answer. */
json_t *target_ask(const struct target *target, const char *task, json_t *arguments,
		   struct error *err);
/* The same for a task that has no answer. */
int target_tell(const struct target *target, const char *task, json_t *arguments,
		struct error *err);
