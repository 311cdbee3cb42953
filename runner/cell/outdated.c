#include "cell/outdated.h"

#include <unistd.h>

#include "cell/namesakes.h"
#include "record/run_record.h"
#include "util/console.h"
#include "util/file.h"
#include "util/rank.h"
#include "util/replace.h"

/* It holds the first line of the error. As all of that prefix, it goes with the next build. */
#define MARK OUTDIR_MARK "-outdated"

enum { MARK_BYTES_MAX = 1 << 16 };

static bool holds_build_of(const char *out, const char *folder, const struct cell *cell)
{
	auto_clear(run_record) struct run_record record = {0};
	auto_free char *path = xstrdup(out);
	auto_free char *recipe = namesakes_recipe_name(&(struct outdir){.path = path}, cell);
	return outdir_is_ours(folder) && run_record_read(&record, folder) &&
	       same(record.recipe, recipe);
}

void outdated_update(const char *out, const struct cell *cell, const struct error *failure)
{
	auto_free char *folder = path_join(out, cell->name);
	auto_free char *mark = path_join(folder, MARK);
	bool has_failed = failure && failure->status && cell->used.count;
	if ((!has_failed && !path_exists(mark)) || !holds_build_of(out, folder, cell))
		return;
	if (!has_failed) {
		unlink(mark);
		return;
	}
	struct error ignored = ERROR_INIT;
	auto_free char *summary = error_summary(failure);
	file_replace(mark, summary, strlen(summary), &ignored);
}

void outdated_note(const char *folder)
{
	struct error absent = ERROR_INIT;
	auto_free char *mark = path_join(folder, MARK);
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	if (!rank_is_first() || file_read(mark, MARK_BYTES_MAX, &text, &absent) < 0)
		return;
	auto_free char *reason = text_printable(text.data, text.len);
	console_line("cudabox: note: this is an earlier build, since the last run did not get to "
		     "%s:\n%s",
		     path_name(folder), reason);
}
