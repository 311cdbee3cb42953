/* mpirun and srun start many copies of a command. Only the first of them speaks, or writes. */
#pragma once

#include <stdbool.h>

/* Also true outside a parallel job. */
bool rank_is_first(void);
