/*
 * Names that differ between compiles that are otherwise alike. Those of the cell's Python, such as
 * "python3.12" and "cp312", are in the paths of a wheel's build. That of a probe's target, such as
 * "cmTC_3f9a1", CMake makes up at random. The *neutral* form of a text has a placeholder for each.
 */
#pragma once

#include "shim.h"

/* Call it first, with the shim's arguments. */
void spelling_start(char *const *argv);

const char *spelling_neutral(const char *text);
/* For a text that may be more than a path, so that the Python's names must stay. */
const char *spelling_without_probe(const char *text);
/* From a neutral text to this compile's own. */
const char *spelling_own(const char *neutral);
bool spelling_has_python(const char *bytes, size_t length);
/* Whether the current folder has a name of the cell's Python. */
bool spelling_works_for_python(void);

/* "cmTC_3f9a1", or NULL. */
const char *spelling_of_probe(void);
