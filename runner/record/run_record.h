/*
 * run.json: what happened when a cell was built and tested, and all about it that varies by host or
 * by run. Only this module knows how the file spells things. A zeroed record is empty.
 */
#pragma once

#include <stdint.h>
#include <time.h>

#include "box/gpu.h"
#include "util/digest.h"

/* Links, and a build system's probes, do not count. */
struct compile_counts {
	size_t total, cached;
};

struct step_record {
	char *name;	/* From step_names[] of the release that ran it. */
	double started; /* By clock_calendar(); 0 in a record from before 0.4.0. */
	double seconds;
	int status;
	uint64_t peak_memory;
	struct compile_counts compiles;
};

struct step_records {
	struct step_record *items;
	size_t count;
};

enum build_state {
	BUILD_UNFINISHED,
	BUILD_FINISHED,	 /* Its steps and checks passed. A test may still fail. */
	BUILD_WITHDRAWN, /* Its wheel no longer imports, with other wheels for the test. */
};

enum test_state {
	TEST_NONE, /* The recipe has no test. */
	TEST_NOT_RUN,
	TEST_SKIPPED, /* For want of a GPU, or of qemu. */
	TEST_PASSED,
	TEST_FAILED,
};

enum file_isolation { FILES_SHARED, FILES_LANDLOCK, FILES_NAMESPACE };

/* How the last step without a network was kept apart from the host. */
struct isolation_record {
	bool net_namespace; /* If not, seccomp kept it off the network. */
	bool pid_namespace;
	enum file_isolation files;
};

/* How much of the record and of build.log is the build's. A later test replaces the rest. */
struct build_extent {
	size_t steps, notes;
	int64_t log_bytes;
	double seconds;
};

struct run_record {
	char *version; /* Of cudabox. */
	char *cell;
	char *kernel;
	char *source; /* The source folder; NULL if the source is an origin. */
	char *recipe; /* Its path from the output folder. NULL in a record of 0.1.0. */
	time_t started;
	double seconds;
	int jobs;

	struct step_records steps;
	size_t reused_steps; /* So many of the first steps are an earlier run's. */
	struct strvec notes;
	bool passed;
	char *error; /* NULL unless it failed. */
	enum build_state build;
	enum test_state test;
	bool tested_on_target; /* The test of a cross cell ran on a real machine, not under qemu. */
	bool tested_other_inputs; /* The test ran with another recipe or source than the build. */
	/* What `build` and `test` are about, as record/cell_keys.h computes it; "" for no key. */
	struct sha256 build_key, test_key;

	bool has_build_extent, has_isolation, has_gpus;
	struct build_extent build_extent;
	struct isolation_record isolation;
	struct gpus gpus;
	json_t *gpu_fit; /* From gpu_fit_judge(), or NULL. */
	json_t *paths;	 /* From path_map_to_json(), or NULL. */

	/* The file as it was read, or NULL. Top-level members that are not known are written back.
	 */
	json_t *original;
};

/*
 * Fills an empty record from the folder's run.json. Returns false, and leaves the record empty, if
 * there is none that can be read. A member that the file lacks stays zero.
 */
bool run_record_read(struct run_record *record, const char *folder);
/* The same for a folder that must have a run.json. */
int run_record_require(struct run_record *record, const char *folder, struct error *err);
int run_record_write(const struct run_record *record, const char *folder, struct error *err);
void run_record_clear(struct run_record *record);

/* Does nothing if the record has that note already. */
void run_record_add_note(struct run_record *record, const char *note);
/* Copies the GPUs into the record. */
void run_record_set_gpus(struct run_record *record, const struct gpus *gpus);
/* Adds up the steps from `first` to below `end`. */
struct compile_counts run_record_count_compiles(const struct run_record *record, size_t first,
						size_t end);
json_t *compile_counts_to_json(struct compile_counts counts);
/*
 * Drops what a test added: `gpu_fit`, and the steps, notes and time past `build_extent`. The steps
 * that are left count as reused.
 */
void run_record_cut_to_build(struct run_record *record);
/* Whether the test is in that state, and had the same recipe and source as the build. */
bool run_record_test_is(const struct run_record *record, enum test_state state);
