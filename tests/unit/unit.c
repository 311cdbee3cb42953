#include "unit.h"

#include <CUnit/Basic.h>
#include <stdio.h>

#include "config/platform.h"
#include "util/file.h"
#include "util/replace.h"

static CU_pSuite suite;

void unit_register(const char *name, void (*run)(void))
{
	if (!suite && CU_initialize_registry() == CUE_SUCCESS)
		suite = CU_add_suite("cudabox", NULL, NULL);
	if (!CU_add_test(suite, name, run))
		bug("cannot register %s", name);
}

void unit_expect(const char *got, const char *wanted, bool whole, const char *file, int line)
{
	bool fits = whole ? same(got, wanted) : got && strstr(got, wanted);
	auto_free char *message =
		xasprintf("got [%s], wanted [%s]", got ? got : "NULL", wanted ? wanted : "NULL");
	CU_assertImplementation(fits, line, message, file, "", CU_FALSE);
}

void unit_write(const char *path, const char *text)
{
	struct error err = ERROR_INIT;
	auto_free char *dir = path_dir(path);
	if (path_make_dirs(dir, &err) < 0 || file_replace(path, text, strlen(text), &err) < 0)
		bug("%s", err.message);
}

char *unit_without_host_platform(const char *text)
{
	auto_free char *ending = xasprintf("-%s", platform_host()->name);
	struct strbuf shorter = STRBUF_INIT;
	strbuf_adds(&shorter, text ? text : "");
	if (platform_host() != platform_default())
		strbuf_replace(&shorter, ending, "");
	return strbuf_take(&shorter);
}

int main(int argc, char **argv)
{
	bool passed = argc < 2;
	for (CU_pTest test = suite->pTest; test; test = test->pNext) {
		if (argc < 2)
			puts(test->pName);
		else if (same(argv[1], test->pName))
			passed = CU_basic_run_test(suite, test) == CUE_SUCCESS &&
				 CU_get_number_of_asserts() && !CU_get_number_of_failures();
	}
	CU_cleanup_registry();
	return !passed;
}
