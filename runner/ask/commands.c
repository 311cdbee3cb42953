#include "ask/commands.h"

#include "ask/question.h"
#include "recipe/script.h"
#include "util/text.h"

#define NAME_CHARACTERS LETTERS DIGITS "_"

/*
 * make prints the variables that are set, and warns of those that it expands and that are not. It
 * is silent on the names after `ifdef`, so those are taken from the files that it has read. Each
 * line that comes out is NAME=VALUE, or GOAL: for a goal.
 */
static const char make_question[] =
	" --print-data-base --question --warn-undefined-variables >/tmp/.cudabox-make 2>&1\n"
	"sed -nE 's/^([A-Za-z0-9_]+) :*= ?/\\1=/p' /tmp/.cudabox-make\n"
	"sed -nE \"s/.*undefined variable .([A-Za-z0-9_]+)'.*/\\1=/p\" /tmp/.cudabox-make\n"
	"sed -nE '/^# Not a target/{n;d}; s/^([A-Za-z0-9_-]+):( .*)?$/\\1:/p' /tmp/.cudabox-make\n"
	"cd \"$(sed -n 's/^CURDIR := //p' /tmp/.cudabox-make | tail -n 1)\"\n"
	"sed -nE 's/^\\s*(else\\s+)?ifn?def\\s+([A-Za-z0-9_]+).*/\\2=/p' /dev/null "
	"$(sed -n 's/^MAKEFILE_LIST := //p' /tmp/.cudabox-make)";

/* Pushes the lines that the command prints with `more` after its arguments. */
static void ask_command(const struct attempt *attempt, const char *out, const char *command,
			const char *more, struct strvec *lines)
{
	for (enum step step = STEP_CONFIGURE; step <= STEP_INSTALL; step++) {
		const char *script = attempt->box->cell->scripts[step];
		size_t end;
		if (!script || !script_find_command(script, command, &end))
			continue;
		/*
		 * What comes before, such as mkdir, may fail the second time. What comes after
		 * stays only for the syntax, since the command may be within an `if`.
		 */
		auto_free char *asking = xasprintf("set +e\n%.*s%s\nexit\n:%s", (int)end, script,
						   more, script + end);
		const struct question question = {
			.script = asking, .work = attempt->work, .out = out};
		auto_clear(strbuf) struct strbuf printed = STRBUF_INIT;
		question_ask(attempt, &question, &printed);
		strvec_split(lines, printed.data, "\n");
		return;
	}
}

/* `line` is like "--with-cuda[=DIR]  use CUDA". */
static struct build_option *read_help_line(struct answers *answers, const char *line)
{
	if (!text_after(line, "--with-") && !text_after(line, "--enable-"))
		return NULL;
	size_t length = strspn(line, NAME_CHARACTERS "-");
	auto_free char *name = xstrndup(line, length);
	auto_free char *argument = text_lowered(line + length);
	argument[strcspn(argument, " \t")] = '\0';
	struct build_option *option =
		answers_add(answers, OPTION_CONFIGURE, name, "", line + length);
	if (option)
		option->takes_path = strstr(argument, "dir") || strstr(argument, "path") ||
				     strstr(argument, "prefix");
	return option;
}

/* The help does not say what is set, but the recipe does. */
static bool is_given(const struct cell *cell, const char *name)
{
	for (enum step step = STEP_CONFIGURE; step <= STEP_INSTALL; step++) {
		auto_clear(strvec) struct strvec words = STRVEC_INIT;
		strvec_split(&words, cell->scripts[step], " \t\n=");
		if (strvec_has(&words, name))
			return true;
	}
	return false;
}

void commands_ask_configure(struct answers *answers, const struct attempt *attempt, const char *out)
{
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	ask_command(attempt, out, "configure", " --help", &lines);
	struct build_option *option = NULL;
	strvec_each (line, &lines) {
		bool goes_on = *line != '-' && !text_ends_with(line, ":");
		if (option && goes_on) {
			replace_text(&option->help, xasprintf("%s %s", option->help, line));
			continue;
		}
		option = read_help_line(answers, line);
		if (option && is_given(attempt->box->cell, option->name))
			replace_text(&option->value, xstrdup("yes"));
	}
}

static void add_goal(struct answers *answers, const struct cell *cell, const char *line)
{
	auto_free char *name = xstrndup(line, strlen(line) - 1);
	if (!answers_find(answers, OPTION_MAKE_GOAL, name))
		answers_add(answers, OPTION_MAKE_GOAL, name, is_given(cell, name) ? "yes" : "", "");
}

void commands_ask_make(struct answers *answers, const struct attempt *attempt, const char *out)
{
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	ask_command(attempt, out, "make", make_question, &lines);
	strvec_each (line, &lines) {
		if (!strchr(line, '=') && text_ends_with(line, ":"))
			add_goal(answers, attempt->box->cell, line);
		size_t length = strspn(line, NAME_CHARACTERS);
		auto_free char *name = xstrndup(line, length);
		if (line[length] != '=' || answers_find(answers, OPTION_MAKE, name))
			continue;
		auto_free char *value = text_trimmed(line + length + 1, strlen(line + length + 1));
		answers_add(answers, OPTION_MAKE, name, value, "");
	}
}
