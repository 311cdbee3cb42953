#include "recipe/inherited.h"

#include <string.h>

#include "recipe/value.h"

/* An item of either list is "NAME" or "NAME VERSION". This gives "" for the former. */
static const char *version_of(const char *item)
{
	const char *space = strchr(item, ' ');
	return space ? space + 1 : "";
}

static char **find_namesake(const struct strvec *items, const char *item)
{
	size_t length = strcspn(item, " ");
	for (size_t i = 0; i < items->count; i++)
		if (strcspn(items->items[i], " ") == length &&
		    strncmp(items->items[i], item, length) == 0)
			return &items->items[i];
	return NULL;
}

/* Whether all that `item` allows is allowed by `other` too. */
static bool is_within(const char *item, const char *other)
{
	return !*version_of(other) || same(item, other) ||
	       version_in(version_of(item), version_of(other));
}

/* Of two items with one name, the narrower stays. False if neither is within the other. */
static bool merge(struct strvec *items, const char *item)
{
	char **own = find_namesake(items, item);
	if (!own)
		strvec_push(items, item);
	else if (is_within(item, *own))
		replace_text(own, xstrdup(item));
	else
		return is_within(*own, item);
	return true;
}

static int take_libraries(struct cell *cell, const struct cell *used, struct error *err)
{
	if (!used->libraries.count)
		return 0;
	strvec_each (item, &used->libraries)
		if (!merge(&cell->libraries, item))
			return fail_usage(err,
					  "%s asks for %s, and a box has only one version of it, "
					  "which here is %s; make 'libraries' agree",
					  used->recipe, item,
					  *find_namesake(&cell->libraries, item));
	/* Parsing sorts the list, and holds the parts of one product to one version. */
	auto_free char *list = strvec_join(&cell->libraries, ", ");
	strvec_clear(&cell->libraries);
	return value_libraries(&cell->libraries, list, err);
}

int inherited_take(struct cell *cell, const struct cell *used, struct error *err)
{
	if (used->fortran)
		cell->fortran = true;
	/* Whether "fmt >=10" and "fmt <12" can both be met is for the solver to say. */
	strvec_each (item, &used->packages)
		if (!merge(&cell->packages, item))
			strvec_push_new(&cell->packages, item);
	strvec_sort(&cell->packages);
	return take_libraries(cell, used, err);
}

static void keep_users(struct strvec *items, const struct strvec *users)
{
	auto_clear(strvec) struct strvec own = *items;
	*items = (struct strvec)STRVEC_INIT;
	strvec_each (item, users)
		if (find_namesake(&own, item))
			strvec_push(items, item);
}

void inherited_give_versions(struct cell *used, const struct cell *user)
{
	keep_users(&used->libraries, &user->libraries);
	keep_users(&used->packages, &user->packages);
}
