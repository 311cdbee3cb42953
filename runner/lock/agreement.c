#include "lock/agreement.h"

#include "channel/torch_fit.h"
#include <string.h>

#include "channel/listed.h"
#include "lock/keys.h"
#include "recipe/torch.h"

static bool must_agree(int slot)
{
	return slot == LAYER_COMPILER || slot == LAYER_CUDA || slot == LAYER_PACKAGES;
}

const struct pinset *agreement_users_set(const struct lock *lock, const struct cell *cell, int slot)
{
	if (!cell->user || !must_agree(slot))
		return NULL;
	const struct pinset *users = lock_find_for(lock, cell->user, slot);
	return users == lock_find_for(lock, cell, slot) ? NULL : users;
}

const struct pinset *agreement_used_set(const struct lock *lock, const struct cell *cell, int slot)
{
	/* The last one has inherited the most. */
	const struct pinset *last = NULL;
	array_each (used, &cell->used) {
		const struct pinset *set =
			must_agree(slot) ? lock_find_for(lock, *used, slot) : NULL;
		if (set)
			last = set;
	}
	return last;
}

static char *compare(const struct cell *cell, const char *what, const char *own, const char *users)
{
	if (same(own, users))
		return NULL;
	return xasprintf("[use %s] has %s %s, and %s has %s", cell->use_name, what,
			 own ? own : "unknown", cell->user->name, users ? users : "unknown");
}

static char *compare_pins(const struct cell *cell, const struct pin *own, const struct pin *users)
{
	return own && users ? compare(cell, own->name, own->version, users->version) : NULL;
}

static char *compare_toolkits(const struct cell *cell, const struct pinset *own,
			      const struct pinset *users)
{
	char *difference = compare(cell, "CUDA from", own->pins.items[0].channel,
				   users->pins.items[0].channel);
	if (!difference)
		difference = compare(cell, "nvcc", own->version, users->version);
	if (!difference)
		difference = compare(cell, "CUDA", own->release, users->release);
	auto_clear(libraries) struct libraries libraries = {0};
	cell_libraries(&libraries, cell);
	array_each (library, &libraries)
		if (!difference && !cell->installed)
			difference = compare_pins(
				cell, library_find_pin(&own->pins, cell, library->name),
				library_find_pin(&users->pins, cell, library->name));
	return difference;
}

static char *compare_packages(const struct cell *cell, const struct pinset *own,
			      const struct pinset *users)
{
	strvec_each (package, &cell->packages) {
		auto_free char *name = xstrndup(package, strcspn(package, " "));
		char *difference = compare_pins(cell, pins_find(&own->pins, name),
						pins_find(&users->pins, name));
		if (difference)
			return difference;
	}
	return NULL;
}

char *agreement_objection(const struct lock *lock, const struct cell *cell, int slot)
{
	if (slot == LAYER_TEST_PIP)
		return torch_fit_objection(lock_find_for(lock, cell, LAYER_PIP),
					   lock_find_for(lock, cell, slot));
	const struct pinset *users = agreement_users_set(lock, cell, slot);
	const struct pinset *own = users ? lock_find_for(lock, cell, slot) : NULL;
	if (!own)
		return NULL;
	if (slot == LAYER_COMPILER)
		return compare(cell, cell->compiler.family, own->version, users->version);
	if (slot == LAYER_CUDA)
		return compare_toolkits(cell, own, users);
	return compare_packages(cell, own, users);
}
