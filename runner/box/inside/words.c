#include "shim.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void words_add(struct words *words, const char *word)
{
	char **items = realloc(words->items, (words->count + 2) * sizeof(char *));
	if (!items)
		die("memory");
	items[words->count++] = (char *)word;
	items[words->count] = NULL;
	words->items = items;
}

void words_extend(struct words *words, char *const *more)
{
	for (; more && *more; more++)
		words_add(words, *more);
}

void words_split(struct words *words, const char *text)
{
	char *out = format("%s", text ? text : "");
	for (const char *in = out; *(in += strspn(in, " \t\r\n"));) {
		const char *word = out;
		char quote = '\0';
		for (; *in && (quote || !isspace((unsigned char)*in)); in++) {
			if (*in == '\\' && in[1])
				*out++ = *++in;
			else if (quote ? *in == quote : *in == '"' || *in == '\'')
				quote = (char)(quote ? '\0' : *in);
			else
				*out++ = *in;
		}
		in += *in != '\0';
		*out++ = '\0';
		words_add(words, word);
	}
}

bool listed(const char *word, const char *list)
{
	for (size_t length; (length = strcspn(list += strspn(list, " "), " ")); list += length) {
		bool open = list[length - 1] == '*';
		if (strncmp(word, list, length - open) == 0 && (open || !word[length]))
			return true;
	}
	return false;
}

bool has_ending(const char *word, const char *endings)
{
	const char *dot = strrchr(word, '.');
	return dot && listed(dot, endings);
}

bool words_save(const char *path, char *const *words)
{
	FILE *file = fopen(path, "wbe");
	bool whole = file;
	for (; whole && words && *words; words++)
		whole = fwrite(*words, strlen(*words) + 1, 1, file) == 1;
	return file && fclose(file) == 0 && whole;
}

struct words words_load(const char *path)
{
	struct words words = {0};
	size_t length = 0;
	const char *text = read_file(path, &length);
	for (size_t at = 0; at < length; at += strlen(text + at) + 1)
		words_add(&words, text + at);
	return words;
}
