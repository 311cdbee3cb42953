/* Where a cell's outputs run, all together and with all that they load, in words. */
#pragma once

#include "record/result.h"

/* Each line reads on from "runs on". There are none for a cell that failed, or has no binaries. */
void runs_on_lines(const struct result *result, struct strvec *lines);
/* The same as one line. */
char *runs_on_text(const struct result *result);
