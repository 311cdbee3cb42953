#include "project/locking.h"

#include "lock/save.h"
#include "project/drift.h"
#include "project/host_folder.h"
#include "project/prefetch.h"
#include "project/provision.h"
#include "project/requirements.h"
#include "project/sdist_study.h"
#include "project/used_cells.h"
#include "util/console.h"
#include "util/interrupt.h"

struct locking {
	struct project *project;
	struct store *store;
	const struct locking_options *options;
	/* For each selected cell: what only its build backend can tell. */
	struct backend_topics *topics;
	int round;	  /* How often the backends have been asked before. */
	bool is_outdated; /* An answer has changed what a set of wheels is to hold. */
};

/* Given what it has asked for, a backend may ask for more. */
enum { MOST_ROUNDS = 5 };

static int pin_prefetch(const struct cell *cell, const struct lock *lock, struct store *store,
			struct pinset *set, struct error *err)
{
	struct box whole;
	box_init(&whole, cell, lock, store->settings);
	whole.pins.of[SLOT_PREFETCH] = NULL;
	whole.uses_shown = SHOWS_NO_USES;
	const struct box box = box_for_building(&whole);
	if (provision_box(&box, store, err) < 0)
		return -1;
	return prefetch_run(&box, store, set, err);
}

/* Takes the backend's last answer if that still holds, and else asks it, if code may run. */
static int get_answer(const struct locking *locking, size_t index, struct asking *asking,
		      struct error *err)
{
	struct project *project = locking->project;
	auto_clear(strvec) struct strvec edited = STRVEC_INIT;
	bool recalled;
	if (requirements_recall(asking, &recalled, &edited, err) < 0)
		return -1;
	if (recalled)
		return 0;
	if (!locking->options->runs_nothing)
		return requirements_ask(asking, err);

	if (!asking->topics.dependencies)
		return 0;
	project->unknowns[index].dependencies = true;
	if (!locking->options->locked || !edited.count)
		return 0;
	auto_free char *names = strvec_join(&edited, ", ");
	auto_free char *recipe = text_quoted(project->recipe.path);
	fail_usage(err,
		   "%s changed, so what the wheel depends on is not known until 'cudabox lock %s' "
		   "has run the project's backend",
		   names, recipe);
	return fail_as(err, ERROR_STALE_LOCK);
}

static int learn_from_backend(struct locking *locking, size_t index, struct error *err)
{
	struct project *project = locking->project;
	const struct settings *settings = locking->store->settings;
	auto_clear(asking) struct asking asking = {.cell = project_cell_to_change(project, index),
						   .lock = &project->lock,
						   .store = locking->store,
						   .topics = locking->topics[index]};
	if (get_answer(locking, index, &asking, err) < 0)
		return -1;
	/* A pin too many does no harm, and is no reason to fail where the lock cannot change. */
	if (locking->options->locked || settings->offline || settings->mirror || locking->round)
		strvec_clear(&asking.needs.withdrawn);
	if (asking.needs.unmet.count && locking->round == MOST_ROUNDS) {
		auto_free char *unmet = strvec_join(&asking.needs.unmet, ", ");
		return fail_usage(err,
				  "the build backend keeps asking for other things, now for %s; "
				  "list what it needs as 'pip' in [host]",
				  unmet);
	}
	if (late_needs_apply(&project->lock, asking.cell, &asking.needs, locking->options->upgrade))
		locking->is_outdated = true;
	return 0;
}

static int find_cells_requirements(struct locking *locking, size_t index, enum stage locked,
				   struct error *err)
{
	struct project *project = locking->project;
	if (locked == STAGE_EARLY)
		return requirements_read(project_cell_to_change(project, index), &project->lock,
					 locking->store, &locking->topics[index], err);
	const struct backend_topics *topics = &locking->topics[index];
	if (locked == STAGE_MAIN && (topics->dependencies || topics->build_needs))
		return learn_from_backend(locking, index, err);
	return 0;
}

/* Once a stage is locked, finds the requirements that the keys of the next stage are made of. */
static int find_requirements(struct locking *locking, enum stage locked, struct error *err)
{
	struct project *project = locking->project;
	for (size_t i = 0; i < project->selection.count; i++) {
		const struct cell *cell = project->selection.items[i];
		if (!cell->wheel.dir || project->failures[i].status)
			continue;
		if (find_cells_requirements(locking, i, locked, err) == 0)
			continue;
		if (err->kind == ERROR_INTERRUPTED || err->kind == ERROR_STALE_LOCK)
			return -1;
		project->failures[i] = *err;
	}
	return 0;
}

static void let_used_cells_follow(struct project *project, const struct store *store)
{
	array_each (cell, &project->matrix)
		used_cells_follow(cell, &project->lock, store->settings);
}

