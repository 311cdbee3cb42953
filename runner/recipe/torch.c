#include "recipe/torch.h"

#include <string.h>

#include "util/strbuf.h"

char *requirement_name(const char *requirement)
{
	auto_free char *written = xstrndup(requirement, strspn(requirement, LETTERS DIGITS "._-"));
	char *name = text_lowered(written);
	for (char *c = name; *c; c++)
		if (*c == '.' || *c == '_')
			*c = '-';
	return name;
}

bool requirements_name(const struct strvec *requirements, const char *name)
{
	strvec_each (requirement, requirements) {
		auto_free char *own = requirement_name(requirement);
		if (same(own, name))
			return true;
	}
	return false;
}

static bool names_any(const struct strvec *requirements, const char *key)
{
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	profile_list(&names, profile("python", "torch"), key);
	strvec_each (name, &names)
		if (requirements_name(requirements, name))
			return true;
	return false;
}

const char *torch_use(const struct cell *cell)
{
	if (names_any(&cell->packages, "packages"))
		return "cmake";
	if (!requirements_name(&cell->pip, "torch") &&
	    !requirements_name(&cell->wheel.requires, "torch"))
		return NULL;
	bool uses_cmake = names_any(&cell->tools, "cmake_users") ||
			  names_any(&cell->pip, "cmake_users") ||
			  names_any(&cell->wheel.requires, "cmake_users");
	return uses_cmake ? "cmake" : "headers";
}

bool torch_is_only_for_tests(const struct cell *cell)
{
	return !torch_use(cell) && (requirements_name(&cell->wheel.dependencies, "torch") ||
				    requirements_name(&cell->wheel.requires_dist, "torch") ||
				    requirements_name(&cell->test_pip, "torch"));
}

void cell_libraries(struct libraries *libraries, const struct cell *cell)
{
	toolkit_libraries(libraries, &cell->toolkit, &cell->libraries);
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	const char *use = torch_use(cell);
	if (use)
		profile_list(&names, profile("python", "torch"), use);
	strvec_each (name, &names)
		toolkit_add_library(libraries, &cell->toolkit, name, true);
}
