/* A set of paths, which may be any bytes. A zeroed one is empty. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

struct pathset {
	json_t *members;
};

void pathset_add(struct pathset *set, const char *path);
bool pathset_has(const struct pathset *set, const char *path);
void pathset_clear(struct pathset *set);
