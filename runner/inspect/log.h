/* Reading a build's log for a person. Results are printable text. */
#pragma once

#include <stddef.h>

/* The first real error, by the rules of profiles/errors.ini; else the last telling line, or "". */
char *log_first_error(const char *text, size_t length);
/* The end of a log file: at most that many lines and bytes. "" if it cannot be read. */
char *log_tail(const char *path, size_t lines, size_t bytes);
