#include "project/plan.h"

#include "project/provision.h"

void project_plan_fill(struct project_plan *plan, const struct project *project,
		       const struct store *store)
{
	for (size_t i = 0; i < project->selection.count; i++) {
		struct planned_cell *planned = array_push(plan);
		planned->cell = project->selection.items[i];
		if (project->failures[i].status) {
			planned->failure = &project->failures[i];
			continue;
		}
		project_list_unknowns(project, i, &planned->unknowns);
		/* The box lacks at most the sets that are not known yet. */
		struct box box;
		box_init(&box, planned->cell, &project->lock, store->settings);
		planned->using = box_describe(&box);
		provision_list_missing(&box, store, &plan->missing);
		array_each (used, &planned->cell->used) {
			box_init(&box, *used, &project->lock, store->settings);
			provision_list_missing(&box, store, &plan->missing);
		}
	}
}

void project_plan_clear(struct project_plan *plan)
{
	array_each (planned, plan) {
		cleanup_free(&planned->using);
		strvec_clear(&planned->unknowns);
	}
	cleanup_free(&plan->items);
	plan->count = 0;
	pins_clear(&plan->missing);
}
