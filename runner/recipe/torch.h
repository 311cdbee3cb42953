/* What a cell needs because it builds against PyTorch. */
#pragma once

#include "recipe/cell.h"

/* The name in a pip requirement, in PyPI's normal form. */
char *requirement_name(const char *requirement);
bool requirements_name(const struct strvec *requirements, const char *name);

/* The key of profiles/python.ini's [torch] that lists the libraries to add, or NULL. */
const char *torch_use(const struct cell *cell);
/* The libraries of the cell's toolkit: those that it names, those that they need, and torch's. */
void cell_libraries(struct libraries *libraries, const struct cell *cell);
