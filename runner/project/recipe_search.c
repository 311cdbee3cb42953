#include "project/recipe_search.h"

#include <stdlib.h>
#include <unistd.h>

#include "util/file.h"
#include "util/text.h"

enum { GIT_FILE_MAX = 8192 };

/* A submodule is a part of the project around it. A clone or a worktree is not. */
static bool is_top_of_checkout(const char *dir)
{
	struct error ignored = ERROR_INIT;
	auto_free char *git = path_join(dir, ".git");
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	struct stat st;
	if (stat(git, &st) < 0)
		return false;
	if (!S_ISREG(st.st_mode) || file_read(git, GIT_FILE_MAX, &text, &ignored) < 0)
		return true;
	return !strstr(text.data, "/modules/");
}

static bool is_trusted(const struct stat *st)
{
	return st->st_uid == geteuid() || st->st_uid == 0;
}

static bool is_home(const char *dir)
{
	const char *home = getenv("HOME");
	auto_free char *real = home && *home ? path_absolute(home) : NULL;
	return same(real, dir);
}

/* A recipe runs commands, and its folder is by default the source. */
static const char *objection_to(const char *recipe, const char *dir, const struct stat *folder)
{
	struct stat link, file;
	if (lstat(recipe, &link) < 0 || stat(recipe, &file) < 0 || !S_ISREG(file.st_mode))
		return "it is not a file";
	if (!is_trusted(&link) || !is_trusted(&file) || !is_trusted(folder))
		return "it, or its folder, belongs to another user";
	if ((folder->st_mode & S_IWOTH) && (folder->st_mode & S_ISVTX))
		return "all users share its folder";
	return is_home(dir) ? "its folder is your whole home" : NULL;
}

struct recipe_search recipe_search_above(const char *dir)
{
	struct recipe_search search = {0};
	auto_free char *here = getcwd(NULL, 0);
	auto_free char *above = path_absolute(dir);
	struct stat start, st;
	if (!here || stat(above, &start) < 0)
		return search;
	const char *crossed = NULL;
	while (!same(above, "/")) {
		if (is_top_of_checkout(above))
			crossed = "it lies outside this git checkout";
		else if (is_home(above))
			break;
		replace_text(&above, path_dir(above));
		if (stat(above, &st) < 0 || st.st_dev != start.st_dev)
			break;
		auto_free char *recipe = path_join(above, RECIPE_FILE);
		if (!path_exists(recipe))
			continue;
		search.path = path_relative(recipe, here);
		search.objection = crossed ? crossed : objection_to(recipe, above, &st);
		break;
	}
	return search;
}

void recipe_search_clear(struct recipe_search *search)
{
	cleanup_free(&search->path);
}

static bool is_found_from_here(const char *recipe)
{
	if (path_exists(RECIPE_FILE))
		return same(recipe, RECIPE_FILE);
	auto_clear(recipe_search) struct recipe_search search = recipe_search_above(".");
	return same(recipe, search.path) && !search.objection;
}

char *recipe_search_operand(const char *recipe)
{
	auto_free char *quoted = text_quoted(recipe);
	return is_found_from_here(recipe) ? xstrdup("") : xasprintf(" %s", quoted);
}
