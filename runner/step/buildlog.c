#include "step/buildlog.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "record/folder.h"
#include "util/console.h"
#include "util/credential.h"
#include "util/file.h"
#include "util/interrupt.h"
#include "util/secret.h"
#include "util/text.h"

enum { PENDING_BYTES = 10000, HELD_LINES_MAX = 8 };

int buildlog_open(struct buildlog *log, const char *path, bool verbose, struct error *err)
{
	log->verbose = verbose;
	log->fd = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
	return log->fd < 0 ? fail_errno(err, "cannot write %s", path) : 0;
}

static int put(struct buildlog *log, const char *bytes, size_t length, struct error *err)
{
	return file_write_fd(log->fd, bytes, length, err) < 0 ? fail_wrap(err, "build.log") : 0;
}

int buildlog_start_step(struct buildlog *log, const char *step, const char *script,
			struct error *err)
{
	auto_clear(strbuf) struct strbuf heading = STRBUF_INIT;
	strbuf_addf(&heading, "==> %s: %s", step, script);
	strbuf_replace(&heading, "\n", "\n==>   ");
	strbuf_addc(&heading, '\n');
	if (put(log, heading.data, heading.len, err) < 0)
		return -1;
	log->step = step;
	log->size = 0;
	log->started = clock_now();
	log->paths = NULL;
	strbuf_clear(&log->own);
	step_view_clear(&log->view);
	log->view = (struct step_view){.step = step,
				       .verbose = log->verbose,
				       .last_line = STRBUF_INIT,
				       .started = log->started};
	return 0;
}

void buildlog_watch(struct buildlog *log, struct step_paths *paths, const char *build_tree)
{
	log->paths = paths;
	log->view.paths = &paths->host;
	log->view.headway = headway_start(build_tree);
}

static void add_to_tail(struct strbuf *tail, const struct strbuf *text)
{
	strbuf_add(tail, text->data, text->len);
	if (tail->len > 2 * (size_t)BUILDLOG_TAIL) {
		memmove(tail->data, tail->data + tail->len - BUILDLOG_TAIL, BUILDLOG_TAIL);
		strbuf_truncate(tail, BUILDLOG_TAIL);
	}
}

static int keep(struct buildlog *log, struct styled *output, struct error *err)
{
	const struct strbuf *text = &output->text;
	if (log->size <= BUILDLOG_LIMIT)
		strbuf_add(&log->own, text->data, text->len);
	else
		add_to_tail(&log->own_tail, text);
	if (log->paths)
		step_paths_locate(log->paths, output);
	log->size += text->len;
	if (log->size > BUILDLOG_LIMIT)
		add_to_tail(&log->tail, text);
	else if (put(log, text->data, text->len, err) < 0)
		return -1;
	step_view_show(&log->view, output);
	return 0;
}

/* The output may hold NULs, so each piece between them is masked on its own. */
static void hide_credentials(struct strbuf *output)
{
	secret_hide(output);
	if (!memmem(output->data, output->len, "://", strlen("://")))
		return;
	struct strbuf masked = STRBUF_INIT;
	for (size_t at = 0; at <= output->len; at += strlen(output->data + at) + 1) {
		auto_free char *text = credentials_masked(output->data + at);
		if (at)
			strbuf_addc(&masked, '\0');
		strbuf_adds(&masked, text);
	}
	strbuf_clear(output);
	*output = masked;
}

/* Takes the first `length` bytes of what is pending into the log. */
static int release(struct buildlog *log, size_t length, struct error *err)
{
	auto_clear(styled) struct styled output = STYLED_INIT;
	struct strbuf *pending = &log->pending;
	styled_parse(&output, pending->data, length, step_view_wants_colours(&log->view));
	memmove(pending->data, pending->data + length, pending->len - length);
	strbuf_truncate(pending, pending->len - length);
	/* After the colours are out, since one may lie within a credential. */
	hide_credentials(&output.text);
	if (output.styles.len != output.text.len)
		strbuf_truncate(&output.styles, 0);
	return keep(log, &output, err);
}

