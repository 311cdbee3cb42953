/*
 * A view: the folder through which a cell's boxes see a Python environment of the host. `cudabox
 * pip install` makes one beside each recipe that it keeps, and the recipe names it with [use].
 *
 *   site-packages/  links to torch and what it requires, which is all that a build can import
 *   all/            links to every folder of packages, for the import step and the test
 *   view.json       what struct python_view has
 *
 * A view has more of the host mounted than its own folder. So only a folder below
 * python_view_home() is taken for one, and no project can bring its own.
 */
#pragma once

#include "recipe/cell.h"

#define PYTHON_VIEW_DIR "environment"

/* All of it is empty for a cell that has no view. */
struct python_view {
	char *dir;
	struct strvec all;	   /* The folders in all/, in the order of imports. */
	struct strvec mounts;	   /* The folders of the host that the links lead into. */
	struct strvec pinned;	   /* The files and folders of torch, and of what torch pins. */
	struct strvec constraints; /* For pip: what keeps those packages as they are. */
	struct strvec builds;	   /* The conda packages that hold more of torch's files. */
	struct strvec extras;	   /* Those that the project is to be installed with. */
	struct strvec installed;   /* The names of all its packages. */
	char *torch;		   /* Its version; NULL if the environment has none. */
	bool old_abi;
	bool without_dependencies; /* The wheel is to be installed alone. */
};

/* Where `cudabox pip install` keeps its recipes. NULL if the user has no home. */
char *python_view_home(void);
bool python_view_is(const struct use *use);

struct python_view python_view_of(const struct cell *cell);
void python_view_clear(struct python_view *view);

/* Pushes the folders of packages that a build sees; or those that a test sees. */
void python_view_list_sites(const struct cell *cell, bool for_tests, struct strvec *sites);
bool python_view_is_in(const struct cell *cell);
/*
 * Pushes what is to be installed with the wheel, and so all that its import gets beside the
 * environment. Nothing of the build is among that. Returns whether the cell has a view.
 */
bool python_view_list_needs(const struct cell *cell, struct strvec *requirements);
/* Pushes the mounts that need a mount point in the box's root layer, as a system's packages do. */
void python_view_list_in_root(const struct cell *cell, struct strvec *dirs);
/* Pushes the constraints. Returns whether the cell has a view. */
bool python_view_constrain(const struct cell *cell, struct strvec *constraints);
/* Drops each wish for a version of a package that the environment has, which stays if it fits. */
void python_view_drop_wishes(const struct cell *cell, struct strvec *wishes);
/* A build gets the view's torch, whichever it asks for. This takes the version off that request. */
void python_view_relax(const struct cell *cell, struct strvec *requirements);
