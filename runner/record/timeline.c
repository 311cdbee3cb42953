#include "record/timeline.h"

#include <stdlib.h>

#include "record/folder.h"
#include "util/file.h"
#include "util/replace.h"
#include "util/text.h"
#include "util/tree.h"

#define HEADER "step\tstart\tseconds\toutcome\tthreads\tfile\n"
#define SECONDS_MAX 1e8

enum { FILE_MAX = 256 << 20 };
enum { FIELD_STEP, FIELD_START, FIELD_SECONDS, FIELD_KIND, FIELD_THREADS, FIELD_FILE, FIELDS };

const char *const call_kind_names[CALL_KINDS] = {
	[CALL_COMPILED] = "compiled", [CALL_CACHED] = "cached", [CALL_LINKED] = "linked",
	[CALL_PROBE] = "probe",	      [CALL_FAILED] = "failed",
};

enum call_kind call_kind_named(const char *name)
{
	enum call_kind kind = 0;
	while (kind < CALL_KINDS && !same(name, call_kind_names[kind]))
		kind++;
	return kind;
}

int timeline_write(const struct timeline *timeline, const char *folder, struct error *err)
{
	auto_free char *path = path_join(folder, TIMELINE_FILE);
	if (!timeline->count)
		return tree_remove(path, err);
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	strbuf_adds(&text, HEADER);
	array_each (call, timeline)
		strbuf_addf(&text, "%zu\t%.3f\t%.3f\t%s\t%d\t%s\n", call->step, call->start,
			    call->seconds, call_kind_names[call->kind], call->threads, call->file);
	return file_replace(path, text.data, text.len, err);
}

/* False for what is not a number, too. */
static bool is_duration(double seconds)
{
	return seconds >= 0 && seconds < SECONDS_MAX;
}

static void read_line(struct timeline *timeline, char *line)
{
	const char *fields[FIELDS];
	for (size_t i = 0; i < FIELDS; i++) {
		fields[i] = strsep(&line, "\t");
		if (!fields[i])
			return;
	}
	long threads = strtol(fields[FIELD_THREADS], NULL, 10);
	struct compiler_call call = {
		.step = strtoul(fields[FIELD_STEP], NULL, 10),
		.start = strtod(fields[FIELD_START], NULL),
		.seconds = strtod(fields[FIELD_SECONDS], NULL),
		.kind = call_kind_named(fields[FIELD_KIND]),
	};
	if (call.kind == CALL_KINDS || !is_duration(call.start) || !is_duration(call.seconds) ||
	    threads < 1 || threads > TIMELINE_THREADS_MAX)
		return;
	call.threads = (int)threads;
	call.file = xstrdup(fields[FIELD_FILE]);
	*array_push(timeline) = call;
}

void timeline_read(struct timeline *timeline, const char *folder)
{
	struct error ignored = ERROR_INIT;
	auto_free char *path = path_join(folder, TIMELINE_FILE);
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	if (file_read(path, FILE_MAX, &text, &ignored) < 0 || !text.len)
		return;
	for (char *rest = text.data; rest && timeline->count < TIMELINE_MAX;)
		read_line(timeline, strsep(&rest, "\r\n"));
}

void timeline_clear(struct timeline *timeline)
{
	array_each (call, timeline)
		cleanup_free(&call->file);
	cleanup_free(&timeline->items);
	timeline->count = 0;
}
