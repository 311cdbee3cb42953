#include "ask/cpu_build.h"

#include "ask/backend.h"
#include "ask/cmake.h"
#include "ask/commands.h"
#include "ask/meson.h"
#include "ask/products.h"
#include "ask/switches.h"
#include "recipe/fix.h"
#include "recipe/script.h"
#include "recipe/sections.h"
#include "record/folder.h"
#include "util/file.h"

/* It reads the same whenever it is found, so that `run --fix` sees when it has come back. */
#define CPU_BUILD "audit: this is a CPU build: it has no device code, and does not use CUDA"

static void read_trees(struct answers *answers, struct build_trees *trees)
{
	answers->is_complete = trees->cmake.count || trees->meson.count;
	strvec_each (dir, &trees->cmake)
		if (!cmake_read(answers, trees, dir))
			answers->is_complete = false;
	strvec_each (dir, &trees->meson)
		if (!meson_read(answers, trees, dir))
			answers->is_complete = false;
}

/* Returns whether the backend has come as far as compiling. */
static bool ask_wheel(struct answers *answers, const struct attempt *attempt, const char *work,
		      const char *out)
{
	cmake_place_query(work);
	bool came_to_compile = backend_ask(answers, attempt, work, out);
	auto_clear(build_trees) struct build_trees trees = BUILD_TREES_INIT;
	build_trees_find(&trees, work);
	read_trees(answers, &trees);
	cmake_remove_query(work, &trees);
	return came_to_compile;
}

static bool runs_command(const struct cell *cell, enum step step, const char *command)
{
	size_t end;
	return cell->scripts[step] && script_find_command(cell->scripts[step], command, &end);
}

/* The recipe's command that takes the option; NULL if it has none. */
static const char *command_for(const struct build_option *option, const struct cell *cell)
{
	static const char *const commands[] = {
		[OPTION_CMAKE] = "cmake",	  [OPTION_MESON] = "meson",
		[OPTION_CONFIGURE] = "configure", [OPTION_MAKE] = "make",
		[OPTION_MAKE_GOAL] = "make",	  [OPTION_ENVIRONMENT] = NULL,
	};
	const char *command = commands[option->kind];
	for (enum step step = STEP_CONFIGURE; command && step <= STEP_WHEEL; step++)
		if (runs_command(cell, step, command))
			return command;
	return NULL;
}

/* As it stands on a command line, such as -DUSE_CUDA=ON. */
static char *spelled(const struct cuda_switch *found)
{
	const struct build_option *option = found->option;
	bool is_definition = option->kind == OPTION_CMAKE || option->kind == OPTION_MESON;
	if (!*found->value)
		return xstrdup(option->name);
	return xasprintf("%s%s=%s", is_definition ? "-D" : "", option->name, found->value);
}

/* How to set one switch: as an edit (NULL if the recipe cannot), and in words. */
struct change {
	char *edit, *advice;
};

static void change_clear(struct change *change)
{
	cleanup_free(&change->edit);
	cleanup_free(&change->advice);
}

static struct change change_for(const struct cuda_switch *found, const struct answers *answers,
				const struct cell *cell)
{
	const struct build_option *option = found->option;
	const char *command = command_for(option, cell);
	auto_free char *word = spelled(found);
	struct change change = {0};
	if (option->kind == OPTION_ENVIRONMENT) {
		auto_free char *heading = sections_heading_of_variable(cell, option->name);
		change.edit = xasprintf("[env] %s = %s", option->name, found->value);
		change.advice =
			xasprintf("set '%s = %s' in [%s]", option->name, found->value, heading);
	} else if (option->kind == OPTION_CMAKE && answers->cmake_variable && !command) {
		const char *variable = answers->cmake_variable;
		auto_free char *heading = sections_heading_of_variable(cell, variable);
		change.edit = xasprintf("[env] %s += %s", variable, word);
		change.advice = xasprintf("add %s to %s in [%s]", word, variable, heading);
	} else if (command) {
		change.edit = xasprintf("(%s) += %s", command, word);
		change.advice = xasprintf("add %s to the %s command", word, command);
	} else {
		change.advice = xasprintf("have %s configured with %s",
					  option->kind == OPTION_CMAKE ? "CMake" : "Meson", word);
	}
	return change;
}

