/*
 * Names that differ between compiles that are otherwise alike. Those of the cell's Python, such as
 * "python3.12" and "cp312", are in the paths of a wheel's build. Those of a probe, such as
 * "cmTC_3f9a1", CMake makes up at random. The *neutral* form of a text has a placeholder for each.
 */
#pragma once

#include "shim.h"

/* Call it first, with the shim's arguments. */
void spelling_start(char *const *argv);

const char *spelling_neutral(const char *text);
/* From a neutral text to this compile's own. */
const char *spelling_own(const char *neutral);
bool spelling_has_python(const char *bytes, size_t length);
/* Whether the current folder has a name of the cell's Python. */
bool spelling_works_for_python(void);

/* This probe's random names, which have the same lengths in every probe. Empty for no probe. */
struct words spelling_of_probe(void);
/* Overwrites each `name` in the bytes with `other`, which has the same length. */
void spelling_overwrite(char *bytes, size_t length, const char *name, const char *other);
