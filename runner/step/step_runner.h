/* Running steps, each in a box of its own, with build.log and run.json kept up to date. */
#pragma once

#include "box/plan.h"
#include "record/run_record.h"
#include "record/timeline.h"
#include "step/attempt.h"
#include "step/buildlog.h"

struct step_runner {
	const struct attempt *attempt;
	struct buildlog log;
	struct run_record record;
	struct timeline timeline;  /* Of the steps that this runner has run. */
	struct step_paths paths;   /* Of the last step. */
	struct strvec passed_over; /* URLs that earlier steps asked for in vain. */
	double opened;		   /* By clock_now(). */
	bool has_begun_building;
};

#define STEP_RUNNER_INIT             \
	{                            \
		.log = BUILDLOG_INIT \
	}

/* If the attempt's folder has a run.json and a build.log already, it adds to them. */
int step_runner_open(struct step_runner *runner, const struct attempt *attempt, struct error *err);
/*
 * `outcome` is what the work returned: 0, or -1 with its error in err. Writes run.json, unless the
 * error is another than EXIT_FAILED. Returns `outcome`, or -1 if the records cannot be written.
 */
int step_runner_close(struct step_runner *runner, int outcome, struct error *err);
void step_runner_clear(struct step_runner *runner);

struct step_call {
	enum step step;
	const char *script;
	const struct box *box;
	struct box_visit visit;
	const char *variable, *value; /* One more environment variable, or NULL. */
	const json_t *audit; /* Of outputs that are to run; see inspect/box_rpath.h. Or NULL. */
	/* The caller records what is opened in /build/src, so until an error, only the step may. */
	bool is_watched;
	/* The caller records even our own lookups, so the output is left as it is. */
	bool is_traced;
};

/*
 * If the script fails, the error has status EXIT_FAILED, and says why and what to do. Its files
 * have the host's absolute paths, which host_paths_shorten() makes relative for a reader.
 */
int step_runner_run(struct step_runner *runner, const struct step_call *call, struct error *err);
/* Tells the user, and keeps it in run.json. Name a file of the source by its absolute path. */
void step_runner_note(struct step_runner *runner, const char *format, ...) PRINTF(2, 3);
/* Shows the notes in a folder's run.json again; under the cell's name, unless that is NULL. */
void step_runner_show_notes(const char *folder, const char *cell_name);
