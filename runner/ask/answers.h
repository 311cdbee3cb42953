/* What a project's build system has said about itself, in one form for all systems. */
#pragma once

#include "util/strvec.h"

/* Where an option comes from, which is also how it is set. */
enum option_kind {
	OPTION_CMAKE,
	OPTION_MESON,
	OPTION_CONFIGURE,
	OPTION_MAKE,
	OPTION_MAKE_GOAL, /* As in `make cuda`. */
	OPTION_ENVIRONMENT,
};

struct build_option {
	enum option_kind kind;
	char *name;
	char *value; /* As it is now; "" if it is not set. */
	char *help;
	struct strvec choices; /* Empty if the system names none. */
	bool is_boolean;       /* The system says that it can only be on or off. */
	bool takes_path;
};

struct answers {
	struct {
		struct build_option *items;
		size_t count;
	} options;
	char *project; /* Its name for itself, or NULL. */
	/* What the configured trees of CMake and Meson show. Both are false if there are none. */
	bool uses_cuda;	  /* A target compiles, includes or links something of CUDA. */
	bool is_complete; /* No part of the build is still to be configured. */
	/* The variable that a wheel's backend hands to CMake as arguments, or NULL. */
	char *cmake_variable;
};

/*
 * The result is valid until the next call. It is NULL for a name that is no plain word, since names
 * come from the project and end up in the recipe.
 */
struct build_option *answers_add(struct answers *answers, enum option_kind kind, const char *name,
				 const char *value, const char *help);
/* NULL if there is none. */
struct build_option *answers_find(const struct answers *answers, enum option_kind kind,
				  const char *name);
/* Whether the text means only itself, to a shell and in a recipe. */
bool answers_is_plain(const char *text);
void answers_clear(struct answers *answers);
