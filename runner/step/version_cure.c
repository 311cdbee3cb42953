#include "step/version_cure.h"

#include "recipe/fix.h"
#include "recipe/sections.h"
#include "store/git.h"
#include "util/file.h"

#define VARIABLE "SETUPTOOLS_SCM_PRETEND_VERSION"

/* A folder that merely lies within a checkout, and has no tracked file, is not part of it. */
bool version_cure_has_repository(const struct cell *cell)
{
	if (!cell->source)
		return origin_takes_git_keys(cell->origins.items);
	struct error ignored = ERROR_INIT;
	auto_clear(process) struct process git = PROCESS_INIT;
	return git_ask(&git, &ignored, cell->source, "ls-files", NULL) == 0 && git.out.len > 0;
}

/* 1.2 for an archive NAME-1.2.tar.gz or v1.2.zip, or a folder NAME-1.2. */
static char *guess_version(const struct cell *cell)
{
	auto_free char *path = cell->source ? path_absolute(cell->source)
					    : origin_without_query(cell->origins.items[0].shown);
	const char *name = path_name(path);
	const char *start = strrchr(name, '-') ? strrchr(name, '-') + 1 : name;
	if (*start == 'v')
		start++;
	size_t length = strspn(start, DIGITS ".");
	if (length && start[length - 1] == '.')
		length--;
	auto_free char *version = xstrndup(start, length);
	return version_is_valid(version, 2, 4) ? take_ptr(&version) : xstrdup("0.0.0");
}

bool version_cure_offer(const char *context, const struct cell *cell, struct error *err)
{
	if (!strstr(context, "unable to detect version") || cell->git ||
	    version_cure_has_repository(cell))
		return false;
	auto_free char *version = guess_version(cell);
	auto_free char *section = sections_heading_of_variable(cell, VARIABLE);
	error_append(
		err,
		"The project asks git for its version, and its source is no checkout. Say which "
		"it is:\n  [%s]\n  " VARIABLE " = %s",
		section, version);
	fix_offer(err, "[env] " VARIABLE " = %s", version);
	return true;
}
