/* The files by which a folder of the toolkit or of a package is known on another machine. */
#pragma once

#include "box/places.h"

/* The characters of a path that needs no quoting in CMake. */
#define LANDMARK_CHARACTERS LETTERS DIGITS "._+-/"

/*
 * Pushes paths from the folder: the libraries in it that `cmake_code` names, or the headers in it
 * that the outputs' own include. One folder of the box holds many packages, which another machine
 * may have in several. If nothing tells what the folder is used for, any one file stands for it,
 * except in the folder of all packages' libraries, which then has no landmark.
 */
void landmarks_list(const struct places *places, const struct place *folder, const char *cmake_code,
		    struct strvec *files);
/* Whether it is a folder of libraries, as opposed to one of headers or a prefix. */
bool landmarks_are_libraries(const struct place *folder, const struct strvec *files);
