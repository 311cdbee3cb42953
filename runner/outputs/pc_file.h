/* The lines of a file for pkg-config. */
#pragma once

#include "util/strbuf.h"
#include "util/strvec.h"

struct pc_line {
	char *text; /* With the lines that continue it, and without the last newline. */
	char *name; /* NULL for a comment or a blank line. */
	char *value;
	bool is_variable; /* Else it is a field, such as Libs. */
};

/* A zeroed one is empty. */
struct pc_file {
	struct pc_line *items;
	size_t count;
};

void pc_file_parse(struct pc_file *file, const char *text);
void pc_file_clear(struct pc_file *file);
/* Replaces the file's variables. `dir` is what ${pcfiledir} stands for. */
char *pc_file_expand(const struct pc_file *file, const char *dir, const char *text);
/* Whether it is Cflags, Libs, or their private twin. */
bool pc_line_has_flags(const struct pc_line *line);
/* Gives the line another value, and the text for it. */
void pc_line_set(struct pc_line *line, const char *value);
