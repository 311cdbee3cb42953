/*
 * Watches which files below a folder are opened, with inotify. Unlike sandbox/trace.h it does not
 * see a lookup, but it costs the programs nothing: traced, CMake's first run takes 4 times as long.
 */
#pragma once

#include "util/json.h"
#include "util/worker.h"

/* The files are known by their paths from the folder, which is ".", as json_name() spells them. */
#define WATCH_OPENED "opened" /* For a folder, that is what listing it takes. */
#define WATCH_MOVED "moved"

struct watch {
	struct workers reader; /* The kernel's queue is short, so a worker keeps emptying it. */
	int stop_fd;
	char *note;
};

#define WATCH_INIT            \
	{                     \
		.stop_fd = -1 \
	}

/* Build trees, and all but the top of a .git, are not watched. `spool` is a folder to write in. */
void watch_start(struct watch *watch, const char *dir, const char *spool);
/* Path -> one of the words above. NULL if any use may have been missed, as for want of inotify. */
json_t *watch_finish(struct watch *watch);
void watch_clear(struct watch *watch);
