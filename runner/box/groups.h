/*
 * Outputs that bring their own copy of one of NVIDIA's libraries, or of torch. Each such library is
 * a group: a section of profiles/python.ini with `libraries`.
 */
#pragma once

#include "config/profile.h"
#include "recipe/cell.h"

enum { GROUPS_MAX = 32 };

/* A set of groups, which owns no memory. A zeroed one is empty. */
struct groups {
	const struct ini_section *items[GROUPS_MAX];
	size_t count;
};

/* What `bundle` in [wheel] names, and the groups that these in turn need or open. */
struct groups groups_in_wheel(const struct cell *cell);
void groups_add(struct groups *groups, const struct ini_section *group);
bool groups_have(const struct groups *groups, const struct ini_section *group);
bool groups_have_library(const struct groups *groups, const char *file_name);
/* The group of NVIDIA's that a library belongs to, or NULL. */
const struct ini_section *groups_find_nvidias(const char *file_name);
