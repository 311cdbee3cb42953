/*
 * The recipe that is kept for a project. It starts as `init` would write it, and is then the user's
 * to edit. cudabox sets only the keys that follow the source, the target, the GPUs and the
 * request, and each only when its own choice for that key has changed, or the command line names
 * it.
 */
#pragma once

#include "install/obtain.h"

struct fitting_request {
	const char *name;
	const struct strvec *archs;
	bool names_archs; /* They are from --arch. */
	const char *cuda; /* From --cuda, or NULL. */
	const struct strvec *config_settings;
};

/* Refuses a setting for the backend that a recipe cannot hold as it is. */
int fitted_check_settings(const struct strvec *config_settings, struct error *err);

/* Writes or updates the recipe. `is_draft` says that the user has never edited it. */
int fitted_write(struct kept *kept, const struct obtained *obtained, const struct target *target,
		 const struct fitting_request *request, bool *is_draft, struct error *err);
/* Notes that the recipe as it now is has been written by cudabox alone. */
void fitted_note_draft(struct kept *kept);
