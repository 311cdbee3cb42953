/* The end of a run, on the console. */
#pragma once

#include "record/result.h"

/* `way_in` is the command that enters a failed build's tree, or NULL. */

/* One cell: its outputs, or why it failed. An error that is not the build's is left to the caller.
 */
void summary_of_cell(const struct results *results, bool log_shown, const char *way_in);
/* Several: a table, and where the range breaks. */
void summary_of_matrix(const struct results *results, const char *out, const char *way_in);
/* The cells that were left out, with the reasons. */
void summary_left_out(const struct matrix *matrix, void (*print)(const char *format, ...));
