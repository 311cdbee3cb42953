/* cibuildwheel's `environment` and `test-environment`, whose values are words of a shell. */
#pragma once

#include "init/cibw_cell.h"

/* Sets the cell's [env], and its `arch` if a variable names archs. */
void cibw_carry_environment(const struct cibw_cell *cell);
/* Pushes each NAME=WORD of either option, as a shell would take it. */
void cibw_list_assignments(struct strvec *assignments, const struct cibw_cell *cell,
			   const char *option);
