/*
 * What [use] puts into a runtime plan. A used recipe's libraries get links, as a layer's do. A
 * folder of the host goes on the search paths whole, as its site's module would put it, since its
 * programs and plug-ins need more of it than the outputs do.
 */
#pragma once

#include "box/uses.h"
#include "inspect/runtime.h"

struct used_folder {
	char *name;
	char *location;
	char *dir;    /* Its real path; "" if this machine lacks it. */
	char *sha256; /* Of its pin. */
};

/* A zeroed one is empty. */
struct used_folders {
	struct used_folder *items;
	size_t count;
	struct strvec program_dirs, library_dirs; /* In them, for PATH and LD_LIBRARY_PATH. */
};

void used_folders_list(struct used_folders *folders, const struct box *box);
void used_folders_clear(struct used_folders *folders);
/* Whether each is still at its real path, or still absent. */
bool used_folders_are_in_place(const struct used_folders *folders);
/* Whether the first library of its name in `library_dirs` is this one. */
bool used_folders_lead_to(const struct used_folders *folders,
			  const struct runtime_library *library);

/* Fails if the store lacks the build of a used recipe that has shared libraries. */
int runtime_uses_check_builds(const struct box *box, struct error *err);
/* Pushes the store's entry, as in claim.h, of the used recipe that has the file, if one does. */
void runtime_uses_list_entry(struct strvec *entries, const struct box *box, const char *path);
