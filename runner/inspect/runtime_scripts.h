/* The names of libraries that the scripts among the outputs have in their code. */
#pragma once

#include "util/tree.h"

/*
 * Pushes each name of the form lib*.so* that is a whole string, or in a shell script a word. A file
 * that is no script, or that lies among documents, has none. Nor have comments and docstrings.
 */
void runtime_scripts_list_names(const struct tree_entry *file, struct strvec *names);
