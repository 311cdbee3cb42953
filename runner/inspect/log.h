/* Finds the parts of a step's log that a person needs to see. Results are printable text. */
#pragma once

#include <stddef.h>

struct log_error {
	/*
	 * The first real error, by the rules of profiles/errors.ini; else the last line that is not
	 * blank or a mere echo of an error; else "". The line that names a failed test goes before
	 * all but the errors of build tools.
	 */
	char *line;
	/* The same, but with the /build/src/ that `line` leaves out of its paths. */
	char *as_printed;
	/*
	 * Where the cause may be read: a compiler's error alone, or else the text around the line.
	 */
	char *context;
	/* That error in full and on one line, with the indented lines that go on from it. */
	char *message;
};

struct log_error log_first_error(const char *log, size_t length);
void log_error_clear(struct log_error *error);

/* The end of a log file: at most that many lines and bytes. "" if it cannot be read. */
char *log_tail(const char *path, size_t lines, size_t bytes);
