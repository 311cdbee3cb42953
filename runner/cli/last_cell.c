#include "cli/last_cell.h"

#include <fcntl.h>

#include "cell/outdir.h"
#include "cli/project_options.h"
#include "project/recipe_search.h"
#include "run/project.h"
#include "util/console.h"
#include "util/file.h"
#include "util/rank.h"
#include "util/replace.h"

enum { CELLS_SHOWN = 20, NAME_MAX_BYTES = 1000 };

/* NULL if there is no output folder to use. No source takes in a name with this start. */
static char *note_path(const struct invocation *invocation)
{
	struct error ignored = ERROR_INIT;
	const char *given_recipe = given_project_options(invocation).recipe;
	auto_free char *out = xstrdup(given_value(invocation, OPTION_OUT, NULL));
	if (!out)
		out = run_project_default_out(given_recipe, &ignored);
	if (!out)
		return NULL;
	auto_free char *recipe = path_absolute(given_recipe ? given_recipe : RECIPE_FILE);
	if (path_is_dir(recipe))
		replace_text(&recipe, path_join(recipe, RECIPE_FILE));
	/* By the recipe's path from the output folder, so that the two can be moved together. */
	auto_free char *real_out = path_absolute(out);
	auto_free char *key = path_relative(recipe, real_out);
	return xasprintf("%s/.cudabox-cell-%.8s", out, digest_of(key, strlen(key)).hex);
}

static char *read_note(const char *path)
{
	struct error ignored = ERROR_INIT;
	struct stat st;
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	auto_close int fd = path ? file_open_regular_at(AT_FDCWD, path, &st, &ignored) : -1;
	if (fd < 0 || file_read_fd(fd, NAME_MAX_BYTES, &text, &ignored) < 0 || !text.len)
		return NULL;
	return text_trimmed(text.data, text.len);
}

/* `gone` is the cell last used, if the recipe no longer has it; else NULL. */
static int refuse_several(const struct selection *cells, const char *gone, struct error *err)
{
	fail_usage(err, "there are %zu cells; choose one with --only:", cells->count);
	for (size_t i = 0; i < cells->count && i < CELLS_SHOWN; i++)
		fail_advise(err, "  %s", cells->items[i]->name);
	if (cells->count > CELLS_SHOWN) {
		auto_free char *operand = recipe_search_operand(cells->items[0]->recipe);
		fail_advise(err, "  and more, which 'cudabox plan%s' lists", operand);
	}
	if (gone)
		fail_advise(err, "The recipe no longer has %s, which was used last.", gone);
	return fail_advise(err, "Once you have given, say, '--only %s', that cell is the default.",
			   cells->items[0]->name);
}

int last_cell_load(struct project *project, const struct invocation *invocation, struct error *err)
{
	auto_free char *path = given(invocation, OPTION_ONLY) ? NULL : note_path(invocation);
	auto_free char *last = read_note(path);
	struct project_options loading = given_project_options(invocation);
	loading.preferred = last;
	if (project_load(project, &loading, err) < 0)
		return -1;
	if (project->selection.count > 1)
		return refuse_several(&project->selection, last, err);
	if (last && project->matrix.count > 1 && rank_is_first())
		console_line("cudabox: using %s, the cell last used", last);
	return 0;
}

void last_cell_remember(const struct project *project, const struct invocation *invocation)
{
	bool has_chosen = given(invocation, OPTION_ONLY) && project->selection.count == 1 &&
			  project->matrix.count > 1;
	auto_free char *path = has_chosen && rank_is_first() ? note_path(invocation) : NULL;
	auto_free char *last = read_note(path);
	const char *name = project->selection.items[0]->name;
	if (!path || same(last, name))
		return;
	struct error ignored = ERROR_INIT;
	auto_free char *out = path_dir(path);
	auto_free char *line = xasprintf("%s\n", name);
	if (path_make_own_dir(out, &ignored) == 0 && outdir_mark(out, &ignored) == 0)
		file_replace(path, line, strlen(line), &ignored);
}
