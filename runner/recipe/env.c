#include "recipe/env.h"

#include <ctype.h>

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

int env_parse_unset(struct strvec *names, const char *value, struct error *err)
{
	ini_list(names, value, ", \t\n");
	strvec_each (name, names)
		if (!text_is_made_of(name, LETTERS DIGITS "_"))
			return fail_usage(err, "'%s' is not the name of a variable", name);
	return 0;
}
