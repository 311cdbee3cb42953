/* The options that all commands which take a recipe share, as project/ wants them. */
#pragma once

#include "cli/command.h"
#include "project/locking.h"

/*
 * Before a command runs. If it takes a recipe, and there is none among its operands or in the
 * current folder, makes the one in a folder above its operand, and says so.
 */
int project_options_find_recipe(const struct command *command, struct invocation *invocation,
				struct error *err);
/* The first operand, --only and --set. The result borrows from the invocation. */
struct project_options given_project_options(const struct invocation *invocation);
/* --locked, --check and --upgrade. Whether to save the lock is left to the command. */
struct locking_options given_locking_options(const struct invocation *invocation);
