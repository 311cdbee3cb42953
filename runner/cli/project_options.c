#include "cli/project_options.h"

#include "install/tie.h"
#include "project/recipe_search.h"
#include "util/console.h"
#include "util/file.h"
#include "util/rank.h"

static void use_found(struct invocation *invocation, const char *recipe)
{
	if (rank_is_first())
		console_line("cudabox: using %s", recipe);
	strvec_push(&invocation->operands, recipe);
	invocation->has_found_recipe = true;
}

int project_options_find_recipe(const struct command *command, struct invocation *invocation,
				struct error *err)
{
	bool takes_recipe = text_after(command->operands, "[RECIPE");
	if (!takes_recipe || invocation->operands.count)
		return 0;
	struct stat st;
	bool is_here = lstat(RECIPE_FILE, &st) == 0;
	auto_clear(recipe_search) struct recipe_search search = {0};
	if (!is_here)
		search = recipe_search_above(".");
	bool uses_lasting_tree = same(command->name, "build") || same(command->name, "shell");
	auto_free char *tied = uses_lasting_tree ? tie_find_recipe(!is_here && !search.path) : NULL;
	if (tied) {
		use_found(invocation, tied);
		return 0;
	}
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
	use_found(invocation, search.path);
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
