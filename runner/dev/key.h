/*
 * What a lasting tree was made for. Build tools go by the times of files, and would miss another
 * compiler, variable or option, so a tree serves only the key that it was made for.
 */
#pragma once

#include "box/box.h"
#include "dev/folder.h"

json_t *dev_key_make(const struct dev_folder *folder, const struct box *box);
/* NULL if there is no tree, or it was never filled. */
json_t *dev_key_read(const struct dev_folder *folder);
int dev_key_write(const struct dev_folder *folder, const json_t *key, struct error *err);

/* Why a tree of the key `old` does not serve, such as "[cuda] arch changed"; NULL if it does. */
char *dev_key_objection(const json_t *old, const json_t *key);
/* The same for a shell, which runs none of the recipe's scripts. */
char *dev_key_objection_to_shell(const json_t *old, const json_t *key);
