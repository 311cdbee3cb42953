/*
 * The settings of cibuildwheel in a project, and what each option comes to for one build. A build
 * has an identifier such as cp312-manylinux_x86_64.
 */
#pragma once

#include "util/json.h"
#include "util/tree.h"

/* A zeroed one is empty. */
struct cibw_config {
	char *file;
	json_t *table;	   /* [tool.cibuildwheel]; NULL if the project has none. */
	json_t *pyproject; /* All of pyproject.toml; may be NULL. */
	/* For the user, each as "OPTION: WHAT: WHY". */
	struct strvec lost, needless;
};

/* Looks in `dir`, and then at the top. Fails for bad TOML, or a value of the wrong type. */
int cibw_config_read(struct cibw_config *config, struct tree *tree, const char *dir,
		     struct error *err);
void cibw_config_clear(struct cibw_config *config);

/* Each notes something once. `what` is the project's text, and may be NULL. */
void cibw_lose(struct cibw_config *config, const char *option, const char *what, const char *why);
void cibw_spare(struct cibw_config *config, const char *option, const char *what, const char *why);
/* Notes the options that nothing reads, and the overrides that select none of these builds. */
void cibw_note_unread(struct cibw_config *config, const struct strvec *identifiers);

/*
 * A new array of the option's values that hold: one, or several through `inherit`. Without an
 * identifier no override applies.
 */
json_t *cibw_values(const struct cibw_config *config, const char *option, const char *identifier);
/* Pushes the texts of those values, and the items of their lists. */
void cibw_texts(struct strvec *texts, const struct cibw_config *config, const char *option,
		const char *identifier);
/* Pushes a text, a truth value as Python spells it, or each item of a list. */
void cibw_add_texts(struct strvec *texts, const json_t *value);
/* Pushes the globs of an option such as `build`, with their braces expanded. */
void cibw_globs(struct strvec *globs, const struct cibw_config *config, const char *option);
