/* `unset` in [build], as the steps see it. */
#pragma once

#include "box/plan.h"

/* Whether the step is the project's. cudabox's own steps keep all their variables. */
bool unset_applies(enum step step);
/* As box_plan(), but as if the recipe unset nothing. */
int unset_plan_without(const struct box *box, const struct box_visit *visit,
		       struct sandbox_plan *plan, struct error *err);
/* Pushes a note for each name that is likely a mistake. */
int unset_list_notes(struct strvec *notes, const struct box *box, const struct box_visit *visit,
		     struct error *err);
