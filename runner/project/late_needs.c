#include "project/late_needs.h"

#include "recipe/torch.h"

/* An item that gives a cell the layer, and that pip is not told of; see recipe/pip_item.h. */
#define NO_REQUIREMENT "."

void late_needs_clear(struct late_needs *needs)
{
	strvec_clear(&needs->unmet);
	strvec_clear(&needs->withdrawn);
}

/* The sets that have been replaced are still in the lock, until its last stage. */
static void prefer_earlier_pins(struct pinset *set, const struct lock *lock)
{
	array_each (other, lock)
		if ((*other)->backend_asks.count && same((*other)->asked.python, set->asked.python))
			array_each (pin, &(*other)->pins)
				pins_add_copy(&set->preferred, pin);
}

/* Returns whether any was dropped. */
static bool drop_superseded(struct strvec *asks, const struct late_needs *needs)
{
	size_t before = asks->count;
	for (size_t i = asks->count; i-- > 0;) {
		auto_free char *name = requirement_name(asks->items[i]);
		if (strvec_has(&needs->withdrawn, asks->items[i]) ||
		    requirements_name(&needs->unmet, name))
			strvec_remove(asks, i);
	}
	return asks->count < before;
}

void late_needs_find_layer(const struct lock *lock, struct cell *cell)
{
	if (layer_row(LAYER_PIP)->is_in(cell))
		return;
	strvec_push(&cell->wheel.requires, NO_REQUIREMENT);
	if (!lock_find_for(lock, cell, LAYER_PIP))
		strvec_clear(&cell->wheel.requires);
}

bool late_needs_apply(struct lock *lock, struct cell *cell, const struct late_needs *needs,
		      bool upgrade)
{
	auto_free char *key = lock_key(cell, LAYER_PIP);
	if (!key && needs->unmet.count) {
		strvec_push(&cell->wheel.requires, NO_REQUIREMENT);
		return true;
	}
	struct pinset *set = key ? lock_find_to_change(lock, key) : NULL;
	if (!set)
		return false;
	if (!drop_superseded(&set->backend_asks, needs) && !needs->unmet.count)
		return false;
	if (!upgrade)
		prefer_earlier_pins(set, lock);
	strvec_extend(&set->backend_asks, &needs->unmet);
	strvec_sort(&set->backend_asks);
	auto_free char *unmet = strvec_join(&needs->unmet, ", ");
	auto_free char *withdrawn = strvec_join(&needs->withdrawn, ", ");
	replace_text(&set->outdated,
		     *unmet ? xasprintf("the build backend also needs %s", unmet)
			    : xasprintf("the build backend no longer needs %s", withdrawn));
	return true;
}
