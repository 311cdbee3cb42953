#include "init/fixing.h"

#include "init/permission.h"
#include "util/console.h"
#include "util/file.h"
#include "util/interrupt.h"
#include "util/url.h"

/* A fix that a cell has, and the failure that it was applied for. */
struct kept_fix {
	char *fix;
	struct error failure;
};

struct cell_progress {
	bool is_selected;
	bool is_done;	  /* It has passed, or no fix is left. Its results stand. */
	bool resumes;	  /* In this round it goes on from the tree that the last one kept. */
	bool is_on_trial; /* This round is the first with its last fix. */
	struct strvec taken_back;
	struct strvec tried; /* The fixes that have been applied, proposed or found of no use. */
	struct {
		struct kept_fix *items;
		size_t count;
	} kept;
};

static size_t place_of(const struct project *project, const struct cell *cell)
{
	return cell - project->matrix.items;
}

static const struct cell *cell_at(const struct fixing *fixing, size_t place)
{
	return &fixing->history.current.matrix.items[place];
}

static void show(const struct fixing *fixing, size_t place, const char *label, const char *text)
{
	auto_free char *shown = url_scrubbed(text);
	if (fixing->history.current.matrix.count > 1)
		replace_text(&shown, xasprintf("for %s:\n%s", cell_at(fixing, place)->name, shown));
	console_labelled(label, shown);
}

/* Fails if the fix cannot be applied to that cell. Else `objection` is as permission.h says. */
static int judge(const struct edition *edition, const struct fix *fix, size_t place,
		 const struct occasion *occasion, const char **objection, struct error *err)
{
	auto_free bool *wanted = xmalloc(edition->matrix.count * sizeof(bool));
	wanted[place] = true;
	auto_clear(edition) struct edition after = {0};
	if (apply_fix(&after, edition, fix, wanted, err) < 0)
		return -1;
	*objection = permission_objection(fix, &edition->matrix.items[place],
					  &after.matrix.items[place], occasion);
	return 0;
}

bool fixing_could_help(const struct project *project, const struct cell *cell,
		       const struct error *failure)
{
	struct error ignored = ERROR_INIT;
	auto_clear(fixes) struct fixes fixes = {0};
	auto_clear(fix_history) struct fix_history history = {0};
	fixes_parse(&fixes, failure->fixes);
	if (!fixes.count || fix_history_open(&history, project->recipe.path, &ignored) < 0 ||
	    history.current.matrix.count != project->matrix.count)
		return false;
	const struct occasion occasion = {.is_for_test = failure->kind == ERROR_IN_TEST};
	array_each (fix, &fixes) {
		const char *objection;
		if (judge(&history.current, fix, place_of(project, cell), &occasion, &objection,
			  &ignored) == 0 &&
		    !objection)
			return true;
	}
	return false;
}

char *fixing_command(const struct project *project)
{
	auto_free char *recipe = text_quoted(project->recipe.path);
	return same(recipe, "recipe.ini") ? xstrdup("cudabox run --fix")
					  : xasprintf("cudabox run --fix %s", recipe);
}

/* Whether what was built before the fix is still of use. If in doubt, a later round finds out. */
static bool keeps_the_tree(const struct fix *fix)
{
	array_each (edit, fix) {
		bool is_addition = edit->key == KEY_LIBRARIES || edit->key == KEY_TOOLS ||
				   edit->key == KEY_PACKAGES || edit->key == KEY_PIP ||
				   edit->key == KEY_VARIABLE || edit->key == KEY_INSTALL ||
				   edit->key == KEY_WHEEL_BUNDLE;
		if (edit->kind != EDIT_ADD_TO_COMMAND && !is_addition)
			return false;
	}
	return true;
}

