/* What a cell needs because it builds against PyTorch. */
#pragma once

#include "recipe/cell.h"

/* The name in a pip requirement, in PyPI's normal form. */
char *requirement_name(const char *requirement);
/* Whether one of the requirements is for the package of that name. */
bool requirements_name(const struct strvec *requirements, const char *name);

/* The key of profiles/python.ini's [torch] that lists the libraries to add, or NULL. */
const char *torch_use(const struct cell *cell);
/* Whether the wheel or the test asks for torch, and the build does not. */
bool torch_is_only_for_tests(const struct cell *cell);
/* NVIDIA's libraries for the cell: what the recipe names, what they need, and what torch needs. */
void cell_libraries(struct libraries *libraries, const struct cell *cell);
