/*
 * What a built wheel needs of the environment. The lock's test-pip pins the dependencies that the
 * environment lacks. Those very files are imported with the wheel, and then installed.
 */
#pragma once

#include "install/kept.h"
#include "project/project.h"
#include "run/project.h"

/*
 * Makes the view, and drops the pins if they no longer fit the environment. `earlier` are the
 * wheels that this command will install for other projects.
 */
int needs_make_view(struct kept *kept, const struct target *target, const struct strvec *earlier,
		    const struct strvec *extras, bool without_dependencies, struct error *err);
/* Pushes the paths of the pinned dependencies' wheels. Boxes build those that have only an sdist.
 */
int needs_list_wheels(const struct box *box, const struct store *store, struct strvec *wheels,
		      struct error *err);
/* Notes which versions the pins count on. `wheels` are from needs_list_wheels(). */
int needs_note(struct kept *kept, const struct target *target, const struct cell *cell,
	       const struct strvec *wheels, struct error *err);
/* NVIDIA's libraries that the wheel loads and does not hold, each with the wheel that has it. */
json_t *needs_list_libraries(const struct cell *cell, const json_t *manifest);

/*
 * Imports the wheel of a good result, unless its run has just done so. A build stays up to date
 * while the environment's other packages change.
 */
int needs_check_import(const struct box *box, const struct result *result, struct store *store,
		       bool verbose, struct error *err);
bool needs_import_has_failed(const struct result *result);
/* Adds to the error how the packages of the build differ from those of the import. */
void needs_advise(const struct kept *kept, const struct target *target, const struct box *box,
		  struct error *err);
