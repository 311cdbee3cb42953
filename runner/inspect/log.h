/* Reading a build's log for a person. Results are printable text. */
#pragma once

#include <stddef.h>

struct log_error {
	/* The first real error, by the rules of profiles/errors.ini; else the last telling line, or
	 * "". */
	char *line;
	/* Where its cause may be read: for a compiler's error, that alone; else the text around it.
	 */
	char *context;
};

struct log_error log_first_error(const char *text, size_t length);
void log_error_clear(struct log_error *error);

/* The end of a log file: at most that many lines and bytes. "" if it cannot be read. */
char *log_tail(const char *path, size_t lines, size_t bytes);
