#include "step/step_view.h"

#include "inspect/paint.h"
#include "util/console.h"
#include "util/interrupt.h"

#define STATUS_SECONDS 0.2

enum {
	LAST_LINE_BYTES = 700,
	/* A worker sends its parent no more than an error's message at once. */
	BATCH_BYTES = ERROR_MESSAGE_SIZE - 10,
};

bool step_view_wants_colours(const struct step_view *view)
{
	return view->verbose && console_has_colour();
}

/* Whole lines if there are any; else up to a space, so as to cut no path; else a character. */
static size_t batch_length(const char *text, size_t length)
{
	if (length <= BATCH_BYTES)
		return length;
	const char *end = memrchr(text, '\n', BATCH_BYTES);
	if (!end)
		end = memrchr(text, ' ', BATCH_BYTES);
	if (end)
		return end - text;
	size_t cut = BATCH_BYTES;
	while ((text[cut] & 0xc0) == 0x80)
		cut--;
	return cut;
}

/* The lines are not indented, since editors look for a location at a line's very start. */
static void print_lines(struct step_view *view, struct styled *output)
{
	if (view->paths)
		host_paths_rewrite(view->paths, output, ".");
	if (output->styles.len)
		paint_messages(output, &view->severity);
	auto_clear(strbuf) struct strbuf lines = STRBUF_INIT;
	styled_render(&lines, output, 0, output->text.len);
	const char *at = lines.data, *end = at + lines.len;
	while (at < end) {
		size_t length = batch_length(at, end - at);
		/* The line break goes, or the space that takes its place. */
		const char *next = at + length;
		if (next < end && (*next == '\n' || *next == ' '))
			next++;
		else if (at[length - 1] == '\n')
			length--;
		console_output(at, length);
		at = next;
	}
}

static void remember_last_line(struct step_view *view, const struct strbuf *text)
{
	const char *end = text->data + text->len;
	while (end > text->data && (end[-1] == '\n' || end[-1] == '\r'))
		end--;
	const char *start = end;
	while (start > text->data && start[-1] != '\n' && start[-1] != '\r')
		start--;
	if (start == end)
		return;
	strbuf_truncate(&view->last_line, 0);
	strbuf_add(&view->last_line, start,
		   end - start < LAST_LINE_BYTES ? end - start : LAST_LINE_BYTES);
}

static char *shown_last_line(const struct step_view *view, const char *headway)
{
	auto_clear(styled) struct styled line = STYLED_INIT;
	strbuf_add_trimmed(&line.text, view->last_line.data, view->last_line.len);
	if (view->paths)
		host_paths_rewrite(view->paths, &line, ".");
	strbuf_replace(&line.text, "\t", " ");
	const char *rest = text_after(line.text.data, headway);
	const char *text = rest ? rest + strspn(rest, " ") : line.text.data;
	return text_printable(text, strlen(text));
}

static void show_progress(struct step_view *view)
{
	if (clock_now() - view->shown < STATUS_SECONDS || !console_wants_progress())
		return;
	view->shown = clock_now();
	const struct short_text time = text_duration(view->shown - view->started);
	const char *headway = headway_text(&view->headway);
	if (!console_is_terminal()) {
		console_progress("  %-10s still running after %s%s%s", view->step, time.text,
				 *headway ? ": " : "", headway);
		return;
	}
	auto_free char *last = shown_last_line(view, headway);
	console_progress("  %-10s %-7s%s%s" DIM "%s" PLAIN, view->step, time.text, headway,
			 *headway ? " " : "", last);
}

void step_view_show(struct step_view *view, struct styled *output)
{
	headway_read(&view->headway, output->text.data, output->text.len);
	if (!view->verbose)
		remember_last_line(view, &output->text);
	else if (output->text.len)
		print_lines(view, output);
	show_progress(view);
}

void step_view_clear(struct step_view *view)
{
	strbuf_clear(&view->last_line);
}
