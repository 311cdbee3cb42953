/*
 * Decides which folders of the box are taken out of the outputs' RPATHs, and which needs lose their
 * folder. /out is not among them: rpaths.h makes that relative.
 *
 * Two kinds stay. A folder of the driver's stubs stays for the audit to refuse. And where outputs
 * load different libraries of one name, only the paths tell them apart.
 */
#pragma once

#include "box/places.h"
#include "outputs/dynamic_files.h"

/* Fills in the `removal` of each binary. */
void removals_plan(struct dynamic_files *outputs, const struct places *places);
