#include "build/git.h"

#include <string.h>

#include "util/file.h"
#include "util/process.h"
#include "util/text.h"

static bool has_git(const char *dir)
{
	auto_free char *git = path_join(dir, ".git");
	auto_free char *head = path_join(git, "HEAD");
	return path_is_dir(git) ? path_exists(head) : path_exists(git);
}

bool git_is_checkout(const char *dir)
{
	auto_free char *parent = path_dir(dir);
	return has_git(dir) || (!same(parent, dir) && git_is_checkout(parent));
}

static int run_git(struct process *git, const char *dir, struct error *err)
{
	auto_free char *program = path_find_program("git");
	if (!program)
		return fail(err,
			    "%s is in a git checkout, and git is not on PATH to say which files "
			    "are its source; install git",
			    dir);
	/* Listing runs no hook; with the monitor off it runs nothing of the checkout's at all. */
	strvec_pushl(&git->argv, program, "-C", dir, "-c", "core.fsmonitor=", "-c",
		     "safe.directory=*", "ls-files", "-z", "-t", "--stage", "--others",
		     "--exclude-per-directory=.gitignore", NULL);
	strvec_pushl(&git->env, "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR",
		     "GIT_OPTIONAL_LOCKS=0", NULL);
	if (process_run(git, err) < 0)
		return -1;
	auto_free char *complaint = text_trimmed(git->errors.data, git->errors.len);
	return git->status ? fail(err, "git cannot list %s: %s", dir, complaint) : 0;
}

static int list_below(const char *top, const char *below, struct strvec *paths, struct error *err)
{
	auto_free char *dir = same(below, ".") ? xstrdup(top) : path_join(top, below);
	auto_clear(process) struct process git = PROCESS_INIT;
	if (run_git(&git, dir, err) < 0)
		return -1;
	/* Records are "? PATH" for untracked files, and "H MODE HASH STAGE\tPATH" for the others.
	 */
	for (const char *record = git.out.data; record < git.out.data + git.out.len;
	     record += strlen(record) + 1) {
		bool tracked = *record != '?';
		const char *name = tracked ? strchr(record, '\t') : record + 1;
		if (!name)
			return fail(err, "git lists %s in a form that cudabox does not know", dir);
		auto_free char *joined = path_join(below, name + 1);
		auto_free char *path = path_normalize(joined);
		if (!(tracked ? text_after(record + 2, "160000 ") != NULL
			      : text_ends_with(name, "/"))) {
			strvec_push_owned(paths, take_ptr(&path));
			continue;
		}
		auto_free char *inner = path_join(top, path);
		if (!has_git(inner))
			return fail_usage(err,
					  "the submodule %s is empty; run 'git submodule update "
					  "--init --recursive'",
					  inner);
		auto_free char *real = path_absolute(inner);
		if (same(real, inner) && !same(path, below) &&
		    list_below(top, path, paths, err) < 0)
			return -1;
	}
	return 0;
}

int git_list(const char *dir, struct strvec *paths, struct error *err)
{
	return list_below(dir, ".", paths, err);
}
