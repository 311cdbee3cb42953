#include "ask/switches.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "config/profile.h"
#include "util/text.h"

enum { SWITCHES_MAX = 3 };

/* A switch starts with a score for what it is about, and loses some for each doubt. */
enum {
	SCORE_CUDA = 100,
	SCORE_CHOICE = 90,
	SCORE_GPU = 80,
	SCORE_LIBRARY = 50,
	SCORE_HELP = 20,
	SCORE_OF_MAIN = 40, /* The least that a main switch has. */
	COST_OF_PREFIX = 4, /* For a word before the subject, which may name a bundled project. */
	COST_OF_GOAL = 10,
	COST_OF_PART = 12,
	COST_OF_DEPRECATED = 25,
	COST_OF_FEATURE = 65,
};

static bool is_word(const char *list, const char *word)
{
	return profile_matches(profile("ask", "words"), list, word);
}

static bool has_word(const char *list, const struct strvec *words)
{
	strvec_each (word, words)
		if (is_word(list, word))
			return true;
	return false;
}

/* Pushes the runs of letters and digits, as they are written. */
static void split_text(struct strvec *words, const char *text)
{
	while (*text) {
		size_t length = strspn(text, LETTERS DIGITS);
		if (length)
			strvec_push_owned(words, xstrndup(text, length));
		text += length ? length : 1;
	}
}

/* "Lib_useCUDA" has the words lib, use and cuda. */
static void split_name(struct strvec *words, const char *name)
{
	auto_clear(strbuf) struct strbuf spaced = STRBUF_INIT;
	for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
		strbuf_addc(&spaced, (char)tolower(*at));
		if (islower(at[0]) && isupper(at[1]))
			strbuf_addc(&spaced, ' ');
	}
	split_text(words, spaced.data);
}

/* The choice that means CUDA, as the project spells it; NULL if there is none. */
static const char *cuda_among(const struct strvec *choices)
{
	auto_clear(strvec) struct strvec wanted = STRVEC_INIT;
	profile_list(&wanted, profile("ask", "values"), "cuda");
	strvec_each (name, &wanted)
		strvec_each (choice, choices)
			if (strcasecmp(choice, name) == 0)
				return choice;
	return NULL;
}

/* For an option such as BACKEND, the value that selects CUDA; else NULL. */
static char *find_choice(const struct build_option *option, const struct strvec *words)
{
	if (option->choices.count) {
		const char *choice = cuda_among(&option->choices);
		return choice ? xstrdup(choice) : NULL;
	}
	if (!has_word("selectors", words) || has_word("cuda", words))
		return NULL;
	if (same(option->value, "cpu") || same(option->value, "cuda"))
		return xstrdup("cuda");
	if (same(option->value, "CPU") || same(option->value, "CUDA"))
		return xstrdup("CUDA");
	auto_clear(strvec) struct strvec help = STRVEC_INIT;
	auto_clear(strvec) struct strvec lowered = STRVEC_INIT;
	split_text(&help, option->help);
	split_name(&lowered, option->help);
	if (option->is_boolean || !strvec_has(&lowered, "cuda") || !has_word("rivals", &lowered))
		return NULL;
	/* A sentence says CUDA, so "cuda" can only be the value. */
	const char *choice = strvec_has(&help, "cuda") ? "cuda" : cuda_among(&help);
	return choice ? xstrdup(choice) : NULL;
}

/* How its system spells on and off, for an option whose value does not show that. */
static const char *usual_value(const struct build_option *option, bool is_on)
{
	switch (option->kind) {
	case OPTION_CMAKE:
		return is_on ? "ON" : "OFF";
	case OPTION_MESON:
		if (strvec_has(&option->choices, "enabled"))
			return is_on ? "enabled" : "disabled";
		return is_on ? "true" : "false";
	case OPTION_CONFIGURE:
	case OPTION_MAKE_GOAL:
		return "";
	default:
		return is_on ? "1" : "0";
	}
}

/* The value for on or off, spelled like the present one. NULL if the option is no switch. */
static char *find_state(const struct build_option *option, bool is_on)
{
	auto_clear(strvec) struct strvec pairs = STRVEC_INIT;
	profile_list(&pairs, profile("ask", "values"), "pairs");
	strvec_each (pair, &pairs) {
		auto_clear(strvec) struct strvec states = STRVEC_INIT;
		strvec_split(&states, pair, " ");
		if (strvec_has(&states, option->value))
			return xstrdup(states.items[is_on ? 1 : 0]);
	}
	auto_free char *lowered = text_lowered(option->value);
	if (*lowered && !profile_matches(profile("ask", "values"), "undecided", lowered))
		return NULL;
	return xstrdup(option->takes_path ? "$CUDA_HOME" : usual_value(option, is_on));
}

