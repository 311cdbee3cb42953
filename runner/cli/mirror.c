#include "cli/project_options.h"
#include "run/mirroring.h"
#include "util/console.h"

static int gather(const char *recipe, const struct invocation *invocation, struct pins *pins,
		  struct error *err)
{
	struct project_options loading = given_project_options(invocation);
	loading.recipe = recipe;
	struct locking_options locking = given_locking_options(invocation);
	locking.save = true;
	auto_clear(project) struct project project = {0};
	if (project_load(&project, &loading, err) < 0 ||
	    project_lock(&project, invocation->store, &locking, err) < 0)
		return -1;
	return mirroring_gather(pins, &project, invocation->store, err);
}

static int run(const struct invocation *invocation, struct error *err)
{
	const char *dir = given_value(invocation, OPTION_TO, NULL);
	if (!dir)
		return fail_usage(err, "name the mirror's folder with --to DIR");
	auto_clear(pins) struct pins pins = PINS_INIT;
	if (!invocation->operands.count && gather(NULL, invocation, &pins, err) < 0)
		return -1;
	strvec_each (recipe, &invocation->operands)
		if (gather(recipe, invocation, &pins, err) < 0)
			return -1;
	size_t added;
	if (mirroring_write(dir, &pins, invocation->store, &added, err) < 0)
		return -1;

	console_line("%s has the %zu files (%s) of %s; %zu are new.\nTo build from it, set "
		     "CUDABOX_MIRROR to that folder, or to a URL that serves it.",
		     dir, pins.count, text_size(pins_size(&pins)).text,
		     invocation->operands.count <= 1 ? "that recipe" : "those recipes", added);
	auto_json json_t *json = json_pack("{s:I, s:o}", "added", (json_int_t)added, "archives",
					   pins_to_json(&pins));
	if (given(invocation, OPTION_JSON))
		json_print(json);
	return EXIT_DONE;
}

const struct command command_mirror = {
	.name = "mirror",
	.operands = "[RECIPE...] --to DIR",
	.summary = "Copy all that the locks name, for machines without a network",
	.details = "Adds to the folder what it lacks, sources and wheels included. With "
		   "CUDABOX_MIRROR\n"
		   "set to it, cudabox contacts nothing else.",
	.options = TAKES(TO) | TAKES(ONLY) | TAKES(SET) | TAKES(ALLOW) | TAKES(LOCKED) |
		   TAKES(OFFLINE) | TAKES(ISOLATION) | TAKES(JSON),
	.most = SIZE_MAX,
	.run = run,
};
