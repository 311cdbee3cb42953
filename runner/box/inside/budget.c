#include "budget.h"

int budget_run(const struct command *command, budget_attempt *attempt, void *context)
{
	return attempt(command, context);
}
