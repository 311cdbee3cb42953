/*
 * cibuildwheel's commands. They run with a network, as root, in an image; a box has none of that.
 * So what they install becomes keys of the recipe, and only what can work offline stays a command.
 */
#pragma once

#include "init/cibw_cell.h"

/* What is left of an option's commands; "" for nothing. What pip installs goes to `wheels`. */
char *cibw_carry_commands(const struct cibw_cell *cell, const char *option, struct strvec *wheels);
/* The same for `test-command`, which loses only what installs or downloads. */
char *cibw_carry_test_command(const struct cibw_cell *cell, struct strvec *wheels);
/* Pushes the lines for a `pip` key that stand for the arguments of `pip install`. */
void cibw_carry_wheels(const struct cibw_cell *cell, const char *option,
		       const struct strvec *arguments, struct strvec *wheels);
/* Notes whatever `repair-wheel-command` does that cudabox's repair does not. */
void cibw_check_repair(const struct cibw_cell *cell);