static bool is_cpu_only(const struct strvec *words)
{
	return strvec_has(words, "cpu") && strvec_has(words, "only");
}

static int score_of_subject(const struct strvec *words)
{
	if (has_word("cuda", words))
		return SCORE_CUDA;
	if (has_word("gpu", words) || is_cpu_only(words))
		return SCORE_GPU;
	return has_word("library", words) ? SCORE_LIBRARY : 0;
}

static bool adds_nothing(const char *word, bool is_choice)
{
	return is_word("verbs", word) || is_word("negations", word) || is_word("plain", word) ||
	       (is_choice && is_word("selectors", word));
}

/* What the other words of a name take from its score. */
static int cost_of_words(const struct strvec *words, const char *project, bool is_choice)
{
	auto_free char *own_name = text_lowered(project ? project : "");
	bool has_verb = has_word("verbs", words);
	bool is_after_subject = false;
	int cost = 0;
	strvec_each (word, words) {
		if (is_word("cuda", word) || is_word("gpu", word) || is_word("library", word))
			is_after_subject = true;
		else if (adds_nothing(word, is_choice))
			continue;
		else if (is_after_subject)
			cost += has_verb && is_word("parts", word) ? COST_OF_PART : COST_OF_FEATURE;
		else if (!strstr(own_name, word))
			cost += COST_OF_PREFIX;
	}
	return cost;
}

/* For an option that is on or off. Leaves the score at 0 if it has nothing to do with CUDA. */
static void judge_state(struct cuda_switch *found, const struct strvec *words)
{
	const struct build_option *option = found->option;
	bool must_be_off = has_word("negations", words) || is_cpu_only(words);
	if (option->takes_path && (must_be_off || !has_word("verbs", words)))
		return;
	found->value = find_state(option, !must_be_off);
	if (!found->value)
		return;
	found->score = score_of_subject(words);
	if (!found->score && option->is_boolean && strstr(option->help, "CUDA"))
		found->score = SCORE_HELP;
	bool is_off_by_default = must_be_off && !*option->value;
	found->is_set = is_off_by_default || (*option->value && same(option->value, found->value));
}

static struct cuda_switch judge(const struct build_option *option, const char *project)
{
	struct cuda_switch found = {.option = option};
	auto_clear(strvec) struct strvec words = STRVEC_INIT;
	split_name(&words, option->name);
	bool is_other_goal = option->kind == OPTION_MAKE_GOAL &&
			     (has_word("chores", &words) || has_word("negations", &words) ||
			      is_cpu_only(&words));
	if (has_word("never", &words) || is_other_goal)
		return found;
	found.value = find_choice(option, &words);
	bool is_choice = found.value != NULL;
	if (is_choice) {
		found.score = SCORE_CHOICE;
		found.is_set = strcasestr(option->value, found.value) != NULL;
	} else {
		judge_state(&found, &words);
	}
	found.score -= cost_of_words(&words, project, is_choice);
	if (option->kind == OPTION_MAKE_GOAL)
		found.score -= COST_OF_GOAL;
	if (strcasestr(option->help, "deprecated"))
		found.score -= COST_OF_DEPRECATED;
	found.is_main = found.score >= SCORE_OF_MAIN;
	/* An empty variable with a name such as CUDA_EXTRA is more likely a list than a switch. */
	if (!found.is_main && !*option->value && !has_word("verbs", &words))
		found.score = 0;
	return found;
}

static int compare_switches(const void *first, const void *second)
{
	const struct cuda_switch *a = first, *b = second;
	return a->score != b->score ? b->score - a->score
				    : strcmp(a->option->name, b->option->name);
}

void switches_find(struct switches *switches, const struct answers *answers)
{
	auto_clear(switches) struct switches all = {0};
	array_each (option, &answers->options)
		*array_push(&all) = judge(option, answers->project);
	if (all.count)
		qsort(all.items, all.count, sizeof(*all.items), compare_switches);
	/* Those that are set keep their places, so that trying one brings no worse one forward. */
	for (size_t i = 0; i < all.count && i < SWITCHES_MAX; i++) {
		struct cuda_switch *found = &all.items[i];
		bool is_outranked = all.items[0].is_main && !found->is_main;
		if (found->score <= 0 || is_outranked || found->is_set)
			continue;
		*array_push(switches) = *found;
		found->value = NULL;
	}
}

void switches_clear(struct switches *switches)
{
	array_each (found, switches)
		cleanup_free(&found->value);
	cleanup_free(&switches->items);
	switches->count = 0;
}
