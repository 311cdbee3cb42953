/* Init's watch over the processes of a sandbox. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "util/error.h"

#define REAPER_PROCESS_LIMIT 4096

/*
 * Call it before the program starts. From then on orphans become our children, and SIGTERM, which
 * the caller's death may send, waits for reaper_wait().
 */
int reaper_start(struct error *err);
/*
 * Waits for the program, ends all that it left, and returns its status as a shell reports it.
 * It passes SIGINT on to the program's process group.
 * `own_pids` says that we are process 1 of a namespace.
 */
int reaper_wait(pid_t program, bool own_pids);
