#include "channel/listed.h"

#include <fnmatch.h>

#include "channel/channel.h"

void listed_items(struct strvec *items, const struct cell *cell, const char *value)
{
	auto_free char *expanded = value ? platform_expand(cell->platform, value) : NULL;
	strvec_split(items, expanded, ",\n");
}

bool listed_matches(const struct cell *cell, const char *value, const char *name)
{
	auto_clear(strvec) struct strvec globs = STRVEC_INIT;
	listed_items(&globs, cell, value);
	return strvec_matches(&globs, name);
}

bool listed_for_builder(const struct cell *cell, const char *name)
{
	return cell_is_cross(cell) &&
	       profile_matches(profile("layers", "cross toolkit"), "programs", name);
}

char *library_packages(const struct cell *cell, const char *library, const char *key)
{
	const char *value = toolkit_library_value(&cell->toolkit, library, key);
	return value ? platform_expand(cell->platform, value) : NULL;
}

bool library_has_versions(const struct cell *cell, const char *library)
{
	return toolkit_library_value(&cell->toolkit, library, "product");
}

/* The library's packages among those of the same kind as `pin`, or NULL. */
static const char *packages_like(const struct pin *pin, const struct cell *cell,
				 const char *library)
{
	const struct channel *channel = channel_of(pin);
	if (!channel->library_key)
		return NULL;
	return toolkit_library_value(&cell->toolkit, library, channel->library_key(pin));
}

static bool is_pin_of(const struct pin *pin, const struct cell *cell, const char *library)
{
	auto_clear(strvec) struct strvec items = STRVEC_INIT;
	listed_items(&items, cell, packages_like(pin, cell, library));
	if (!items.count)
		return false;
	auto_free char *glob = xstrndup(items.items[0], strcspn(items.items[0], " "));
	return fnmatch(glob, pin->name, 0) == 0;
}

const struct pin *library_find_pin(const struct pins *pins, const struct cell *cell,
				   const char *library)
{
	array_each (pin, pins)
		if (is_pin_of(pin, cell, library))
			return pin;
	return pins_find(pins, library);
}

/* Whether the library has no package of its own in the channel of `pin`, since another holds it. */
static bool is_part_of_another(const struct pin *pin, const struct cell *cell, const char *library)
{
	bool is_static = toolkit_library_value(&cell->toolkit, library, "static");
	if (is_static && channel_of(pin)->has_static_libraries)
		return true;
	return same(packages_like(pin, cell, library), "");
}

bool library_is_pinned(const struct pins *pins, const struct cell *cell, const char *library)
{
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	strvec_push(&names, library);
	auto_clear(libraries) struct libraries libraries = {0};
	toolkit_libraries(&libraries, &cell->toolkit, &names);
	array_each (needed, &libraries)
		if (!is_part_of_another(&pins->items[0], cell, needed->name) &&
		    !library_find_pin(pins, cell, needed->name))
			return false;
	return true;
}
