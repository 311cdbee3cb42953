#include "build/errand.h"

#include "build/place.h"
#include "build/wheel.h"
#include "inspect/log.h"
#include "record/manifest.h"
#include "store/fetch.h"
#include "store/snapshot.h"
#include "util/file.h"
#include "util/machine.h"
#include "util/tree.h"

enum { LOG_LINES = 12, LOG_BYTES = 1500, ANSWER_LIMIT = 1 << 20 };

/* Runs one step on a copy of the source, and leaves its folders in `work`. */
static int run_in(const struct box *whole, const struct store *store, const struct scratch *work,
		  enum step step, const char *script, struct error *err)
{
	const struct box box = box_for_building(whole);
	auto_free char *frozen = path_join(work->path, "source");
	auto_free char *out = path_join(work->path, "out");
	auto_clear(source) struct source source = {0};
	const struct attempt attempt = {.box = &box,
					.store = store,
					.source = &source,
					.work = work->path,
					.folder = work->path,
					.takes_source = true,
					.quiet = step != STEP_PREFETCH};
	const struct step_call call = {.step = step,
				       .script = script,
				       .box = &box,
				       .visit = {.work = work->path,
						 .out = out,
						 .jobs = machine_jobs(machine_measure()),
						 .network = step == STEP_PREFETCH}};
	auto_clear(journal) struct journal journal = JOURNAL_INIT;
	if (source_list_cell(&source, box.cell, box.settings, err) < 0 ||
	    source_freeze(&source, frozen, err) < 0 || journal_open(&journal, &attempt, err) < 0)
		return -1;
	if (place_sources(&journal, &box, work->path, err) == 0 &&
	    journal_step(&journal, &call, err) == 0)
		return 0;
	/* Its log goes with its folder. */
	auto_free char *log = path_join(work->path, LOG_FILE);
	auto_free char *tail = log_tail(log, LOG_LINES, LOG_BYTES);
	return err->status == EXIT_FAILED ? fail_hint(err, "\n%s", tail) : -1;
}

int errand_prefetch(const struct box *box, const struct store *store, struct pins *pins,
		    struct error *err)
{
	auto_clear(scratch) struct scratch work = SCRATCH_INIT;
	if (scratch_open(&work, box->settings->work, NULL, err) < 0 ||
	    run_in(box, store, &work, STEP_PREFETCH, box->cell->scripts[STEP_PREFETCH], err) < 0)
		return -1;
	auto_free char *deps = path_join(work.path, "deps");
	auto_free char *staged = scratch_make_dir(&store->scratch, "deps", err);
	auto_clear(tree) struct tree copy = TREE_INIT;
	if (!staged || tree_open(&copy, staged, err) < 0 || tree_put_all(&copy, ".", deps, err) < 0)
		return fail_wrap(err, "what prefetch left in /deps");
	const struct pin_fields fields = {
		.source = SOURCE_PREFETCH, .path = "deps", .name = "prefetched", .version = "0"};
	return snapshot_publish(store, staged, fields, pins, err);
}

int errand_restore_prefetched(const struct box *box, const struct store *store, struct error *err)
{
	const struct pins *pinned = &box->pins.of[SLOT_PREFETCH]->pins;
	if (store->settings->mirror || store->settings->offline)
		return fetch_trees(store, pinned, err);
	auto_clear(pins) struct pins now = PINS_INIT;
	if (errand_prefetch(box, store, &now, err) < 0)
		return -1;
	if (same(now.items[0].sha256.hex, pinned->items[0].sha256.hex))
		return 0;
	return fail(err,
		    "prefetch left other files in /deps than the lock pins.\n"
		    "To take them, run 'cudabox lock --upgrade'. If they differ every time, make "
		    "the step remove its\n"
		    "logs and time stamps, or carry the pinned files here with 'cudabox mirror'.");
}

int errand_dependencies(const struct box *box, const struct store *store, struct strbuf *lines,
			struct error *err)
{
	auto_clear(scratch) struct scratch work = SCRATCH_INIT;
	auto_free char *dir = text_quoted(box->cell->wheel.dir);
	auto_free char *script =
		xasprintf("python " WHEEL_SCRIPTS "/backend.py dependencies %s /out/answer", dir);
	auto_clear(tree) struct tree tree = TREE_INIT;
	struct tree_entry answer;
	if (scratch_open(&work, box->settings->work, NULL, err) < 0 ||
	    run_in(box, store, &work, STEP_WHEEL, script, err) < 0 ||
	    tree_open(&tree, work.path, err) < 0 ||
	    tree_find(&tree, "out/answer", &answer, err) < 0)
		return -1;
	return S_ISREG(answer.st.st_mode)
		       ? file_read_at(answer.dir_fd, answer.name, ANSWER_LIMIT, lines, err)
		       : fail_check(err, "it gave no answer");
}
