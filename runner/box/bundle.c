#include "box/bundle.h"

#include "util/text.h"

static void add_by_names(struct bundle *bundle, const struct strvec *names)
{
	strvec_each (name, names) {
		auto_free char *nvidias = xasprintf("nvidia %s", name);
		bundle_add(bundle, profile("python", same(name, "torch") ? name : nvidias));
	}
}

struct bundle bundle_of_wheel(const struct cell *cell)
{
	struct bundle bundle = {0};
	add_by_names(&bundle, &cell->wheel.bundle);
	for (size_t next = 0; next < bundle.count; next++) {
		auto_clear(strvec) struct strvec brought = STRVEC_INIT;
		profile_list(&brought, bundle.items[next], "brings");
		add_by_names(&bundle, &brought);
	}
	return bundle;
}

void bundle_add(struct bundle *bundle, const struct ini_section *group)
{
	if (!group || bundle_has(bundle, group))
		return;
	if (bundle->count == BUNDLE_GROUPS_MAX)
		bug("profiles/python.ini has more than %d groups", BUNDLE_GROUPS_MAX);
	bundle->items[bundle->count++] = group;
}

bool bundle_has(const struct bundle *bundle, const struct ini_section *group)
{
	for (size_t i = 0; i < bundle->count; i++)
		if (bundle->items[i] == group)
			return true;
	return false;
}

bool bundle_has_library(const struct bundle *bundle, const char *file_name)
{
	for (size_t i = 0; i < bundle->count; i++)
		if (profile_matches(bundle->items[i], "libraries", file_name))
			return true;
	return false;
}

const struct ini_section *bundle_nvidia_group(const char *file_name)
{
	array_each (section, profile_file("python"))
		if (text_after(section->name, "nvidia ") &&
		    profile_matches(section, "libraries", file_name))
			return section;
	return NULL;
}
