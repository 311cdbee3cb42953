/* What the user wants installed: one operand of `cudabox pip install`, as pip spells it. */
#pragma once

#include "util/error.h"
#include "util/json.h"

enum wanted_kind { WANTED_NAME, WANTED_FOLDER, WANTED_ARCHIVE, WANTED_GIT };

/* A zeroed one is ready for wanted_parse(). */
struct wanted {
	enum wanted_kind kind;
	char *address; /* A requirement, an absolute path or a URL. It may hold a credential. */
	char *rev;     /* NULL for git's HEAD. */
	char *sha256;  /* That an archive must have, or NULL. */
	char *subdirectory; /* NULL for the top. */
	struct strvec extras;
	char *claimed; /* The name that goes with a URL, which the project must have; or NULL. */
	char *name; /* For messages and folders. Only a requirement's is sure to be the project's.
		     */
};

/* With `is_editable`, a plain name is a folder if there is one, as for pip's -e. */
int wanted_parse(struct wanted *wanted, const char *operand, bool is_editable, struct error *err);
void wanted_clear(struct wanted *wanted);
/* The name of the folder that keeps its recipe. It is the same for every version and revision. */
char *wanted_folder_name(const struct wanted *wanted);
/* Its direct_url.json (PEP 610), without credentials; null for a name. `commit` is for git. */
json_t *wanted_origin(const struct wanted *wanted, const char *commit, bool is_editable);