static void offer_switches(const struct switches *switches, const struct answers *answers,
			   const struct cell *cell, struct error *err)
{
	auto_clear(strvec) struct strvec others = STRVEC_INIT;
	auto_clear(strvec) struct strvec main_edits = STRVEC_INIT;
	array_each (found, switches) {
		auto_clear(change) struct change change = change_for(found, answers, cell);
		if (found == switches->items)
			fail_advise(err, "The project's CUDA switch %s off: %s.",
				    found->is_main ? "is" : "may be", change.advice);
		else
			strvec_push_owned(&others, spelled(found));
		if (change.edit)
			fix_offer(err, "%s", change.edit);
		if (change.edit && found->is_main)
			strvec_push(&main_edits, change.edit);
	}
	auto_free char *list = strvec_join(&others, ", ");
	if (others.count)
		fail_advise(err, "If that is not the one, it also has %s.", list);
	/* A project may want both USE_GPU and USE_CUDA. */
	auto_free char *together = strvec_join(&main_edits, "\n");
	if (main_edits.count > 1)
		fix_offer(err, "%s", together);
}

static void advise_blindly(const struct cell *cell, struct error *err)
{
	if (cell->wheel.dir)
		fail_advise(err, "Turn the project's CUDA option on in [env], as in 'CMAKE_ARGS = "
				 "-DUSE_CUDA=ON' or 'FORCE_CUDA = 1'.");
	else
		fail_advise(err, "Turn the project's CUDA option on in its command, as in 'cmake "
				 "-DUSE_CUDA=ON'.");
	auto_free char *of_gpu = sections_heading_to_set(cell, KEY_BUILD_GPU);
	if (!cell->build_gpu)
		fail_advise(err, "If it runs a kernel while it builds, set 'gpu = yes' in [%s].",
			    of_gpu);
}

static int advise_no_arch(const struct cell *cell, struct error *err)
{
	auto_free char *of_arch = sections_heading_to_set(cell, KEY_ARCH);
	return fail_advise(err, "If no GPU code is meant, set 'arch = none' in [%s].", of_arch);
}

static void ask_all(struct answers *answers, const struct attempt *attempt)
{
	auto_free char *out = path_join(attempt->folder, OUTPUTS_DIR);
	if (attempt->box->cell->wheel.dir) {
		ask_wheel(answers, attempt, attempt->work, out);
	} else {
		auto_clear(build_trees) struct build_trees trees = BUILD_TREES_INIT;
		build_trees_find(&trees, attempt->work);
		read_trees(answers, &trees);
	}
	/* A Makefile that another system has written has no switches of its own. */
	if (!answers->options.count)
		commands_ask_configure(answers, attempt, out);
	if (!answers->options.count)
		commands_ask_make(answers, attempt, out);
}

int cpu_build_refuse_empty(const struct attempt *attempt, struct error *err)
{
	auto_clear(answers) struct answers answers = {0};
	auto_clear(switches) struct switches switches = {0};
	ask_all(&answers, attempt);
	switches_find(&switches, &answers);

	fail_check(err, "audit: the build made no program or library, and left nothing in /out");
	offer_switches(&switches, &answers, attempt->box->cell, err);
	if (!switches.count)
		fail_advise(err, "The log may say why the project skipped its work.");
	return -1;
}