/* Applies the first of the failure's fixes that is new to the cell. False if there is none. */
static bool apply_next(struct fixing *fixing, size_t place, const struct error *failure,
		       const struct fixing_options *options)
{
	struct cell_progress *progress = &fixing->cells[place];
	auto_clear(fixes) struct fixes fixes = {0};
	fixes_parse(&fixes, failure->fixes);
	const struct occasion occasion = {.is_draft = options->is_draft,
					  .is_for_test = failure->kind == ERROR_IN_TEST,
					  .set = options->loading.set,
					  .objection = options->objection,
					  .context = options->context};
	array_each (fix, &fixes) {
		if (strvec_has(&progress->tried, fix->text))
			continue;
		strvec_push(&progress->tried, fix->text);
		struct error ignored = ERROR_INIT;
		const char *objection;
		if (judge(&fixing->history.current, fix, place, &occasion, &objection, &ignored) <
		    0)
			continue;
		if (!objection && !options->agrees && !consent_covers(&fixing->consent, fix))
			objection = "fetches a URL; --yes agrees to that";
		if (objection) {
			auto_free char *text = xasprintf("%s\nIt is not applied, since it %s.",
							 fix->text, objection);
			show(fixing, place, "proposed", text);
			continue;
		}
		auto_free char *old_name = xstrdup(cell_at(fixing, place)->name);
		if (fix_history_add(&fixing->history, fix->text, place, &ignored) < 0)
			continue;
		show(fixing, place, "fix", fix->text);
		*array_push(&progress->kept) = (struct kept_fix){xstrdup(fix->text), *failure};
		progress->is_on_trial = true;
		progress->resumes = failure->status == EXIT_FAILED && keeps_the_tree(fix) &&
				    same(old_name, cell_at(fixing, place)->name);
		return true;
	}
	return false;
}

/* Whether the failure offers a fix that has not been tried, and that the earlier one lacked. */
static bool has_new_fix(const struct cell_progress *progress, const struct error *failure,
			const struct error *earlier)
{
	auto_clear(fixes) struct fixes offered = {0};
	auto_clear(strvec) struct strvec known_edits = STRVEC_INIT;
	fixes_parse(&offered, failure->fixes);
	strvec_split(&known_edits, earlier->fixes, "\n");
	array_each (fix, &offered) {
		if (strvec_has(&progress->tried, fix->text))
			continue;
		auto_clear(strvec) struct strvec edits = STRVEC_INIT;
		strvec_split(&edits, fix->text, "\n");
		strvec_each (edit, &edits)
			if (!strvec_has(&known_edits, edit))
				return true;
	}
	return false;
}

/* A fix may move a file that the error names to another layer of the store, or another tree. */
static char *summary_without_folders(const struct error *failure)
{
	auto_free char *summary = error_summary(failure);
	auto_clear(strvec) struct strvec words = STRVEC_INIT;
	strvec_split(&words, summary, " ");
	struct strbuf kept = STRBUF_INIT;
	strvec_each (word, &words) {
		bool is_absolute = word[strspn(word, "'\"`(‘")] == '/';
		strbuf_addf(&kept, "%s ", is_absolute ? path_name(word) : word);
	}
	return strbuf_take(&kept);
}

static bool has_same_summary(const struct error *a, const struct error *b)
{
	auto_free char *first = summary_without_folders(a);
	auto_free char *second = summary_without_folders(b);
	return same(first, second);
}

/* Once a recipe has been read, only locking it fails in this way. */
static bool is_lock_failure(const struct error *failure)
{
	return failure->status == EXIT_USAGE;
}

static struct kept_fix *last_fix(const struct cell_progress *progress)
{
	return progress->kept.count ? &progress->kept.items[progress->kept.count - 1] : NULL;
}

/*
 * The fix that this failure shows to be of no use, or NULL: one whose own failure is back, or one
 * that was to let the cell be locked, and has not. A failure that reads the same but has new fixes
 * is another one; "this is a CPU build" may take several.
 */
static struct kept_fix *find_useless(const struct cell_progress *progress,
				     const struct error *failure)
{
	struct kept_fix *last = last_fix(progress), *useless = NULL;
	if (last && is_lock_failure(failure) && is_lock_failure(&last->failure))
		return last;
	array_each (kept, &progress->kept)
		if (has_same_summary(&kept->failure, failure) &&
		    !has_new_fix(progress, failure, &kept->failure))
			useless = kept;
	return useless;
}

static bool take_back(struct fixing *fixing, size_t place, struct kept_fix *kept)
{
	struct cell_progress *progress = &fixing->cells[place];
	struct error ignored = ERROR_INIT;
	if (fix_history_remove(&fixing->history, kept->fix, place, &ignored) < 0)
		return false;
	show(fixing, place, "taken back", kept->fix);
	strvec_push_owned(&progress->taken_back, take_ptr(&kept->fix));
	struct kept_fix *end = progress->kept.items + --progress->kept.count;
	memmove(kept, kept + 1, (end - kept) * sizeof(*kept));
	return true;
}

