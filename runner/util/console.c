#include "util/console.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "util/interrupt.h"
#include "util/secret.h"
#include "util/strbuf.h"
#include "util/text.h"

#define MARKERS BOLD DIM RED GREEN YELLOW PLAIN BLUE MAGENTA CYAN
#define SILENT_SECONDS 30.0

static void (*diverted)(bool status, const char *text);
static char *status;	    /* As it stands on the screen. */
static double silent_since; /* By clock_now(); 0 until it is first needed. */

static bool is_terminal(int fd)
{
	return isatty(fd) && !same(getenv("TERM"), "dumb");
}

bool console_is_terminal(void)
{
	return is_terminal(STDERR_FILENO);
}

static bool has_colour(int fd)
{
	const char *no_color = getenv("NO_COLOR");
	return is_terminal(fd) && !(no_color && *no_color);
}

bool console_has_colour(void)
{
	return has_colour(STDERR_FILENO);
}

static void render(struct strbuf *out, const char *message, int fd)
{
	auto_clear(strbuf) struct strbuf hidden = STRBUF_INIT;
	strbuf_adds(&hidden, message);
	secret_hide(&hidden);
	const char *text = hidden.data;
	/* In the order of the markers' bytes, from BOLD to CYAN. */
	static const char *const codes[] = {"1", "2", "31", "32", "33", "0", "34", "35", "36"};
	bool colour = has_colour(fd);
	while (*text) {
		size_t length = strcspn(text, MARKERS);
		auto_free char *printable = text_printable(text, length);
		strbuf_adds(out, printable);
		text += length;
		if (*text && colour)
			strbuf_addf(out, "\033[%sm", codes[*text - BOLD[0]]);
		if (*text)
			text++;
	}
}

static void erase_status(struct strbuf *out)
{
	for (const char *c = status; c && *c; c++)
		if (*c == '\n')
			strbuf_adds(out, "\033[A\r\033[K");
}

static void show(const struct strbuf *out, FILE *stream)
{
	fwrite(out->data, 1, out->len, stream);
	fflush(stream);
}

void console_line(const char *format, ...)
{
	va_list args;
	va_start(args, format);
	auto_free char *text = xvasprintf(format, args);
	va_end(args);
	silent_since = clock_now();
	if (diverted) {
		diverted(false, text);
		return;
	}
	auto_clear(strbuf) struct strbuf out = STRBUF_INIT;
	erase_status(&out);
	render(&out, text, STDERR_FILENO);
	strbuf_addf(&out, "\n%s", status ? status : "");
	show(&out, stderr);
}

void console_output(const char *lines, size_t length)
{
	console_line(PLAIN "%.*s", (int)length, lines);
}

void console_result(const char *format, ...)
{
	va_list args;
	va_start(args, format);
	auto_free char *text = xvasprintf(format, args);
	va_end(args);
	auto_clear(strbuf) struct strbuf out = STRBUF_INIT;
	render(&out, text, STDOUT_FILENO);
	strbuf_addc(&out, '\n');
	show(&out, stdout);
}

/* How much of a line can be shown while the last column stays free. */
static size_t bytes_that_fit(const char *line, size_t length, int columns)
{
	int width = 0;
	for (size_t at = 0; at < length; at++) {
		bool continues_character = (line[at] & 0xc0) == 0x80;
		if (continues_character || strchr(MARKERS, line[at]))
			continue;
		width++;
		if (width >= columns)
			return at;
	}
	return length;
}

/* A line that wraps or scrolls away could not be erased, so the status is cut to the window. */
static char *fit_window(const char *text)
{
	struct winsize window = {0};
	ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
	int columns = window.ws_col ? window.ws_col : 80, rows = window.ws_row ? window.ws_row : 24;

	struct strbuf out = STRBUF_INIT;
	for (int row = 1; *text && row < rows; row++) {
		size_t length = strcspn(text, "\n");
		size_t kept = bytes_that_fit(text, length, columns);
		auto_free char *line = xasprintf("%.*s" PLAIN "\n", (int)kept, text);
		render(&out, line, STDERR_FILENO);
		text += length;
		if (*text)
			text++;
	}
	return strbuf_take(&out);
}

void console_status(const char *format, ...)
{
	if (!console_is_terminal())
		return;
	va_list args;
	va_start(args, format);
	auto_free char *text = xvasprintf(format, args);
	va_end(args);
	if (diverted) {
		diverted(true, text);
		return;
	}
	auto_clear(strbuf) struct strbuf out = STRBUF_INIT;
	erase_status(&out);
	replace_text(&status, fit_window(text));
	strbuf_adds(&out, status);
	show(&out, stderr);
}

bool console_wants_progress(void)
{
	if (!silent_since)
		silent_since = clock_now();
	return console_is_terminal() || clock_now() - silent_since >= SILENT_SECONDS;
}

void console_progress(const char *format, ...)
{
	va_list args;
	va_start(args, format);
	auto_free char *text = xvasprintf(format, args);
	va_end(args);
	if (console_is_terminal())
		console_status("%s", text);
	else if (console_wants_progress())
		console_line("%s", text);
}

void console_divert(void (*send)(bool is_status, const char *text))
{
	diverted = send;
	silent_since = 0;
}

void console_labelled(const char *label, const char *text)
{
	auto_clear(strbuf) struct strbuf lines = STRBUF_INIT;
	strbuf_adds(&lines, text);
	strbuf_replace(&lines, "\n", "\n             ");
	console_line("  %-10s %s", label, lines.data);
}
