/* The versions of Python and torch that a project's files allow. */
#pragma once

#include "util/tree.h"

/* A range is a list of clauses, such as ">=2.1" and "<3", that must all hold. */
struct python_needs {
	struct strvec python_range;
	struct strvec torch_range; /* From pyproject.toml and setup.py. */
	struct strvec torch_wish;  /* From requirements.txt, which a build does not enforce. */
	bool requires_torch;	   /* To be built or installed. */
};

void python_needs_read(struct python_needs *needs, struct tree *tree, const char *dir);
/* Whether the requirement is for torch. If it is, it narrows `torch_range`. */
bool python_needs_add_torch(struct python_needs *needs, const char *requirement);
void python_needs_clear(struct python_needs *needs);

/* A version of two numbers, such as Python's 3.12, stands for all of its releases. */
bool python_range_allows(const struct strvec *range, const char *version);
