/*
 * A bundle's files, gathered in a folder before they are packed. They may be hard links into the
 * store or to the outputs, so a staged file is replaced, and never changed in place.
 */
#pragma once

#include "box/uses.h"
#include "inspect/runtime.h"
#include "step/step_runner.h"
#include "util/pathset.h"
#include "util/tree.h"

/* A staged file that is a copy of one of the box's. */
struct box_copy {
	char *path;	  /* In the bundle. */
	char *original;	  /* On this host, with no link in it. */
	enum layer layer; /* As in runtime.h. */
};

struct staging {
	struct step_runner *runner;
	const struct box *box;
	struct box_uses uses;
	char *name; /* Of the top folder: NAME-CELL. */
	char *work; /* An empty folder of the bundle's own, in which `dir` is made. */
	char *dir;  /* The top folder. */
	struct tree tree;
	char *lib_dir;		   /* Where the box's libraries go, from the top folder. */
	struct strvec libraries;   /* The names by which those are asked for. */
	struct strvec for_scripts; /* Those of them that a script opens. */
	struct strvec left;	   /* The names of the libraries that are left to the target. */
	struct strvec left_uses;   /* The names of the uses that have any of those. */
	struct pathset nvidias;	   /* The paths of NVIDIA's files, which must stay as they are. */
	struct pathset optional;   /* The paths of the files that are so in inspect/runtime.h. */
	struct pathset carried;	   /* The paths of what folders.h has staged, and of its folders. */
	struct {
		struct box_copy *items;
		size_t count;
	} copies;
};

#define STAGING_INIT              \
	{                         \
		.tree = TREE_INIT \
	}

/* Makes the top folder, with the outputs in it but for those that are `omitted`. */
int staging_open(struct staging *staging, struct step_runner *runner, const char *name,
		 const struct strvec *omitted, struct error *err);
void staging_clear(struct staging *staging);

void staging_choose_lib_dir(struct staging *staging, const struct runtime *runtime);
/* Puts the libraries into `lib_dir`. One that is staged in a folder already gets a link. */
int staging_add_libraries(struct staging *staging, const struct runtime *runtime,
			  struct error *err);
void staging_note_copy(struct staging *staging, const char *path, const char *original,
		       enum layer layer);
/* The path of the file in `lib_dir`, or among those carried, that is a copy of that one; or NULL.
 */
const char *staging_find_copy(const struct staging *staging, const char *original);
/* These replace what is at `path`. `target` is from the top folder too. */
int staging_put_link(struct staging *staging, const char *path, const char *target,
		     struct error *err);
int staging_put_from_box(struct staging *staging, const char *path, const char *original,
			 enum layer layer, struct error *err);
/* For cudabox's own files. These fail, with EXIT_FAILED, if an output is in the way. */
int staging_put_text(struct staging *staging, const char *path, const char *text,
		     struct error *err);
int staging_put_file(struct staging *staging, const char *path, const char *from,
		     struct error *err);

/* Whether `exclude` names the library. */
bool staging_excludes(const struct staging *staging, const char *library);
/* Adds to an error the advice to leave a library to the target. */
int staging_advise_exclude(const struct staging *staging, const char *library, struct error *err);
