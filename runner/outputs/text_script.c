/* Scripts: the #! line of any, and the commands of those that a shell runs. */
#include "outputs/shell_script.h"
#include "outputs/text_file.h"
#include "util/file.h"

/* Systems from this glibc on have coreutils 8.30, whose env can split its argument. */
#define GLIBC_WITH_ENV_S "2.28"
/* pip starts a script so where Python's path is too long for a #! line. */
#define TRAMPOLINE "#!/bin/sh\n'''exec' "

static bool is_one(const struct text_file *file)
{
	return text_after(file->text, "#!") != NULL;
}

/* The name under which other machines have one of the programs on the box's PATH; or NULL. */
static char *common_name(const struct text_file *file, const char *interpreter)
{
	static const char *const versioned[] = {"python2", "python3", "perl"};
	auto_clear(place) struct place place = text_file_identify(file, interpreter);
	if ((place.kind != PLACE_PACKAGES && place.kind != PLACE_TOOLCHAIN) ||
	    place.has_usual_spelling)
		return NULL;
	auto_free char *dir = path_dir(place.rest);
	const char *name = path_name(place.rest);
	if (!same(dir, "bin"))
		return NULL;
	if (same(name, "python")) {
		auto_free char *third = xasprintf("%s3", place.path);
		return xstrdup(places_have(file->places, third) ? "python3" : name);
	}
	for (size_t i = 0; i < COUNT(versioned); i++)
		if (text_after(name, versioned[i]) &&
		    text_is_made_of(text_after(name, versioned[i]), DIGITS ".t"))
			return xstrdup(versioned[i]);
	return xstrdup(name);
}

/* The kernel passes all that follows the interpreter as one argument, and so must the new line. */
static char *shebang_for(const struct cell *cell, const char *name, const char *argument)
{
	const char *space = *argument ? " " : "";
	if (same(name, "env"))
		return xasprintf("#!/usr/bin/env%s%s", space, argument);
	if (same(name, "sh") || (same(name, "bash") && *argument))
		return xasprintf("#!/bin/%s%s%s", name, space, argument);
	if (!*argument)
		return xasprintf("#!/usr/bin/env %s", name);
	if (version_compare(cell->glibc, GLIBC_WITH_ENV_S) < 0 || strpbrk(argument, "'\\"))
		return xasprintf("#!/usr/bin/%s %s", name, argument);
	if (text_is_made_of(argument, LETTERS DIGITS "-_=.,/:+"))
		return xasprintf("#!/usr/bin/env -S %s %s", name, argument);
	return xasprintf("#!/usr/bin/env -S %s '%s'", name, argument);
}

static bool is_shell(const char *interpreter, const char *argument)
{
	const char *name = same(path_name(interpreter), "env") ? argument : path_name(interpreter);
	return same(name, "sh") || same(name, "bash") || same(name, "dash");
}

static void rewrite_trampoline(const struct text_file *file, struct strbuf *text)
{
	const char *start = text_after(file->text, TRAMPOLINE);
	auto_free char *python = xstrndup(start, strcspn(start, " \n"));
	auto_free char *name = common_name(file, python);
	strbuf_addf(text, TRAMPOLINE "%s%s", name ? name : python, start + strlen(python));
}

static void rewrite(const struct text_file *file, struct strbuf *text)
{
	if (text_after(file->text, TRAMPOLINE)) {
		rewrite_trampoline(file, text);
		return;
	}
	const char *body = file->text + strcspn(file->text, "\n");
	const char *start = file->text + 2 + strspn(file->text + 2, " \t");
	auto_free char *interpreter = xstrndup(start, strcspn(start, " \t\n"));
	const char *end = start + strlen(interpreter);
	auto_free char *argument = text_trimmed(end, body - end);

	auto_free char *name = common_name(file, interpreter);
	/* In `#!/usr/bin/env /opt/cudabox/packages/bin/python` the argument is the interpreter. */
	auto_free char *started = same(path_name(interpreter), "env") && !strpbrk(argument, " \t")
					  ? common_name(file, argument)
					  : NULL;
	const struct cell *cell = file->places->box->cell;
	auto_free char *shebang = xstrndup(file->text, body - file->text);
	if (started)
		replace_text(&shebang, shebang_for(cell, started, ""));
	else if (name)
		replace_text(&shebang, shebang_for(cell, name, argument));
	strbuf_adds(text, shebang);

	/* A script that is not executable is sourced, and then only bash knows its path. */
	if (file->is_executable && !file->is_copied && is_shell(interpreter, argument))
		shell_script_rewrite(file, body, text);
	else
		strbuf_adds(text, body);
}

const struct text_kind text_kind_script = {.is_one = is_one, .rewrite = rewrite};
