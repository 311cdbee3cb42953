/*
 * Scripts in a cell's folder under dev/ that start a debugger as `exec --dev` does, for editors
 * that take only a program's path.
 */
#pragma once

#include "dev/dev.h"

int launchers_write(const struct dev *dev, struct error *err);
