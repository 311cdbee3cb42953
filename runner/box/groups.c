#include "box/groups.h"

#include "util/text.h"

static void add_by_names(struct groups *groups, const struct strvec *names)
{
	strvec_each (name, names) {
		auto_free char *nvidias = xasprintf("nvidia %s", name);
		groups_add(groups, profile("python", same(name, "torch") ? name : nvidias));
	}
}

struct groups groups_in_wheel(const struct cell *cell)
{
	struct groups groups = {0};
	add_by_names(&groups, &cell->wheel.bundle);
	for (size_t next = 0; next < groups.count; next++) {
		auto_clear(strvec) struct strvec brought = STRVEC_INIT;
		profile_list(&brought, groups.items[next], "brings");
		add_by_names(&groups, &brought);
	}
	return groups;
}

void groups_add(struct groups *groups, const struct ini_section *group)
{
	if (!group || groups_have(groups, group))
		return;
	if (groups->count == GROUPS_MAX)
		bug("profiles/python.ini has more than %d groups", GROUPS_MAX);
	groups->items[groups->count++] = group;
}

bool groups_have(const struct groups *groups, const struct ini_section *group)
{
	for (size_t i = 0; i < groups->count; i++)
		if (groups->items[i] == group)
			return true;
	return false;
}

bool groups_have_library(const struct groups *groups, const char *file_name)
{
	for (size_t i = 0; i < groups->count; i++)
		if (profile_matches(groups->items[i], "libraries", file_name))
			return true;
	return false;
}

const struct ini_section *groups_find_nvidias(const char *file_name)
{
	array_each (section, profile_file("python"))
		if (text_after(section->name, "nvidia ") &&
		    profile_matches(section, "libraries", file_name))
			return section;
	return NULL;
}
