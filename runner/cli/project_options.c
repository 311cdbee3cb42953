#include "cli/project_options.h"

#include "project/recipe_search.h"
#include "util/console.h"
#include "util/file.h"
#include "util/rank.h"

int project_options_find_recipe(const struct command *command, struct invocation *invocation,
				struct error *err)
{
	bool takes_recipe = text_after(command->operands, "[RECIPE");
	struct stat st;
	if (!takes_recipe || invocation->operands.count || lstat(RECIPE_FILE, &st) == 0)
		return 0;
	auto_clear(recipe_search) struct recipe_search search = recipe_search_above(".");
	if (!search.path)
		return 0;
	if (search.objection && given(invocation, OPTION_FIX)) {
		console_line("cudabox: note: %s is not used, since %s", search.path,
			     search.objection);
		return 0;
	}
	if (search.objection)
		return fail_usage(err,
				  "there is no " RECIPE_FILE " here, and %s is not used, since %s\n"
				  "To use it, name it: 'cudabox %s %s'. Or let 'cudabox init' "
				  "write one here.",
				  search.path, search.objection, command->name, search.path);
	if (rank_is_first())
		console_line("cudabox: using %s", search.path);
	strvec_push(&invocation->operands, search.path);
	invocation->has_found_recipe = true;
	return 0;
}

struct project_options given_project_options(const struct invocation *invocation)
{
	return (struct project_options){
		.recipe = invocation->operands.count ? invocation->operands.items[0] : NULL,
		.only = &invocation->values[OPTION_ONLY],
		.set = &invocation->values[OPTION_SET],
	};
}

struct locking_options given_locking_options(const struct invocation *invocation)
{
	return (struct locking_options){
		.locked = given(invocation, OPTION_LOCKED) || given(invocation, OPTION_CHECK),
		.runs_nothing = given(invocation, OPTION_CHECK),
		.upgrade = given(invocation, OPTION_UPGRADE),
	};
}
