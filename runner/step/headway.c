#include "step/headway.h"

#include <stdio.h>

#include "util/interrupt.h"
#include "util/tree.h"

#define COUNT_SECONDS 1.0
/* The pause after a count is at least so many times as long as the count took. */
enum { COUNT_PAUSE = 50 };

struct headway headway_start(const char *tree)
{
	struct headway headway = {.tree = tree, .count_due = clock_now() + COUNT_SECONDS};
	/* Files get their times from this clock. */
	clock_gettime(CLOCK_REALTIME_COARSE, &headway.began);
	return headway;
}

/* Of ninja's [3/40], the [ 45%] of CMake's makefiles, or Bazel's [1,203 / 4,000]; else 0. */
static size_t mark_length(const char *text)
{
	size_t length = 1 + strspn(text + 1, DIGITS " ,/%");
	bool has_number = strspn(text + 1, " ,/%") + 1 < length;
	bool is_share = memchr(text, '/', length) || memchr(text, '%', length);
	return text[length] == ']' && has_number && is_share ? length + 1 : 0;
}

void headway_read(struct headway *headway, const char *text, size_t length)
{
	for (const char *mark; (mark = memrchr(text, '[', length)); length = mark - text) {
		/* pip indents what a build prints. */
		const char *start = mark;
		while (start > text && start[-1] == ' ')
			start--;
		bool starts_line = start == text || start[-1] == '\n' || start[-1] == '\r';
		size_t size = starts_line ? mark_length(mark) : 0;
		if (size && size < sizeof(headway->said.text)) {
			snprintf(headway->said.text, size + 1, "%s", mark);
			return;
		}
	}
}

struct count {
	struct timespec since;
	size_t objects;
};

static int count_entry(const struct tree_entry *entry, void *context, struct error *err)
{
	(void)err;
	struct count *count = context;
	const struct timespec *time = &entry->st.st_mtim;
	bool is_new = time->tv_sec > count->since.tv_sec || (time->tv_sec == count->since.tv_sec &&
							     time->tv_nsec >= count->since.tv_nsec);
	if (S_ISREG(entry->st.st_mode) && is_new && text_ends_with(entry->name, ".o"))
		count->objects++;
	return same(entry->name, ".git") ? TREE_SKIP : 0;
}

static void count_objects(struct headway *headway)
{
	struct error ignored = ERROR_INIT;
	struct count count = {.since = headway->began};
	double started = clock_now();
	if (tree_walk(headway->tree, count_entry, &count, &ignored) == 0 && count.objects)
		snprintf(headway->counted.text, sizeof(headway->counted.text), "%zu compiled",
			 count.objects);
	double pause = COUNT_PAUSE * (clock_now() - started);
	headway->count_due = clock_now() + (pause > COUNT_SECONDS ? pause : COUNT_SECONDS);
}

const char *headway_text(struct headway *headway)
{
	if (*headway->said.text)
		return headway->said.text;
	if (headway->tree && clock_now() >= headway->count_due)
		count_objects(headway);
	return headway->counted.text;
}
