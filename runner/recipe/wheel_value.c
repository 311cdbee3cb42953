#include "recipe/wheel_value.h"

#include <ctype.h>

#include "config/scalar.h"
#include "recipe/value.h"
#include "util/credential.h"
#include "util/text.h"

/* No shell reads these values, so a ${NAME} that is still there would end up in the wheel. */
static int check_substituted(const char *value, struct error *err)
{
	const char *start = strstr(value, "${");
	if (!start)
		return 0;
	return fail_usage(err, "the cell has no %.*s}; add it to [matrix], or write its value",
			  (int)strcspn(start, "}\n"), start);
}

char *wheel_value_name(const char *value, struct error *err)
{
	auto_free char *name = scalar_text(value);
	if (check_substituted(name, err) < 0)
		return NULL;
	if (text_is_made_of(name, LETTERS DIGITS "._-") && isalnum((unsigned char)*name) &&
	    isalnum((unsigned char)name[strlen(name) - 1]))
		return take_ptr(&name);
	fail_usage(err, "'%s' is not a wheel's name: use letters and digits, with - . or _ between",
		   name);
	return NULL;
}

/* A ';' starts a marker or a comment. Every marker has quotes, and most have an operator. */
static char *without_comment(const char *line)
{
	const char *last = strrchr(line, ';');
	bool is_comment =
		last && last > line && isblank((unsigned char)last[-1]) && !strpbrk(last, "\"'<>=");
	return xstrndup(line, is_comment ? (size_t)(last - line) : strlen(line));
}

int wheel_value_requires(struct strvec *lines, const char *value, struct error *err)
{
	auto_clear(strvec) struct strvec written = STRVEC_INIT;
	strvec_split(&written, value, "\n");
	strvec_each (line, &written) {
		auto_free char *requirements = without_comment(line);
		if (value_requirements(lines, requirements, err) < 0)
			return -1;
	}
	strvec_each (line, lines) {
		/* A wheel's metadata can name no file, though `pip` may. */
		const char *after_name = line + strspn(line, LETTERS DIGITS "._-");
		if (!isalnum((unsigned char)*line) || *after_name == '/' ||
		    text_ends_with(line, ".whl"))
			return fail_usage(err, "'%s' is not a requirement such as 'numpy>=2'",
					  line);
		if (check_substituted(line, err) < 0)
			return -1;
	}
	return 0;
}

int wheel_value_config_settings(struct strvec *pairs, const char *value, struct error *err)
{
	auto_free char *public = credentials_removed_from_script(value);
	if (!same(public, value))
		return fail_usage(err, "'config_settings' goes into the manifest, and so may hold "
				       "no password or token; put that in [env]");
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	strvec_split(&lines, value, "\n");
	strvec_each (line, &lines) {
		const char *equals = strchr(line, '=');
		auto_free char *key = text_trimmed(line, equals ? equals - line : 0);
		if (!equals || !*key || strpbrk(key, " \t\"'"))
			return fail_usage(err,
					  "'%s' is not KEY=VALUE; write one on each line, without "
					  "quotes, as in 'cmake.define.ANSWER=42'",
					  line);
		strvec_pushf(pairs, "%s=%s", key, equals + 1 + strspn(equals + 1, " \t"));
	}
	return 0;
}
