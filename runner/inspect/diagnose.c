#include "inspect/diagnose.h"

#include <fnmatch.h>
#include <regex.h>
#include <string.h>

#include "inspect/additions.h"
#include "inspect/advice.h"
#include "inspect/already_set.h"
#include "inspect/fix_advice.h"
#include "inspect/log.h"
#include "recipe/script.h"
#include "util/strbuf.h"

enum { MATCHES_MAX = 50, GROUPS_MAX = 20 };

/* What the rules are tried on. */
struct evidence {
	const char *text;
	const char *message; /* Of the first error alone. */
	struct strvec missing;
};

/* A key that a rule lacks is taken from the rule that it is `like`. */
static const char *shared_value(const struct ini_section *rule, const char *key)
{
	const char *like = profile_value(rule, "like");
	if (profile_value(rule, key) || !like)
		return profile_value(rule, key);
	if (!profile("failures", like))
		bug("[%s] is like an unknown rule", rule->name);
	return profile_value(profile("failures", like), key);
}

/* The number that the group at `start` has in the pattern. */
static size_t group_number(const char *pattern, const char *start)
{
	size_t number = 1;
	for (const char *at = pattern; at < start; at++) {
		if (*at == '\\')
			at++;
		else if (*at == '[')
			at += strcspn(at, "]");
		else if (*at == '(')
			number++;
	}
	return number;
}

/* What the part between << and >> fits, or "" if there is none. NULL if the pattern does not fit.
 */
static char *marked_part(const char *pattern, const char *text)
{
	const char *mark = strstr(pattern, "<<");
	size_t group = mark ? group_number(pattern, mark) : 0;
	auto_clear(strbuf) struct strbuf plain = STRBUF_INIT;
	strbuf_adds(&plain, pattern);
	strbuf_replace(&plain, "<<", "(");
	strbuf_replace(&plain, ">>", ")");
	regex_t regex;
	regmatch_t match[GROUPS_MAX];
	if (group >= GROUPS_MAX || regcomp(&regex, plain.data, REG_EXTENDED) != 0)
		bug("the pattern %s does not compile", pattern);
	bool fits = regexec(&regex, text, group + 1, match, 0) == 0;
	regfree(&regex);
	if (!fits)
		return NULL;
	if (!mark || match[group].rm_so < 0)
		return xstrdup("");
	return xstrndup(text + match[group].rm_so, match[group].rm_eo - match[group].rm_so);
}

/* The value of the first line VALUE = PATTERN whose pattern fits the whole name, or NULL. */
static char *look_up(const char *table, const char *name)
{
	auto_clear(strvec) struct strvec rows = STRVEC_INIT;
	strvec_split(&rows, table, "\n");
	strvec_each (row, &rows) {
		const char *equals = strstr(row, " = ");
		if (!equals)
			bug("the row %s is not VALUE = PATTERN", row);
		auto_free char *whole = xasprintf("^(%s)$", equals + strlen(" = "));
		auto_free char *fitting = marked_part(whole, name);
		if (fitting)
			return xstrndup(row, equals - row);
	}
	return NULL;
}

/* Pushes the first group of each match of each pattern; "" where it has none. */
static void find_all(struct strvec *found, const struct ini_section *section, const char *text)
{
	auto_clear(strvec) struct strvec patterns = STRVEC_INIT;
	strvec_split(&patterns, shared_value(section, "patterns"), "\n");
	strvec_each (pattern, &patterns) {
		regex_t regex;
		regmatch_t match[2];
		if (regcomp(&regex, pattern, REG_EXTENDED | REG_NEWLINE) != 0)
			bug("a pattern of [%s] does not compile", section->name);
		const char *rest = text;
		while (found->count < MATCHES_MAX) {
			int flags = rest == text ? 0 : REG_NOTBOL;
			if (regexec(&regex, rest, COUNT(match), match, flags) != 0)
				break;
			if (match[1].rm_so < 0)
				strvec_push(found, "");
			else
				strvec_push_owned(found, xstrndup(rest + match[1].rm_so,
								  match[1].rm_eo - match[1].rm_so));
			rest += match[0].rm_eo;
		}

		regfree(&regex);
	}
}

