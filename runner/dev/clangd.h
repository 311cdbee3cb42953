/*
 * Setting clangd up. Each cell's folder under dev/ has a database, and these links follow the cell
 * that was built last:
 *
 *   compile_commands.json       in the live folder, unless the user has a database there
 *   dev/compile_commands.json   for a user to name, and for the files of the tree
 *   dev/clangd                  to the clangd of `tools`, which runs on the host as it is
 */
#pragma once

#include "dev/dev.h"

/* After the steps, whatever they have come to. A failure is only a note: the build stands. */
void clangd_follow(const struct dev *dev);
