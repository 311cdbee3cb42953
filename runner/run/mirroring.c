#include "run/mirroring.h"

#include "box/prepare.h"
#include "cell/outdir.h"
#include "channel/fetch.h"
#include "channel/mirror.h"
#include "channel/origins.h"
#include "project/provision.h"
#include "project/used_cells.h"
#include "util/console.h"
#include "util/file.h"

static int get_snapshots(const struct box *box, const struct store *store, struct error *err)
{
	/* Only a prefetch step needs the box itself. */
	if (box->pins.of[SLOT_PREFETCH])
		return provision_box(box, store, err);
	return provision_origins(box, store, err);
}

/* Gets a cell's archives and snapshots into the store, and adds their pins. */
static int gather_cell(const struct box *box, const struct store *store, struct pins *all,
		       struct error *err)
{
	auto_clear(pins) struct pins pins = PINS_INIT;
	for (int position = 0; position < SLOTS; position++) {
		const struct pinset *set = box->pins.of[slot_at(position)];
		if (!set || slot_is_use(slot_at(position)))
			continue;
		pinset_list_all(set, &pins);
	}
	array_each (pin, &pins)
		pins_add_copy(all, pin);
	if (get_snapshots(box, store, err) < 0 || prepare_restore(box, store, &pins, err) < 0)
		return -1;
	const struct origins *origins = &box->cell->origins;
	for (size_t i = 0; i < origins->count; i++)
		if (origins_refuse_credentials(store, &origins->items[i],
					       box->pins.of[SLOT_ORIGIN + i], err) < 0)
			return fail_wrap(err, "cannot mirror it");
	return fetch_archives(store, &pins, err);
}

static void note_folders(const struct project *project)
{
	auto_clear(strvec) struct strvec notes = STRVEC_INIT;
	array_each (cell, &project->selection) {
		array_each (use, &(*cell)->uses) {
			if (use->kind != USE_FOLDER)
				continue;
			auto_free char *note =
				xasprintf("the mirror does not copy %s of [use %s];\n"
					  "a machine that builds must have that folder",
					  use->shown, use->name);
			strvec_push_new(&notes, note);
		}
	}
	strvec_each (note, &notes)
		console_labelled("note", note);
}

int mirroring_gather(struct pins *pins, const struct project *project, struct store *store,
		     struct error *err)
{
	if (store_begin(store, err) < 0)
		return -1;
	for (size_t i = 0; i < project->to_lock.count; i++) {
		const struct cell *cell = project->to_lock.items[i];
		struct box box;
		if (project->failures[i].status ||
		    !box_init(&box, cell, &project->lock, store->settings)) {
			*err = project->failures[i];
			return fail_wrap(err, "%s", cell->name);
		}
		box.uses_shown = SHOWS_NO_USES;
		if (gather_cell(&box, store, pins, err) == 0)
			continue;
		return cell->user ? used_cells_blame(cell, err) : fail_wrap(err, "%s", cell->name);
	}
	note_folders(project);
	return 0;
}

int mirroring_write(const char *dir, const struct pins *pins, const struct store *store,
		    size_t *added, struct error *err)
{
	*added = 0;
	if (path_make_own_dir(dir, err) < 0 || outdir_mark(dir, err) < 0)
		return -1;
	array_each (pin, pins) {
		console_status("  mirror     %s", pin->path);
		bool is_new;
		if (mirror_put(store, dir, pin, &is_new, err) < 0)
			return -1;
		if (is_new)
			(*added)++;
	}
	return 0;
}
