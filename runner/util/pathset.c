#include "util/pathset.h"

#include "util/memory.h"

void pathset_add(struct pathset *set, const char *path)
{
	if (!set->members)
		set->members = json_object();
	json_object_set_new_nocheck(set->members, path, json_true());
}

bool pathset_has(const struct pathset *set, const char *path)
{
	return json_object_get(set->members, path) != NULL;
}

void pathset_clear(struct pathset *set)
{
	json_decref(take_ptr(&set->members));
}