/* What the text says is missing, each in the form that its [missing] section gives it. */
static void list_missing(struct strvec *names, const char *text)
{
	array_each (section, profile_file("failures")) {
		auto_clear(strvec) struct strvec found = STRVEC_INIT;
		if (text_after(section->name, "missing "))
			find_all(&found, section, text);
		strvec_each (name, &found) {
			auto_clear(strbuf) struct strbuf form = STRBUF_INIT;
			strbuf_adds(&form, profile_value(section, "form"));
			strbuf_replace(&form, "{1}", name);
			strvec_push_new(names, form.data);
		}
	}
}

/* Whether the toolkit's version, cut to that many numbers, is past what the driver is for. */
static bool is_past_driver(const struct circumstances *circumstances, int parts)
{
	const struct cell *cell = circumstances->cell;
	if (!cell->cuda || !circumstances->gpus)
		return false;
	const char *driver = circumstances->gpus->cuda;
	return version_compare(version_cut(cell->toolkit.minor.text, parts).text,
			       version_cut(driver, parts).text) > 0;
}

static bool runs_cmake(const struct cell *cell)
{
	for (enum step step = STEP_CONFIGURE; step <= STEP_WHEEL; step++) {
		size_t end;
		if (cell->scripts[step] && script_find_command(cell->scripts[step], "cmake", &end))
			return true;
	}
	return false;
}

/* Whether a condition in a rule's `when` holds. */
static bool holds(const char *condition, const struct circumstances *circumstances)
{
	const struct cell *cell = circumstances->cell;
	if (text_after(condition, "no "))
		return !holds(text_after(condition, "no "), circumstances);
	if (text_after(condition, "cuda from "))
		return cell->cuda && version_compare(cell->toolkit.minor.text,
						     text_after(condition, "cuda from ")) >= 0;
	if (text_after(condition, "gcc from "))
		return same(cell->compiler.family, "gcc") &&
		       version_compare(cell->compiler.version.text,
				       text_after(condition, "gcc from ")) >= 0;
	if (same(condition, "cmake"))
		return runs_cmake(cell);
	const struct {
		const char *name;
		bool value;
	} facts[] = {{"cuda", cell->cuda},
		     {"archs", cell->archs.count},
		     {"python", cell->python},
		     {"fortran", cell->fortran},
		     {"wheel", cell->wheel.dir},
		     {"git", cell->git},
		     {"repository", circumstances->has_repository},
		     {"network", circumstances->has_network},
		     {"gpu", circumstances->gpus},
		     {"older driver", is_past_driver(circumstances, 2)},
		     {"driver of an older major", is_past_driver(circumstances, 1)},
		     {"clean", circumstances->step == STEP_IMPORT ||
				       (circumstances->step == STEP_TEST && cell->clean)},
		     {"test", circumstances->step == STEP_TEST},
		     {"import", circumstances->step == STEP_IMPORT},
		     {"arm", same(cell->platform->name, "aarch64")},
		     {"qemu", cell->platform != platform_host()},
		     {"old glibc", same(cell->glibc, "2.17")}};
	for (size_t i = 0; i < COUNT(facts); i++)
		if (same(condition, facts[i].name))
			return facts[i].value;
	bug("profiles/failures/ has the unknown condition '%s'", condition);
}

static bool applies(const struct ini_section *rule, const struct circumstances *circumstances)
{
	auto_clear(strvec) struct strvec conditions = STRVEC_INIT;
	profile_list(&conditions, rule, "when");
	strvec_each (condition, &conditions)
		if (!holds(condition, circumstances))
			return false;
	return true;
}

/* Whether the recipe already has one of the settings in the rule's `advises`. */
static bool is_already_followed(const struct ini_section *rule, const char *found,
				const struct circumstances *circumstances)
{
	auto_clear(strvec) struct strvec settings = STRVEC_INIT;
	strvec_split(&settings, profile_value(rule, "advises"), "\n");
	strvec_each (setting, &settings) {
		const char *equals = strstr(setting, " = ");
		if (!equals)
			bug("'advises' of [%s] has a line that is not KEY = VALUE", rule->name);
		auto_free char *key = xstrndup(setting, equals - setting);
		auto_free char *value = advice_fill(equals + strlen(" = "), found, circumstances);
		if (value && already_set(circumstances->cell, circumstances->step, key, value))
			return true;
	}
	return false;
}

