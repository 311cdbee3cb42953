/*
 * A hold is a folder of links into the store, through which programs on the host reach a cell's
 * libraries. It outlasts cudabox, as a claim does not, and keeps gc from what it links to:
 *
 * - once `env` has named it, for as long as the cell's folder exists;
 * - while a program that `exec` started with it is running.
 *
 * Each cell's folder has a home in STORE_RUNTIMES. In it, a hold is a link whose name is the digest
 * of its first contents. Only a named hold ever changes: it is made to follow the cell's builds.
 */
#pragma once

#include "store/store.h"

#define STORE_RUNTIMES "runtimes"

/* In a hold. */
#define HOLD_LIBRARIES "lib"
#define HOLD_PROGRAMS "bin"
#define HOLD_PREFIX "packages" /* A link to the whole layer. */

struct hold_link {
	char *name; /* Within the hold. */
	char *target;
};

struct hold_links {
	struct hold_link *items;
	size_t count;
	struct strvec files; /* NAME=TEXT, of the few files that a hold has besides. */
};

/* Does nothing if the name is taken. */
void hold_links_put(struct hold_links *links, const char *name, const char *target);
/* A text that starts with "#!" becomes a program. */
void hold_links_put_file(struct hold_links *links, const char *name, const char *text);
void hold_links_extend(struct hold_links *links, const struct hold_links *more);
bool hold_links_are_empty(const struct hold_links *links);
void hold_links_clear(struct hold_links *links);

/* Here and below, `folder` is the real path of a cell's folder. */
char *hold_home(const struct settings *settings, const char *folder);
/*
 * Makes the home, and waits until no other cudabox changes it. Returns a descriptor, to be closed
 * when the changes are done. Without file locks, several may do the same work.
 */
int hold_lock_home(const struct settings *settings, const char *folder, struct error *err);

char *hold_path(const char *home, const struct hold_links *links);
bool hold_has(const char *hold, const struct hold_links *links);
/* Makes the hold, or changes it in one step. `entries`, as in claim.h, are what gc is to spare. */
int hold_set(const char *hold, const struct hold_links *links, const struct strvec *entries,
	     struct error *err);

/*
 * Marks the hold as used by this process, which is about to exec with the hold's path in its
 * environment. Returns a descriptor to keep open until then; -1 if the store cannot be written.
 */
int hold_mark_running(const char *hold);

/* Marks the hold as named. It need have no links yet. `text` is the caller's, to be read back. */
int hold_name(const char *hold, const char *text, struct error *err);
char *hold_read_name(const char *hold);
void hold_list_named(const char *home, struct strvec *holds);
/* The path of a file that the caller may keep beside the hold, and that goes when that does. */
char *hold_companion(const char *hold, const char *suffix);

struct holder {
	char *folder;
	char *host; /* Where `exec` runs, or may still run; NULL if `env` named the hold. */
	struct strvec entries; /* AREA/NAME */
};

struct holders {
	struct holder *items;
	size_t count;
};

/* The holds that gc must respect now. */
void hold_list_holders(const struct settings *settings, struct holders *holders);
void holders_clear(struct holders *holders);
/* Removes the holds that nobody has, and that are of no more use. */
void hold_forget(const struct settings *settings);
