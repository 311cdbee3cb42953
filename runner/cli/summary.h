/* The end of a run, on the console. */
#pragma once

#include "cli/exec_hints.h"
#include "init/fixing.h"
#include "record/result.h"

/* The lines "error" and "cure" of a cell that has failed. */
void summary_of_error(const struct result *result);

/* `shell_command` is the command that enters a failed build's tree, or NULL. */

/* For one cell: its outputs, or why it failed. A VERDICT_ERROR is left to the caller. */
void summary_of_cell(const struct results *results, bool log_shown, const char *shell_command,
		     const struct exec_hints *hints);
/* For several cells: a table, and the CUDA versions from which they fail. */
void summary_of_matrix(const struct results *results, const char *out, const char *shell_command,
		       const struct exec_hints *hints);
/* The cells that were left out, with the reasons. */
void summary_left_out(const struct matrix *matrix, void (*print)(const char *format, ...));

/* Says so, if `run --fix` could apply the cure of a failure. */
void summary_offer_to_fix(const struct project *project, const struct results *results);
/* For `run --fix`: the failures of a round that another follows, and at the end what was changed.
 */
void summary_of_round(const struct results *results);
void summary_of_fixes(const struct fixing *fixing);