/* Decides what the next round does for a cell that has failed. False if nothing is left to do. */
static bool react(struct fixing *fixing, size_t place, const struct error *failure,
		  const struct fixing_options *options)
{
	struct cell_progress *progress = &fixing->cells[place];
	bool was_on_kept_tree = progress->resumes && failure->kind == ERROR_ON_KEPT_TREE;
	progress->resumes = false;
	struct kept_fix *useless = find_useless(progress, failure);
	if (!useless && apply_next(fixing, place, failure, options))
		return true;
	/* A build system may not notice a new flag, or may trip over its own earlier work. */
	if (was_on_kept_tree) {
		show(fixing, place, "again", "from nothing, in case the kept tree is at fault");
		return true;
	}
	/* The cell could be locked before its last fix, and nothing mends that. */
	if (!useless && is_lock_failure(failure))
		useless = last_fix(progress);
	if (!useless)
		return false;
	const struct error earlier = useless->failure;
	if (!take_back(fixing, place, useless))
		return false;
	/* Even with no other fix it runs again, so that the lock and the records fit the recipe. */
	apply_next(fixing, place, &earlier, options);
	progress->resumes = false;
	return true;
}

/* Loads the recipe as it now is, with the cells that are to run in this round. */
static int load_round(struct fixing *fixing, const struct fixing_options *options, bool is_last,
		      struct strvec *resuming, struct error *err)
{
	auto_clear(strvec) struct strvec only = STRVEC_INIT;
	for (size_t i = 0; i < fixing->history.current.matrix.count; i++) {
		const struct cell_progress *progress = &fixing->cells[i];
		if (progress->is_selected && (is_last || !progress->is_done))
			strvec_push(&only, cell_at(fixing, i)->name);
		if (progress->resumes && !is_last)
			strvec_push(resuming, cell_at(fixing, i)->name);
	}
	struct project_options loading = options->loading;
	loading.only = &only;
	results_clear(&fixing->results);
	project_clear(&fixing->project);
	fixing->results = (struct results){0};
	fixing->project = (struct project){0};
	if (fix_history_save(&fixing->history, err) < 0 ||
	    project_load(&fixing->project, &loading, err) < 0)
		return -1;
	if (fixing->project.matrix.count != fixing->history.current.matrix.count)
		return fail_usage(err, "%s was edited meanwhile; run again",
				  fixing->project.recipe.path);
	return 0;
}

/* That no cell could be locked is no error here, since a fix may be the cause or the cure. */
static int run_round(struct fixing *fixing, struct store *store,
		     const struct fixing_options *options, bool is_last, struct error *err)
{
	auto_clear(strvec) struct strvec resuming = STRVEC_INIT;
	if (load_round(fixing, options, is_last, &resuming, err) < 0)
		return -1;
	if (fixing->rounds++)
		console_line("\n" DIM "round %d" PLAIN, fixing->rounds);
	struct run_project_options running = options->running;
	running.run.fixing = true;
	running.run.resuming = &resuming;
	running.keeps_lock_failures = true;
	return run_project(&fixing->results, &fixing->project, store, &running, err);
}

static int start(struct fixing *fixing, const struct fixing_options *options, struct error *err)
{
	struct project *project = &fixing->project;
	if (project_load(project, &options->loading, err) < 0 ||
	    fix_history_open(&fixing->history, project->recipe.path, err) < 0)
		return -1;
	if (project->matrix.count != fixing->history.current.matrix.count)
		return fail_usage(err, "%s was edited meanwhile; run again", project->recipe.path);
	fixing->cells = xmalloc(project->matrix.count * sizeof(struct cell_progress));
	array_each (cell, &project->selection)
		fixing->cells[place_of(project, *cell)].is_selected = true;
	return 0;
}

static bool has_failure_with_future(const struct fixing *fixing)
{
	array_each (result, &fixing->results) {
		const struct cell_progress *progress =
			&fixing->cells[place_of(&fixing->project, result->cell)];
		bool has_failed = result->problem.status && result->problem.status != EXIT_HOST;
		if (has_failed && (*result->problem.fixes || progress->kept.count))
			return true;
	}
	return false;
}

static bool could_not_be_locked(const struct fixing *fixing, const struct cell *cell)
{
	const struct selection *selection = &fixing->project.selection;
	for (size_t i = 0; i < selection->count; i++)
		if (selection->items[i] == cell)
			return fixing->project.failures[i].status != EXIT_DONE;
	return false;
}

/* For a round that did not get as far as the cell's build. Its new fix may be the cause. */
static void take_back_new_fix(struct fixing *fixing, size_t place)
{
	struct cell_progress *progress = &fixing->cells[place];
	if (progress->is_on_trial)
		take_back(fixing, place, last_fix(progress));
	progress->is_on_trial = false;
}

