#include "dev/rerun.h"

#include "util/embedded.h"
#include "util/file.h"
#include "util/tree.h"

/* From the tree, and from the box's root. */
#define SCRIPT "build/.cudabox/rerun/rerun.sh"
#define LAST_COMMAND "build/.cudabox/rerun/last-command"

enum { COMMAND_MAX = 1 << 20 };

static void extend(struct strvec *variables, const struct strvec *own)
{
	/* It comes first, so that a recipe's own BASH_ENV wins. */
	*variables = (struct strvec)STRVEC_INIT;
	strvec_push(variables, "BASH_ENV=/" SCRIPT);
	strvec_extend(variables, own);
}

void rerun_box_init(struct rerun_box *rerun, const struct box *box)
{
	rerun->cell = *box->cell;
	extend(&rerun->cell.variables, &box->cell->variables);
	extend(&rerun->cell.private.variables, &box->cell->private.variables);
	rerun->box = *box;
	rerun->box.cell = &rerun->cell;
}

void rerun_box_clear(struct rerun_box *rerun)
{
	strvec_clear(&rerun->cell.variables);
	strvec_clear(&rerun->cell.private.variables);
}

int rerun_prepare(const char *tree, struct error *err)
{
	auto_clear(tree) struct tree work = TREE_INIT;
	if (tree_open(&work, tree, err) < 0)
		return -1;
	if (tree_has(&work, SCRIPT))
		return 0;
	return tree_put_text(&work, SCRIPT, embedded_text("runner/step/rerun.sh"), err);
}

char *rerun_last_command(const char *tree)
{
	struct error ignored = ERROR_INIT;
	auto_clear(tree) struct tree work = TREE_INIT;
	auto_clear(strbuf) struct strbuf command = STRBUF_INIT;
	if (tree_open(&work, tree, &ignored) == 0)
		tree_read_file(&work, LAST_COMMAND, COMMAND_MAX, &command);
	return strbuf_take(&command);
}

static bool has_any(const struct strbuf *printed, const char *const *signs)
{
	for (; *signs; signs++)
		if (memmem(printed->data, printed->len, *signs, strlen(*signs)))
			return true;
	return false;
}

enum rerun_blame rerun_blame(const struct strbuf *printed)
{
	static const char *const of_tree[] = {
		/* mkdir, ln, mv, gzip, Python, git and patch meet their own work. */
		"File exists", "Directory not empty", "already exists; ",
		"already exists and is not an empty", "previously applied", "which already exists",
		"patch does not apply",
		/* The build tree has been removed, as in a shell, or is another tool's. */
		"could not load cache", "not a CMake build directory", "loading 'build.ninja'",
		"no makefile found", "generator used previously", "directory already configured",
		/* A tool was killed while it wrote. */
		"file truncated", "file too short", NULL};
	static const char *const of_project[] = {"error", "Error", "ERROR", "FAILED", "***", NULL};
	/* CMake's words for a build tree that is not there. */
	const char *cmake = text_after(printed->data, "Error: ");
	if (has_any(printed, of_tree) || (cmake && strstr(cmake, " is not a directory")))
		return BLAME_TREE;
	return has_any(printed, of_project) ? BLAME_PROJECT : BLAME_UNKNOWN;
}
