#include "step/unset.h"

#include <strings.h>

#include "box/stand_ins.h"

bool unset_applies(enum step step)
{
	return step == STEP_PREFETCH || step == STEP_TEST || stand_ins_serve(step);
}

int unset_plan_without(const struct box *box, const struct box_visit *visit,
		       struct sandbox_plan *plan, struct error *err)
{
	/* Both copies only borrow. */
	struct cell cell = *box->cell;
	cell.unset = (struct strvec)STRVEC_INIT;
	struct box whole = *box;
	whole.cell = &cell;
	return box_plan(&whole, visit, plan, err);
}

/* " (did you mean 'CC'?)", or "" if no variable's name is near. */
static char *suggestion(const char *name, const struct strvec *env)
{
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	strvec_each (variable, env)
		strvec_push_owned(&names, xstrndup(variable, strcspn(variable, "=")));
	const char *nearest = text_nearest(name, &names);
	strvec_each (other, &names)
		if (strcasecmp(other, name) == 0)
			nearest = other;
	return nearest ? xasprintf(" (did you mean '%s'?)", nearest) : xstrdup("");
}

int unset_list_notes(struct strvec *notes, const struct box *box, const struct box_visit *visit,
		     struct error *err)
{
	const struct cell *cell = box->cell;
	if (!cell->unset.count)
		return 0;
	auto_clear(sandbox_plan) struct sandbox_plan plan = SANDBOX_PLAN_INIT;
	if (unset_plan_without(box, visit, &plan, err) < 0)
		return -1;
	strvec_each (name, &cell->unset) {
		if (strvec_get(&cell->variables, name)) {
			strvec_pushf(notes,
				     "%s is set by [env] or --set, and named in 'unset'; the steps "
				     "do not get it",
				     name);
		} else if (!strvec_get(&plan.env, name)) {
			auto_free char *hint = suggestion(name, &plan.env);
			strvec_pushf(notes, "'unset' names %s, which the box does not set%s", name,
				     hint);
		}
	}
	return 0;
}
