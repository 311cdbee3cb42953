#include "recipe/env.h"

#include <ctype.h>
#include <fnmatch.h>

#include "config/inifile.h"
#include "util/text.h"

/* The name, if the text starts with $NAME or ${NAME}; else NULL. `end` gets what follows. */
static char *leading_reference(const char *text, const char **end)
{
	bool is_braced = text_after(text, "${");
	const char *start = text_after(text, is_braced ? "${" : "$");
	if (!start || isdigit((unsigned char)*start))
		return NULL;
	size_t length = strspn(start, LETTERS DIGITS "_");
	if (!length || (is_braced && start[length] != '}'))
		return NULL;
	*end = is_braced ? start + length + 1 : start + length;
	return xstrndup(start, length);
}

char *env_expand(const char *value, const struct strvec *env, struct strvec *unknown)
{
	struct strbuf text = STRBUF_INIT;
	while (*value && text.len <= ENV_VALUE_MAX) {
		const char *end = NULL;
		auto_free char *name = leading_reference(value, &end);
		if (!name || same(name, "ORIGIN")) {
			strbuf_addc(&text, *value);
			value += text_after(value, "$$") ? 2 : 1;
			continue;
		}
		const char *found = strvec_get(env, name);
		if (!found && unknown)
			strvec_push_new(unknown, name);
		strbuf_adds(&text, found ? found : "");
		value = end;
	}
	return strbuf_take(&text);
}

int env_apply(struct strvec *env, const struct strvec *variables, struct strvec *unknown,
	      struct error *err)
{
	size_t total = 0;
	strvec_each (variable, variables) {
		auto_free char *name = xstrndup(variable, strcspn(variable, "="));
		/* NAME = $NAME more is a common way to add to what may not be there. */
		if (!strvec_get(env, name))
			strvec_set(env, name, "");
		auto_free char *value = env_expand(variable + strlen(name) + 1, env, unknown);
		total += strlen(value);
		if (strlen(value) > ENV_VALUE_MAX)
			return fail_usage(err,
					  "%s in [env] expands to more than the limit of %s; put "
					  "it in a file",
					  name, text_size(ENV_VALUE_MAX).text);
		if (total > ENV_TOTAL_MAX)
			return fail_usage(
				err, "with %s, [env] expands to more than the limit of %s in all",
				name, text_size(ENV_TOTAL_MAX).text);
		strvec_set(env, name, value);
	}
	return 0;
}

void env_unset(struct strvec *env, const struct strvec *names)
{
	for (size_t i = env->count; i-- > 0;) {
		auto_free char *name = xstrndup(env->items[i], strcspn(env->items[i], "="));
		if (strvec_has(names, name))
			strvec_remove(env, i);
	}
}

/* NULL if the box works without that variable. */
static const char *why_needed(const char *name)
{
	static const struct {
		const char *glob, *why;
	} needed[] = {
		{"PATH", "the steps find the box's programs by it"},
		{"LD_LIBRARY_PATH", "the box may show the driver by it, and never has the host's"},
		{"HOME", "it keeps programs out of the host's home"},
		{"TMPDIR", "it keeps programs out of the host's /tmp"},
		{"WHEEL_DIR", "the wheel is built into that folder"},
		{"CUDABOX_*", "cudabox's own programs in the box read it"},
	};
	for (size_t i = 0; i < COUNT(needed); i++)
		if (fnmatch(needed[i].glob, name, 0) == 0)
			return needed[i].why;
	return NULL;
}

int env_parse_unset(struct strvec *names, const char *value, struct error *err)
{
	auto_clear(strvec) struct strvec listed = STRVEC_INIT;
	ini_list(&listed, value, ", \t\n");
	strvec_each (name, &listed) {
		if (!text_is_made_of(name, LETTERS DIGITS "_") || isdigit((unsigned char)*name))
			return fail_usage(
				err,
				"'%s' is not the name of a variable; list plain names, as "
				"in 'unset = CC, CXX'",
				name);
		if (why_needed(name))
			return fail_usage(err,
					  "%s cannot be unset: %s.\nTo do without it for one "
					  "command, write 'env -u %s COMMAND' in the step.",
					  name, why_needed(name), name);
		strvec_push_new(names, name);
	}
	strvec_sort(names);
	return 0;
}
