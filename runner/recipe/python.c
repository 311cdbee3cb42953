#include "recipe/python.h"

#include <stdio.h>

#define FIRST_FREE_THREADED "3.13"

bool python_is_free_threaded(const char *python)
{
	return text_ends_with(python, "t");
}

static char *without_letter(const char *python)
{
	return xstrndup(python, strlen(python) - (python_is_free_threaded(python) ? 1 : 0));
}

static bool comes_in_two_builds(const char *number)
{
	return version_compare(version_cut(number, 2).text, FIRST_FREE_THREADED) >= 0;
}

int python_check_version(const char *python, struct error *err)
{
	auto_free char *number = without_letter(python);
	if (!version_is_valid(number, 2, 3))
		return fail_usage(err, "'%s' is not a Python version, such as 3.12 or 3.14t",
				  python);
	if (python_is_free_threaded(python) && !comes_in_two_builds(number))
		return fail_usage(err, "there is no Python %s; the first free-threaded one is %st",
				  python, FIRST_FREE_THREADED);
	return 0;
}

struct short_text python_series(const char *python)
{
	auto_free char *number = without_letter(python);
	struct short_text series;
	snprintf(series.text, sizeof(series.text), "%.30s%s", version_cut(number, 2).text,
		 python_is_free_threaded(python) ? "t" : "");
	return series;
}

char *python_conda_spec(const char *python)
{
	auto_free char *number = without_letter(python);
	if (!comes_in_two_builds(number))
		return xasprintf("python %s.*", number);
	/* The two builds have one name and version, and another package may lead to either. */
	auto_clear(strbuf) struct strbuf abi = STRBUF_INIT;
	strbuf_addf(&abi, "cp%s", python_series(python).text);
	strbuf_replace(&abi, ".", "");
	return xasprintf("python %s.* *_%s", number, abi.data);
}