/* Pushes each value for {1} that the rule finds. */
static void list_found(struct strvec *found, const struct ini_section *rule,
		       const struct evidence *evidence)
{
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	auto_clear(strvec) struct strvec patterns = STRVEC_INIT;
	find_all(&names, rule, evidence->text);
	strvec_split(&patterns, shared_value(rule, "message"), "\n");
	strvec_each (pattern, &patterns) {
		char *name = marked_part(pattern, evidence->message);
		if (name)
			strvec_push_owned(&names, name);
	}
	strvec_each (name, &evidence->missing)
		if (missing_is_named(shared_value(rule, "missing"), name))
			strvec_push(&names, name);

	const char *table = shared_value(rule, "table");
	strvec_each (name, &names) {
		char *value = table ? look_up(table, name) : xstrdup(name);
		if (value)
			strvec_push_owned(found, value);
	}
}

/* The advice, and then the first fix. NULL if there is none, or the recipe has it already. */
static char *with_first_fix(const char *advice, const char *offered, const struct cell *cell)
{
	auto_clear(fixes) struct fixes fixes = {0};
	fixes_parse(&fixes, offered);
	if (!fixes.count || fix_is_followed(fixes.items, cell))
		return NULL;
	auto_free char *lines = fix_advice(fixes.items, cell);
	return xasprintf("%s%s", advice, lines);
}

/* The rule's advice for one thing that it has found, or NULL. */
static char *advise_on(const struct ini_section *rule, const char *found,
		       const struct circumstances *circumstances, char **fixes)
{
	const char *say = profile_value(rule, "say"), *otherwise = profile_value(rule, "otherwise");
	auto_free char *advice = advice_fill(say, found, circumstances);
	if (!advice)
		return NULL;
	if (is_already_followed(rule, found, circumstances))
		return otherwise ? advice_fill(otherwise, found, circumstances) : NULL;
	auto_free char *offered =
		advice_fill_fixes(profile_value(rule, "fix"), found, circumstances);
	if (text_ends_with(say, ":"))
		replace_text(&advice, with_first_fix(advice, offered, circumstances->cell));
	if (advice)
		*fixes = take_ptr(&offered);
	return take_ptr(&advice);
}

static char *advise(const struct ini_section *rule, const struct evidence *evidence,
		    const struct circumstances *circumstances, char **fixes)
{
	if (text_after(rule->name, "missing ") || !applies(rule, circumstances))
		return NULL;
	if (text_after(rule->name, "add "))
		return addition_diagnose(text_after(rule->name, "add "), &evidence->missing,
					 circumstances, fixes);
	auto_clear(strvec) struct strvec found = STRVEC_INIT;
	list_found(&found, rule, evidence);
	strvec_each (item, &found) {
		char *advice = advise_on(rule, item, circumstances, fixes);
		if (advice)
			return advice;
	}
	return NULL;
}

static void evidence_clear(struct evidence *evidence)
{
	strvec_clear(&evidence->missing);
}

struct diagnosis diagnose(const char *text, const struct circumstances *circumstances)
{
	auto_clear(log_error) struct log_error first = log_first_error(text, strlen(text));
	auto_clear(evidence) struct evidence evidence = {.text = text, .message = first.message};
	list_missing(&evidence.missing, text);
	array_each (rule, profile_file("failures")) {
		char *fixes = NULL;
		char *advice = advise(rule, &evidence, circumstances, &fixes);
		if (advice)
			return (struct diagnosis){.advice = advice,
						  .fixes = fixes,
						  .disk_is_full =
							  profile_value(rule, "disk_is_full")};
	}
	return (struct diagnosis){.advice = NULL};
}

void diagnosis_clear(struct diagnosis *diagnosis)
{
	cleanup_free(&diagnosis->advice);
	cleanup_free(&diagnosis->fixes);
}