/* Returns whether a cell is to run again. */
static bool react_to_round(struct fixing *fixing, const struct fixing_options *options)
{
	if (has_failure_with_future(fixing))
		options->show_round(&fixing->results);
	bool goes_on = false;
	array_each (result, &fixing->results) {
		size_t place = place_of(&fixing->project, result->cell);
		struct cell_progress *progress = &fixing->cells[place];
		/* No edit mends the host, and a failure there says nothing about a fix. */
		bool has_failed = result->problem.status && result->problem.status != EXIT_HOST;
		if (result->verdict == VERDICT_SKIPPED)
			continue;
		if (result->problem.status == EXIT_HOST &&
		    could_not_be_locked(fixing, result->cell))
			take_back_new_fix(fixing, place);
		progress->is_on_trial = false;
		progress->is_done = !has_failed || !react(fixing, place, &result->problem, options);
		if (!progress->is_done)
			goes_on = true;
	}
	return goes_on;
}

static bool has_run_every_cell(const struct fixing *fixing)
{
	size_t selected = 0;
	for (size_t i = 0; i < fixing->history.current.matrix.count; i++)
		if (fixing->cells[i].is_selected)
			selected++;
	return fixing->results.count == selected;
}

static int run_rounds(struct fixing *fixing, struct store *store,
		      const struct fixing_options *options, struct error *err)
{
	bool goes_on = true;
	while (goes_on && fixing->rounds < FIXING_ROUNDS_MAX - 1) {
		if (run_round(fixing, store, options, false, err) < 0)
			return -1;
		goes_on = react_to_round(fixing, options);
		if (interrupt_check(err) < 0)
			return -1;
	}
	if (goes_on)
		console_line("  note       this is the last of %d rounds", FIXING_ROUNDS_MAX);
	/* The recipe may be among the source, so even a cell that passed can be out of date now. */
	if (goes_on || !has_run_every_cell(fixing))
		return run_round(fixing, store, options, true, err);
	return 0;
}

/* The last failure's cure must not read as if nobody had tried it. */
static void mark_useless_cures(struct fixing *fixing)
{
	array_each (result, &fixing->results) {
		const struct cell_progress *progress =
			&fixing->cells[place_of(&fixing->project, result->cell)];
		auto_clear(fixes) struct fixes fixes = {0};
		fixes_parse(&fixes, result->problem.fixes);
		if (fixes.count && strvec_has(&progress->taken_back, fixes.items[0].text))
			error_append(
				&result->problem,
				"--fix has tried that, and taken it back; its round says why.");
	}
}

int fixing_run(struct fixing *fixing, struct store *store, const struct fixing_options *options,
	       struct error *err)
{
	if (start(fixing, options, err) < 0)
		return -1;
	if (run_rounds(fixing, store, options, err) == 0) {
		mark_useless_cures(fixing);
		return fix_history_save(&fixing->history, err);
	}
	if (err->kind == ERROR_INTERRUPTED)
		return -1;
	for (size_t place = 0; place < fixing->history.current.matrix.count; place++)
		take_back_new_fix(fixing, place);
	struct error ignored = ERROR_INIT;
	fix_history_save(&fixing->history, &ignored);
	return -1;
}

json_t *fixing_to_json(const struct fixing *fixing)
{
	json_t *list = json_array();
	array_each (applied, &fixing->history) {
		auto_clear(strvec) struct strvec cells = STRVEC_INIT;
		auto_clear(strvec) struct strvec edits = STRVEC_INIT;
		for (size_t i = 0; i < fixing->history.current.matrix.count; i++)
			if (applied->cells[i])
				strvec_push(&cells, cell_at(fixing, i)->name);
		auto_free char *text = url_scrubbed(applied->parsed.items->text);
		strvec_split(&edits, text, "\n");
		if (cells.count)
			json_array_append_new(list,
					      json_pack("{s:o, s:o}", "edits", json_texts(&edits),
							"cells", json_texts(&cells)));
	}
	return json_pack("{s:i, s:o}", "rounds", fixing->rounds, "applied", list);
}

void fixing_clear(struct fixing *fixing)
{
	for (size_t i = 0; fixing->cells && i < fixing->history.original.matrix.count; i++) {
		struct cell_progress *progress = &fixing->cells[i];
		strvec_clear(&progress->tried);
		strvec_clear(&progress->taken_back);
		array_each (kept, &progress->kept)
			cleanup_free(&kept->fix);
		cleanup_free(&progress->kept.items);
	}
	cleanup_free(&fixing->cells);
	consent_clear(&fixing->consent);
	fix_history_clear(&fixing->history);
	results_clear(&fixing->results);
	project_clear(&fixing->project);
}
