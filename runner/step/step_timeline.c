#include "step/step_timeline.h"

#include <stdlib.h>
#include <sys/param.h>

#include "box/compiles.h"
#include "record/folder.h"
#include "util/text.h"

enum { NOTES_MAX = 32 << 20, NAME_LENGTH_MAX = 500 };
enum { WORD_START, WORD_END, WORD_OUTCOME, WORD_THREADS, WORD_SOURCE, WORD_OUTPUT, WORDS };

/* How far outside its step a compile may seem to lie, since the clock can be set meanwhile. */
#define SLACK_SECONDS 1.0

/* False if no whole note is left. */
static bool take_note(struct bytes *rest, const char *words[WORDS])
{
	for (size_t i = 0; i < WORDS; i++) {
		size_t length = strnlen(rest->data, rest->length);
		if (length == rest->length)
			return false;
		words[i] = rest->data;
		rest->data += length + 1;
		rest->length -= length + 1;
	}
	return true;
}

/* A file of the source is named from the project's folder; others keep their path in the box. */
static char *name_file(const char *seen, const char *build)
{
	const char *in_build = path_below(seen, build);
	const char *in_source = in_build ? path_below(in_build, "src") : NULL;
	auto_free char *name = in_build && !in_source ? path_join("/build", in_build)
						      : xstrdup(in_source ? in_source : seen);
	return record_field(name, NAME_LENGTH_MAX);
}

static void add_note(struct timeline *timeline, const struct timed_step *step,
		     const char *const words[WORDS], const char *build)
{
	struct step_record *record = step->record;
	double start = strtod(words[WORD_START], NULL) - record->started;
	double end = strtod(words[WORD_END], NULL) - record->started;
	long threads = strtol(words[WORD_THREADS], NULL, 10);
	enum call_kind kind = call_kind_named(words[WORD_OUTCOME]);
	bool is_within_step = start > -SLACK_SECONDS && start <= end && end >= 0 &&
			      end < record->seconds + SLACK_SECONDS;
	if (!is_within_step || kind == CALL_KINDS)
		return;

	const char *source = words[WORD_SOURCE];
	if (same(source, "probe"))
		kind = CALL_PROBE;
	if (kind == CALL_COMPILED || kind == CALL_CACHED || (kind == CALL_FAILED && *source))
		record->compiles.total++;
	if (kind == CALL_CACHED)
		record->compiles.cached++;

	start = MIN(MAX(start, 0), record->seconds);
	end = MIN(MAX(end, 0), record->seconds);
	*array_push(timeline) = (struct compiler_call){
		.step = step->index,
		.start = start,
		.seconds = end - start,
		.kind = kind,
		.threads = (int)MIN(MAX(threads, 1), TIMELINE_THREADS_MAX),
		.file = name_file(*source == '/' ? source : words[WORD_OUTPUT], build),
	};
}

void step_timeline_parse(struct timeline *timeline, const struct timed_step *step,
			 struct bytes notes)
{
	/* The shim resolves links, and in paths mode the way to the work folder may have some. */
	auto_free char *build =
		same(step->build, "/build") ? xstrdup(step->build) : path_absolute(step->build);
	const char *words[WORDS];
	while (timeline->count < TIMELINE_MAX && take_note(&notes, words))
		add_note(timeline, step, words, build);
}

void step_timeline_take(struct timeline *timeline, const struct timed_step *step, const char *work)
{
	auto_clear(strbuf) struct strbuf notes = STRBUF_INIT;
	compiles_take(work, "timeline", NOTES_MAX, &notes);
	step_timeline_parse(timeline, step, (struct bytes){notes.data, notes.len});
}
