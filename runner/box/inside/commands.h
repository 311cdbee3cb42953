/*
 * Leaves word, for editors, of the command that last compiled each file; dev/commands.c reads it.
 * Only a lasting tree has the folder for that, so anywhere else nothing is written.
 */
#pragma once

#include "shim.h"

/*
 * Call it before the compiler runs, since a file that fails is the one that gets edited.
 * `driver` is "nvcc", "c" or "c++". `host_options` are what the shim gives the host compiler
 * besides the command's own words.
 */
void commands_note(const struct command *command, const char *driver,
		   const struct words *host_options);