static size_t start_of_line(const struct strbuf *text, size_t at)
{
	while (at && text->data[at - 1] != '\n' && text->data[at - 1] != '\r')
		at--;
	return at;
}

static bool names_a_file(const char *line, size_t length)
{
	auto_clear(styled) struct styled plain = STYLED_INIT;
	auto_clear(locations) struct locations locations = {0};
	styled_parse(&plain, line, length, false);
	locations_find(&locations, plain.text.data, plain.text.len);
	return locations.count > 0;
}

/* Which file a message means may show only in the line after it, which quotes the source. */
static size_t before_open_message(const struct strbuf *text, size_t end)
{
	size_t held = end;
	for (int lines = 0; held && lines < HELD_LINES_MAX; lines++) {
		size_t start = start_of_line(text, held - 1);
		if (end - start > PENDING_BYTES || !names_a_file(text->data + start, held - start))
			break;
		held = start;
	}
	return held;
}

/* A credential or a path may come in two pieces, so a line is held back until it is complete. */
int buildlog_listen(const char *bytes, size_t length, void *context, struct error *err)
{
	struct buildlog *log = context;
	struct strbuf *pending = &log->pending;
	strbuf_add(pending, bytes, length);
	size_t complete = start_of_line(pending, pending->len);
	if (length)
		complete = before_open_message(pending, complete);
	/* Of a line that does not end, only the last part can be held back. */
	if (pending->len - complete > 2 * (size_t)PENDING_BYTES) {
		hide_credentials(pending);
		complete = pending->len > PENDING_BYTES ? pending->len - PENDING_BYTES : 0;
	}
	return release(log, complete, err);
}

int buildlog_end_step(struct buildlog *log, int status, struct error *err)
{
	if (release(log, log->pending.len, err) < 0)
		return -1;
	console_status("%s", "");
	log->step_failed = status != 0;
	if (log->own_tail.len) {
		strbuf_addc(&log->own, '\n');
		strbuf_add(&log->own, log->own_tail.data, log->own_tail.len);
		strbuf_clear(&log->own_tail);
	}
	auto_clear(strbuf) struct strbuf end = STRBUF_INIT;
	if (log->tail.len) {
		strbuf_addf(&end, "\n==> the step printed %s; only its start and end are kept\n",
			    text_size(log->size).text);
		strbuf_add(&end, log->tail.data, log->tail.len);
		strbuf_truncate(&log->tail, 0);
	}
	char last = '\n';
	if (put(log, end.data, end.len, err) < 0 ||
	    pread(log->fd, &last, 1, lseek(log->fd, -1, SEEK_END)) < 0)
		return -1;
	if (last != '\n' && put(log, "\n", 1, err) < 0)
		return -1;
	if (!status)
		return 0;
	auto_free char *closing = xasprintf("==> %s ended with status %d\n", log->step, status);
	if (log->own.len && log->own.data[log->own.len - 1] != '\n')
		strbuf_addc(&log->own, '\n');
	strbuf_adds(&log->own, closing);
	return put(log, closing, strlen(closing), err);
}

void buildlog_cut_step(struct buildlog *log)
{
	/* The last word may be half of a credential, which nothing would recognise. */
	size_t whole = log->pending.len;
	while (whole && log->pending.data[whole - 1] != ' ')
		whole--;
	strbuf_truncate(&log->pending, whole);
	struct error ignored = ERROR_INIT;
	buildlog_end_step(log, 0, &ignored);
}

int buildlog_refuse(struct buildlog *log, const char *reason, struct error *err)
{
	auto_free char *line = xasprintf(LOG_REFUSAL "%s\n", reason);
	return put(log, line, strlen(line), err);
}

int buildlog_read_step(const struct buildlog *log, struct strbuf *text, struct error *err)
{
	(void)err;
	strbuf_add(text, log->own.data, log->own.len);
	return 0;
}

void buildlog_clear(struct buildlog *log)
{
	cleanup_close(&log->fd);
	strbuf_clear(&log->pending);
	strbuf_clear(&log->tail);
	strbuf_clear(&log->own);
	strbuf_clear(&log->own_tail);
	step_view_clear(&log->view);
}
