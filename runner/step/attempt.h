/* One try at one cell: where its source is, where it works, and where its records go. */
#pragma once

#include "box/box.h"
#include "source/source.h"

struct attempt {
	const struct box *box;
	const struct store *store;
	const struct source *source; /* With its frozen copy made. */
	char *work;		     /* An empty folder, which holds the build tree afterwards. */
	char *folder; /* Gets out/, manifest.json, source.json, run.json and build.log. */
	char *cache;  /* The compile cache's folder, or NULL. */
	/* A folder that the cells of one run on this machine share, or NULL. It is borrowed. */
	const char *run_dir;
	char *recorded;	  /* The folder of an earlier build that needs only its test, or NULL. */
	char *built_tree; /* Where the tree of a build is kept for its next test. */
	/* For the paths in messages: where `folder` will go, and `work` on a failure. Or NULL. */
	char *published, *failed_tree;
	int jobs;
	int test_jobs;	   /* Fewer for the test, which takes no turns with other cells; or 0. */
	bool takes_source; /* Nothing else needs the frozen copy, so it is moved, not copied. */
	bool rebuilding;   /* For verify: files are made in reverse, and nothing is checked. */
	bool tests_only;   /* For `cudabox test`: nothing is built, and no tree is kept. */
	bool fixing;	   /* For `run --fix`: fail as soon as a fix is known to be needed. */
	bool resumes;	   /* Try the build on the cell's last failed tree before a new one. */
	bool verbose;	   /* Show the log as it comes. */
	bool quiet;	   /* Do not even show the steps. */
};

/* Removes the work folder. */
void attempt_clear(struct attempt *attempt);

/* Claims the folder of a project's compile cache. NULL if the cell has none. */
char *attempt_cache_dir(const struct cell *cell, const struct store *store);
/* The path in `area`, such as WORK_BUILT, that this cell of this project has in every run. */
char *attempt_lasting_dir(const struct cell *cell, const struct settings *settings,
			  const char *area);
