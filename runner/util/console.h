/*
 * Progress and messages, on stderr. Text is made printable first, so nothing that a recipe,
 * server or build says can steer the terminal.
 */
#pragma once

#include <stdbool.h>

#include "util/memory.h"

/* Markers to put around text. They become colours on a terminal without NO_COLOR. */
#define BOLD "\x10"
#define DIM "\x11"
#define RED "\x12"
#define GREEN "\x13"
#define YELLOW "\x14"
#define PLAIN "\x15"
#define BLUE "\x16"
#define MAGENTA "\x17"
#define CYAN "\x18"

/* A line that stays. */
void console_line(const char *format, ...) PRINTF(1, 2);
/* Lines of a build's output. They start with PLAIN, which tells them from cudabox's own. */
void console_output(const char *lines, size_t length);
/* A label, and beside it a text of any number of lines. */
void console_labelled(const char *label, const char *text);
/* A line on stdout: for tables that are a command's result. */
void console_result(const char *format, ...) PRINTF(1, 2);
/* Lines that the next status replaces; "" removes them. Shown on a terminal only. */
void console_status(const char *format, ...) PRINTF(1, 2);
/*
 * On a terminal, a status. Elsewhere a line, if there has been none for half a minute, so that a
 * log of CI shows that work goes on.
 */
void console_progress(const char *format, ...) PRINTF(1, 2);
/* Whether console_progress() would show anything just now. */
bool console_wants_progress(void);
bool console_is_terminal(void);
bool console_has_colour(void);

/* In a worker, lines and statuses go to the parent instead, which owns the terminal. */
void console_divert(void (*send)(bool status, const char *text));