static int lock_stage(struct locking *locking, struct lock_update *update, struct error *err)
{
	struct project *project = locking->project;
	if (locking->options->locked) {
		if (lock_check(&project->lock, update, update->stage, project->failures, err) < 0)
			return -1;
	} else if (lock_update(&project->lock, locking->store, update, project->failures, err) <
		   0) {
		return -1;
	}
	let_used_cells_follow(project, locking->store);
	return find_requirements(locking, update->stage, err);
}

static int lock_by_stages(struct locking *locking, struct lock_update *update, struct error *err)
{
	for (enum stage stage = STAGE_EARLY; stage < STAGES; stage++) {
		update->stage = stage;
		update->upgrade = locking->options->upgrade;
		locking->round = 0;
		do {
			locking->is_outdated = false;
			if (lock_stage(locking, update, err) < 0)
				return -1;
			/* Another round is only for the sets that the backends have outdated. */
			update->upgrade = false;
			locking->round++;
		} while (locking->is_outdated);
	}
	return 0;
}

/* Whether a selected cell's prefetch is pinned with no record of the files that it read. */
static bool has_unrecorded_inputs(const struct project *project)
{
	array_each (cell, &project->selection)
		if (lock_lacks_inputs(&project->lock, *cell))
			return true;
	return false;
}

static int bring_in_step(struct project *project, struct store *store,
			 const struct locking_options *options, struct error *err)
{
	bool has_network = !store->settings->offline && !store->settings->mirror;
	auto_clear(drift_context) struct drift_context drift = {.store = store,
								.lock = &project->lock};
	struct lock_update update = {
		.recipe = &project->recipe,
		.matrix = &project->matrix,
		.selection = &project->to_lock,
		.selects_all = project->selection.count == project->matrix.count,
		.upgrade = options->upgrade,
		.runs_nothing = options->runs_nothing,
		.unknowns = project->unknowns,
		.completes = options->save && !options->locked && has_network,
		.prefetch = pin_prefetch,
		.study_sdist = sdist_study,
		.pin_folder = host_folder_pin,
		.compare = drift_find,
		.context = &drift,
	};
	let_used_cells_follow(project, store);

	/* Without wheels all keys are known from the start, so one check covers every stage. */
	bool must_renew = update.upgrade || (update.completes && has_unrecorded_inputs(project));
	if (!project_has_wheels(project) && !must_renew) {
		update.stage = STAGE_LATE;
		if (lock_check(&project->lock, &update, STAGE_EARLY, project->failures, err) == 0)
			return 0;
		if (options->locked)
			return -1;
	}

	auto_free struct backend_topics *topics =
		xmalloc(project->selection.count * sizeof(*topics));
	struct locking locking = {
		.project = project, .store = store, .options = options, .topics = topics};
	return lock_by_stages(&locking, &update, err);
}

/* A used cell's error comes first: its user has inherited the fault, but not the line it is on. */
static void take_from_used_cells(struct project *project, const struct store *store)
{
	size_t next = project->selection.count;
	for (size_t i = 0; i < project->selection.count; i++) {
		const struct cell *cell = project->selection.items[i];
		struct error *failure = &project->failures[i];
		bool has_taken = false;
		for (size_t end = next + cell->used.count; next < end; next++) {
			if (project->unknowns[next].prefetch)
				project->unknowns[i].prefetch = true;
			const struct error *of_used = &project->failures[next];
			if (has_taken || !of_used->status ||
			    same(of_used->message, failure->message))
				continue;
			*failure = *of_used;
			used_cells_blame(project->to_lock.items[next], failure);
			has_taken = true;
		}
		if (!failure->status)
			used_cells_check(cell, &project->lock, store->settings, failure);
	}
}

static int check_some_locked(const struct project *project, struct error *err)
{
	for (size_t i = 0; i < project->selection.count; i++)
		if (!project->failures[i].status)
			return 0;
	*err = project->failures[0];
	return -1;
}

int project_lock(struct project *project, struct store *store,
		 const struct locking_options *options, struct error *err)
{
	auto_free char *path = lock_path(&project->recipe);
	double started = clock_now();
	if (lock_read(&project->lock, path, err) < 0)
		return -1;
	auto_json json_t *before = lock_to_json(&project->lock);
	if (bring_in_step(project, store, options, err) < 0)
		return -1;
	take_from_used_cells(project, store);
	if (check_some_locked(project, err) < 0)
		return -1;
	if (has_unrecorded_inputs(project))
		console_labelled("note", "the lock does not say which files prefetch read, so "
					 "their edits go unseen.\n'cudabox lock', with a "
					 "network, records them");

	auto_json json_t *after = lock_to_json(&project->lock);
	project->lock_changed = !json_equal(before, after);
	if (!project->lock_changed)
		return 0;
	if (options->save && lock_save(&project->lock, before, options->upgrade, path, err) < 0)
		return -1;
	console_line("  lock       %s, %s %s", text_duration(clock_now() - started).text,
		     options->save ? "wrote" : "for this once; 'cudabox lock' would write", path);
	return 0;
}
