/* The folders of a cell's outputs that go on PATH and LD_LIBRARY_PATH. "." is their top. */
#pragma once

#include "util/json.h"

/* bin/ and the top if they hold executables, and then each other folder of programs. */
void output_dirs_of_programs(const json_t *manifest, struct strvec *dirs);
/* lib/, lib64/ and the top, if they hold libraries and none that host programs load. */
void output_dirs_of_libraries(const json_t *manifest, struct strvec *dirs);
/* The name of the first program in those folders, for an example; or NULL. */
char *output_dirs_first_program(const json_t *manifest);
