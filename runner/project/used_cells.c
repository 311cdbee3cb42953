#include "project/used_cells.h"

#include "lock/agreement.h"
#include "recipe/fix.h"
#include "recipe/sections.h"

void used_cells_follow(struct cell *cell, const struct lock *lock, const struct settings *settings)
{
	if (!cell->used.count)
		return;
	struct box box;
	box_init(&box, cell, lock, settings);
	array_each (used, &cell->used) {
		(*used)->cxx_runtime = box.cxx_runtime;
		(*used)->old_abi = box.old_abi;
	}
}

static int check_cxx_runtime(const struct box *box, struct error *err)
{
	const struct cell *cell = box->cell;
	for (size_t i = 0; box->cxx_runtime != CXX_FULL && i < cell->uses.count; i++) {
		const struct pinset *set = box->pins.of[SLOT_USE + i];
		if (!set || !set->newer_cxx)
			continue;
		auto_free char *heading = sections_heading_to_set(cell, KEY_CXX_RUNTIME);
		fail_usage(err,
			   "[use %s]: %s: %s, which the C++ runtime of a glibc %s system lacks.\n"
			   "Set 'cxx_runtime = full' in [%s], or raise 'glibc'.",
			   cell->uses.items[i].name, cell->uses.items[i].location, set->newer_cxx,
			   cell->glibc, heading);
		fix_offer(err, "[host] cxx_runtime = full");
		return -1;
	}
	return 0;
}

static int check_used(const struct cell *used, const struct box *users, struct error *err)
{
	array_each (row, &all_layers) {
		auto_free char *objection = agreement_objection(users->lock, used, row->layer);
		if (objection)
			return fail_usage(
				err,
				"%s.\nRun 'cudabox lock --upgrade', or name one version in "
				"both recipes.",
				objection);
	}
	struct box box;
	box_init(&box, used, users->lock, users->settings);
	if (box.old_abi == users->old_abi)
		return 0;
	return fail_usage(err,
			  "[use %s] has a torch with the C++ ABI from before gcc 5, and %s does "
			  "not.\nName that torch in 'pip' here too.",
			  used->use_name, users->cell->name);
}

int used_cells_check(const struct cell *cell, const struct lock *lock,
		     const struct settings *settings, struct error *err)
{
	if (!cell->uses.count)
		return 0;
	struct box box;
	box_init(&box, cell, lock, settings);
	array_each (used, &cell->used)
		if (check_used(*used, &box, err) < 0)
			return -1;
	return check_cxx_runtime(&box, err);
}

int used_cells_blame(const struct cell *used, struct error *err)
{
	*err->fixes = '\0';
	return fail_wrap(err, "[use %s]", used->use_name);
}
