#include "cli/command.h"
#include "init/create.h"
#include "init/fetched.h"
#include "project/recipe_search.h"
#include "util/console.h"
#include "util/file.h"
#include "util/json.h"
#include "util/text.h"

static void note_recipe_above(const char *created)
{
	auto_free char *dir = path_dir(created);
	auto_clear(recipe_search) struct recipe_search above = recipe_search_above(dir);
	if (above.path && !above.objection)
		console_line(
			"There is %s too. In the new recipe's folder and below it, commands now "
			"use the new one.",
			above.path);
}

static int run(const struct invocation *invocation, struct error *err)
{
	const char *project = invocation->operands.count ? invocation->operands.items[0] : ".";
	auto_clear(created) struct created created = {0};
	bool is_address = fetched_is_meant(project);
	if (is_address && create_recipe_for_address(&created, project, invocation->store, err) < 0)
		return -1;
	if (!is_address && create_recipe(&created, project, invocation->store, err) < 0)
		return -1;
	note_recipe_above(created.path);
	auto_free char *quoted = text_quoted(created.path);
	bool is_here = is_address || same(project, ".");
	auto_free char *operand = is_here ? xstrdup("") : xasprintf(" %s", quoted);
	console_line("Next:  cudabox run --fix%s", operand);
	auto_json json_t *json =
		json_pack("{s:o, s:s}", "recipe", json_text(created.path), "system", created.title);
	if (given(invocation, OPTION_JSON))
		json_print(json);
	return EXIT_DONE;
}

const struct command command_init = {
	.name = "init",
	.operands = "[DIR | ARCHIVE | URL]",
	.summary = "Write a recipe for a project",
	.details =
		"Looks at its build files and includes, and at this host's GPU and glibc. It runs\n"
		"nothing of the project, and never overwrites a recipe. For an archive, or the URL "
		"of\n"
		"one or of a git repository, it writes recipe.ini in the current folder.",
	.options = TAKES(JSON),
	.most = 1,
	.run = run,
};