int cpu_build_refuse(const struct attempt *attempt, struct error *err)
{
	const struct cell *cell = attempt->box->cell;
	auto_clear(answers) struct answers answers = {0};
	auto_clear(switches) struct switches switches = {0};
	ask_all(&answers, attempt);
	switches_find(&switches, &answers);

	fail_check(err, CPU_BUILD);
	/* With a main switch off, device code in the tree is at most a probe or a test. */
	bool has_main_switch = switches.count && switches.items[0].is_main;
	if (!has_main_switch && products_offer_device_code(attempt, answers.uses_cuda, err))
		return -1;
	offer_switches(&switches, &answers, cell, err);
	if (!has_main_switch)
		advise_blindly(cell, err);
	return advise_no_arch(cell, err);
}

static int refuse_early(const struct answers *answers, const struct cell *cell, struct error *err)
{
	if (!answers->is_complete || answers->uses_cuda)
		return 0;
	auto_clear(switches) struct switches switches = {0};
	switches_find(&switches, answers);
	if (!switches.count || !switches.items[0].is_main)
		return 0;
	auto_clear(change) struct change best = change_for(&switches.items[0], answers, cell);
	if (!best.edit)
		return 0;
	fail_check(err, CPU_BUILD);
	fail_advise(err, "Its configuration shows that, so nothing was compiled.");
	offer_switches(&switches, answers, cell, err);
	return advise_no_arch(cell, err);
}

/* Whether the later steps may make device code by other means than the configured trees. */
static bool builds_more(const struct cell *cell)
{
	for (enum step step = STEP_BUILD; step <= STEP_INSTALL; step++) {
		const char *script = cell->scripts[step];
		if (script && (strcasestr(script, "nvcc") || strstr(script, ".cu")))
			return true;
		if (runs_command(cell, step, "cmake") || runs_command(cell, step, "meson"))
			return true;
	}
	return cell->wheel.dir != NULL;
}

int cpu_build_configure(struct step_runner *runner, const struct step_call *call, struct error *err)
{
	const struct cell *cell = call->box->cell;
	const char *work = call->visit.work;
	if (!cell->archs.count || builds_more(cell))
		return step_runner_run(runner, call, err);

	cmake_place_query(work);
	int outcome = step_runner_run(runner, call, err);
	auto_clear(build_trees) struct build_trees trees = BUILD_TREES_INIT;
	auto_clear(answers) struct answers answers = {0};
	build_trees_find(&trees, work);
	read_trees(&answers, &trees);
	cmake_remove_query(work, &trees);
	return outcome < 0 ? -1 : refuse_early(&answers, cell, err);
}

/* CMake may write into the source, and no trace of a question may reach the outputs. */
static bool ask_wheel_in_copy(struct answers *answers, const struct attempt *attempt,
			      const char *out)
{
	struct error ignored = ERROR_INIT;
	auto_free char *build = path_join(attempt->work, "build");
	auto_free char *copy = path_join(attempt->work, "asked");
	auto_clear(tree) struct tree tree = TREE_INIT;
	bool came_to_compile = tree_create(&tree, copy, &ignored) == 0 &&
			       tree_put_all(&tree, "build", build, &ignored) == 0 &&
			       ask_wheel(answers, attempt, copy, out);
	tree_remove(copy, &ignored);
	return came_to_compile;
}

int cpu_build_check_wheel(const struct attempt *attempt, const char *out, bool may_change_tree,
			  struct error *err)
{
	const struct cell *cell = attempt->box->cell;
	/* With steps or a command of the recipe's own, the backend's answer is not the whole. */
	for (enum step step = STEP_CONFIGURE; step <= STEP_WHEEL; step++)
		if (cell->scripts[step])
			return 0;
	if (!cell->archs.count)
		return 0;
	auto_clear(answers) struct answers answers = {0};
	bool came_to_compile = may_change_tree ? ask_wheel(&answers, attempt, attempt->work, out)
					       : ask_wheel_in_copy(&answers, attempt, out);
	return came_to_compile ? refuse_early(&answers, cell, err) : 0;
}
