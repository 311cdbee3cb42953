/*
 * Which bytes of an ELF file's dynamic strings are in use. A linker lets strings share their ends,
 * so the "lib" of an RPATH may be a symbol's name too. Tools that change an RPATH leave the old one
 * behind as a *dead string*, to which nothing points.
 */
#pragma once

#include "outputs/elf_image.h"

/* Pushes the dead strings that have a slash. None are known in a file without section headers. */
void dynamic_strings_list_dead(const struct elf_image *image, struct strvec *strings);
/*
 * Overwrites those with zeros. Then it writes `text`, unless that is NULL, into bytes that are not
 * in use, and returns its offset; 0 if there is no room.
 */
uint64_t dynamic_strings_reuse_dead(struct elf_image *image, const char *text);
