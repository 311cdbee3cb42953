#include "project/project.h"

#include "recipe/used.h"
#include "util/interrupt.h"

static bool is_selected(const struct project *project, const struct cell *cell)
{
	array_each (selected, &project->selection)
		if (*selected == cell)
			return true;
	return false;
}

static int load_used(struct project *project, struct error *err)
{
	/* The other cells' are loaded too, since a set that they want is not replaced. */
	array_each (cell, &project->matrix) {
		struct error problem = ERROR_INIT;
		if (used_load(cell, &problem) == 0)
			continue;
		if (is_selected(project, cell)) {
			*err = problem;
			return project->matrix.count > 1 ? fail_wrap(err, "%s", cell->name) : -1;
		}
		used_unload(cell);
	}
	array_each (cell, &project->selection)
		*array_push(&project->to_lock) = *cell;
	array_each (cell, &project->selection)
		array_each (used, &(*cell)->used)
			*array_push(&project->to_lock) = *used;
	return 0;
}

static void prefer(struct selection *selection, const char *name)
{
	for (size_t i = 0; i < selection->count; i++) {
		if (same(selection->items[i]->name, name)) {
			selection->items[0] = selection->items[i];
			selection->count = 1;
		}
	}
}

int project_load(struct project *project, const struct project_options *options, struct error *err)
{
	const struct strvec none = STRVEC_INIT;
	const struct strvec *set = options->set ? options->set : &none;
	const struct strvec *only = options->only ? options->only : &none;
	const char *path = options->recipe ? options->recipe : "recipe.ini";

	project->started = clock_now();
	if (recipe_load(&project->recipe, path, err) < 0 ||
	    matrix_expand(&project->matrix, &project->recipe, err) < 0)
		return -1;
	strvec_each (pair, set)
		if (matrix_set_variable(&project->matrix, pair, err) < 0)
			return -1;
	if (matrix_select(&project->selection, &project->matrix, only, err) < 0)
		return -1;
	prefer(&project->selection, options->preferred);
	if (load_used(project, err) < 0)
		return -1;
	project->failures = xmalloc(project->to_lock.count * sizeof(struct error));
	project->unknowns = xmalloc(project->to_lock.count * sizeof(struct lock_unknowns));
	return 0;
}

void project_clear(struct project *project)
{
	cleanup_free(&project->failures);
	cleanup_free(&project->unknowns);
	lock_clear(&project->lock);
	selection_clear(&project->to_lock);
	selection_clear(&project->selection);
	matrix_clear(&project->matrix);
	recipe_clear(&project->recipe);
}

struct cell *project_cell_to_change(struct project *project, size_t index)
{
	array_each (cell, &project->matrix)
		if (cell == project->selection.items[index])
			return cell;
	bug("a selected cell is not in the matrix");
}

bool project_has_wheels(const struct project *project)
{
	array_each (cell, &project->selection)
		if ((*cell)->wheel.dir)
			return true;
	return false;
}

enum exit_status project_lock_status(const struct project *project)
{
	enum exit_status worst = EXIT_DONE;
	for (size_t i = 0; i < project->selection.count; i++)
		if (project->failures[i].status > worst)
			worst = project->failures[i].status;
	return worst;
}

void project_list_unknowns(const struct project *project, size_t index, struct strvec *unknowns)
{
	if (project->unknowns[index].prefetch)
		strvec_push_new(unknowns, "what prefetch downloads");
	if (project->unknowns[index].dependencies)
		strvec_push_new(unknowns, "what the wheel depends on");
}
