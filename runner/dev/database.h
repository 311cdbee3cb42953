/*
 * The text of compile_commands.json for a lasting tree, with the host's paths.
 *
 * Each compiled file has an entry. So has each of the user's headers, with the options of a file
 * that includes it: clangd would guess by its name, and read a header of kernels as plain C++.
 */
#pragma once

#include "dev/dev.h"

/* JSON has no comments, so this is how a database of cudabox's starts. */
#define DATABASE_START "[\n{\"output\":\"cudabox\""

/* Leaves `text` empty if there is no entry. It forgets the compiles of files that are gone. */
int database_make(struct strbuf *text, const struct dev *dev, struct error *err);
