/* What lies in a source folder for clangd's sake, and is no source: cudabox's link, and the index.
 */
#pragma once

#include <stdbool.h>

#define CLANGD_LINK "compile_commands.json"
/* The name of the file that the link leads to, by which it is told from a link of the user's. */
#define CLANGD_DATABASE "cudabox-commands.json"

/* The link may lead nowhere. */
bool clangd_files_is_link(const char *path);
/* Whether the folder is .cache/clangd, or a .cache that holds nothing else. */
bool clangd_files_is_index(const char *path);
/*
 * Adds both to the checkout's info/exclude, unless git ignores them already. That file is not
 * tracked, and does not bear on what is source. If it cannot be done, nothing is.
 */
void clangd_files_hide_from_git(const char *dir);
