#include "init/shell_text.h"

#include "util/text.h"

#define SPACES " \t\r\n"

/* What follows the character, escape, quoted text or bracket at `at`. NULL if it is not closed. */
static const char *after_piece(const char *at)
{
	auto_clear(strbuf) struct strbuf awaited = STRBUF_INIT;
	do {
		const char *closer = awaited.data + (awaited.len ? awaited.len - 1 : 0);
		if (!*at)
			return NULL;
		bool is_literal = *closer == '\'';
		bool may_open = !is_literal && *closer != '"';
		if (*at == *closer)
			strbuf_truncate(&awaited, awaited.len - 1);
		else if (!is_literal && *at == '\\' && at[1])
			at++;
		else if (may_open && strchr("'\"`", *at))
			strbuf_addc(&awaited, *at);
		else if (*at == '(' && (may_open || (!is_literal && at[-1] == '$')))
			strbuf_addc(&awaited, ')');
		at++;
	} while (awaited.len);
	return at;
}

bool shell_split_words(struct strvec *words, const char *text)
{
	while (*text) {
		if (strchr(SPACES, *text) || text_after(text, "\\\n")) {
			text++;
			continue;
		}
		const char *start = text;
		while (text && *text && !strchr(SPACES, *text))
			text = after_piece(text);
		if (!text)
			return false;
		strvec_push_owned(words, xstrndup(start, text - start));
	}
	return true;
}

char *shell_unquoted(const char *word, const char *dollar)
{
	struct strbuf text = STRBUF_INIT;
	char quote = '\0';
	for (const char *at = word; *at; at++) {
		bool is_escape = *at == '\\' && at[1] && quote != '\'' &&
				 (!quote || strchr("$`\"\\\n", at[1]));
		if (is_escape)
			at++;
		if (!is_escape && *at == quote)
			quote = '\0';
		else if (!is_escape && !quote && strchr("'\"", *at))
			quote = *at;
		else if (*at == '$' && (is_escape || quote == '\''))
			strbuf_adds(&text, dollar);
		else if (*at != '\n' || !is_escape)
			strbuf_addc(&text, *at);
	}
	return strbuf_take(&text);
}

bool shell_arguments(struct strvec *arguments, const char *text)
{
	auto_clear(strvec) struct strvec words = STRVEC_INIT;
	bool is_whole = shell_split_words(&words, text);
	strvec_each (word, &words)
		strvec_push_owned(arguments, shell_unquoted(word, "$"));
	return is_whole;
}

static bool starts_compound(const char *command)
{
	static const char *const keywords[] = {"if", "for", "while", "until", "case", "function"};
	auto_free char *first = xstrndup(command, strcspn(command, SPACES));
	for (size_t i = 0; i < COUNT(keywords); i++)
		if (same(first, keywords[i]))
			return true;
	return false;
}

/* Where the command that starts at `start` ends. NULL if that cannot be told. */
static const char *command_end(const char *start)
{
	char last = '\0';
	for (const char *at = start; at; at = after_piece(at)) {
		bool starts_word = at == start || strchr(SPACES, at[-1]);
		bool goes_on = *at == '\n' && last == '|';
		if (!*at || *at == ';' || (*at == '\n' && !goes_on) || text_after(at, "&&") ||
		    (*at == '#' && starts_word))
			return at;
		if (text_after(at, "<<") || (*at == '{' && strchr(SPACES, at[1])))
			return NULL;
		if (!strchr(SPACES, *at))
			last = *at;
	}
	return NULL;
}

static void add_command(struct shell_commands *commands, const char *start, const char *end)
{
	auto_free char *text = text_trimmed(start, end - start);
	if (*text)
		*array_push(commands) = (struct shell_command){
			.text = take_ptr(&text), .needs_success = text_after(end, "&&") != NULL};
}

void shell_split_commands(struct shell_commands *commands, const char *script)
{
	size_t before = commands->count;
	for (const char *at = script + strspn(script, SPACES); *at;) {
		const char *end = starts_compound(at) ? NULL : command_end(at);
		if (!end) {
			while (commands->count > before)
				cleanup_free(&commands->items[--commands->count].text);
			add_command(commands, script, script + strlen(script));
			commands->items[before].is_compound = true;
			return;
		}
		add_command(commands, at, end);
		at = end + (*end == '#' ? strcspn(end, "\n") : strspn(end, ";&"));
		for (at += strspn(at, SPACES); text_after(at, "\\\n"); at += strspn(at, SPACES))
			at++;
	}
}

void shell_commands_clear(struct shell_commands *commands)
{
	array_each (command, commands)
		cleanup_free(&command->text);
	cleanup_free(&commands->items);
	commands->count = 0;
}
