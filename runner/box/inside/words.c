/* Lists of words: command lines, and the lists in which the cache keeps uses. */
#include "shim.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void words_add(struct words *words, const char *word)
{
	char **items = realloc(words->items, (words->count + 2) * sizeof(char *));
	if (!items)
		die("memory");
	/* execv() wants char *, but nothing writes to a word. */
	items[words->count++] = (char *)word;
	items[words->count] = NULL;
	words->items = items;
}

void words_extend(struct words *words, char *const *more)
{
	for (; more && *more; more++)
		words_add(words, *more);
}

/* Copies one word from `in` to `out`, without quotes and backslashes. Returns what follows. */
static const char *unquote_word(const char *in, char *out)
{
	char quote = '\0';
	for (; *in && (quote || !isspace((unsigned char)*in)); in++) {
		if (*in == '\\' && in[1])
			*out++ = *++in;
		else if (quote && *in == quote)
			quote = '\0';
		else if (!quote && (*in == '"' || *in == '\''))
			quote = *in;
		else
			*out++ = *in;
	}
	*out = '\0';
	return *in ? in + 1 : in;
}

void words_split(struct words *words, const char *text)
{
	if (!text)
		return;
	/* The words lie one after another in this, and are never longer than the text. */
	char *out = allocate(strlen(text) + 1);
	for (;;) {
		text += strspn(text, " \t\r\n");
		if (!*text)
			return;
		text = unquote_word(text, out);
		words_add(words, out);
		out += strlen(out) + 1;
	}
}

bool listed(const char *word, const char *list)
{
	for (;;) {
		list += strspn(list, " ");
		size_t length = strcspn(list, " ");
		if (!length)
			return false;
		bool is_prefix = list[length - 1] == '*';
		size_t compared = is_prefix ? length - 1 : length;
		if (strncmp(word, list, compared) == 0 && (is_prefix || !word[length]))
			return true;
		list += length;
	}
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

static int compare_words(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

void words_sort(struct words *words)
{
	if (words->count)
		qsort(words->items, words->count, sizeof(*words->items), compare_words);
}

char *words_pack(const struct words *words, size_t *length)
{
	*length = 0;
	for (size_t i = 0; i < words->count; i++)
		*length += strlen(words->items[i]) + 1;
	char *bytes = allocate(*length + 1), *end = bytes;
	for (size_t i = 0; i < words->count; i++)
		end = stpcpy(end, words->items[i]) + 1;
	return bytes;
}

bool words_append(const char *path, const struct words *words)
{
	size_t length = 0;
	char *bytes = words_pack(words, &length);
	int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
	bool whole = fd >= 0 && write(fd, bytes, length) == (ssize_t)length;
	free(bytes);
	return fd >= 0 && close(fd) == 0 && whole;
}
