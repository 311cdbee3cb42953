/* The command that last compiled each file in a lasting tree, as box/inside/commands.c notes it. */
#pragma once

#include <stdint.h>

#include "util/error.h"
#include "util/strvec.h"

enum language { LANGUAGE_C, LANGUAGE_CXX, LANGUAGE_CUDA };

/* Its paths are seen paths; see box/path_map.h. */
struct compile_command {
	char *note; /* The host's path of the file that it was read from. */
	bool is_nvcc;
	enum language language;
	char *dir, *source;
	char *include_path, *system_include_path; /* From CPATH and its kin. */
	struct strvec options;			  /* With response files spelt out. */
};

struct compile_commands {
	struct compile_command *items;
	size_t count;
};

/* From now on, the shim notes the compiles in this tree. */
int commands_watch(const char *tree, struct error *err);
/* A time that changes whenever a note does; 0 before commands_watch(). */
int64_t commands_time(const char *tree);
/* Fills a zeroed list, sorted by source. A damaged note is passed over. */
void commands_read(struct compile_commands *commands, const char *tree);
void compile_commands_clear(struct compile_commands *commands);
