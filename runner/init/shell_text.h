/* Taking apart the shell text of a project's settings. Nothing is run or expanded. */
#pragma once

#include "util/strvec.h"

/* Pushes the words of a text, as they were written. False if a quote is not closed. */
bool shell_split_words(struct strvec *words, const char *text);
/* A word without its quotes and backslashes. A '$' that those protected becomes `dollar`. */
char *shell_unquoted(const char *word, const char *dollar);
/* Pushes the words as a program would get them, but for expansions. False as above. */
bool shell_arguments(struct strvec *arguments, const char *text);

struct shell_command {
	char *text;
	bool needs_success; /* "&&" follows it, not ';' or a line's end. */
	bool is_compound;   /* It is a whole script that could not be split. */
};

struct shell_commands {
	struct shell_command *items;
	size_t count;
};

/*
 * Adds the commands of a script. A pipe, or a || b, is one command. So is the whole of a script
 * that has an `if`, a loop, braces or a here-document, since no part of it stands alone.
 */
void shell_split_commands(struct shell_commands *commands, const char *script);
void shell_commands_clear(struct shell_commands *commands);
