/* The names of libraries that stand in a binary's data, as those do that it gives to dlopen(). */
#pragma once

#include "inspect/elf.h"

/*
 * Pushes each name of the form lib*.so* that ends a string. These are guesses: few may be files,
 * and a name that is put together at run time is not among them.
 */
void mentions_list(const struct elf_file *elf, struct strvec *names);
