/*
 * A memo spares a compile its preprocessing. It holds a key, and every path that the preprocessor
 * asked for on the way to it; while those are all as they were, it would arrive there again.
 */
#include "shim.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { CHECK, KEY, PATHS };

/* Returns NULL if one of them is neither a file, a folder nor missing. */
static const char *check_of(const struct memo *memo, const char *key, const struct words *inputs)
{
	struct hash hash = hash_start();
	hash_text(&hash, memo->question);
	hash_text(&hash, key);
	struct stat *files = calloc(inputs->count + 1, sizeof(*files)), *next = files;
	if (!files)
		die("memory");
	for (size_t i = 0; i < inputs->count; i++) {
		const char *path = input_path(inputs->items[i]);
		const char *real = stat(path, next) == 0 ? realpath(path, NULL) : NULL;
		hash_text(&hash, path);
		hash_text(&hash, real ? real : "");
		if (!real || S_ISDIR(next->st_mode))
			continue;
		if (!S_ISREG(next->st_mode))
			return NULL;
		hash_file(&hash, path);
		/* To #pragma once, equal files are one file if they have the same time. */
		for (const struct stat *other = files; other < next; other++)
			if (other->st_size == next->st_size)
				hash_text(&hash, other->st_mtime == next->st_mtime ? "one" : "two");
		next++;
	}
	return hash_finish(&hash);
}

/* Memos share a fixed number of files, so they need no eviction. */
static const char *file_of(const struct memo *memo)
{
	return format(CACHE_DIR "/memos/%.4s", memo->slot);
}

char *memo_recall(const struct memo *memo, struct words *inputs)
{
	struct words words = words_load(file_of(memo)), now = {0};
	for (size_t i = PATHS; i < words.count; i++)
		inputs_add(&now, words.items[i]);
	const char *check = now.count ? check_of(memo, words.items[KEY], &now) : NULL;
	if (!check || strcmp(check, words.items[CHECK]) != 0)
		return NULL;
	*inputs = now;
	return words.items[KEY];
}

void memo_keep(const struct memo *memo, const char *key, const struct words *inputs)
{
	const char *check = check_of(memo, key, inputs);
	if (!check || !inputs_hold(inputs))
		return;
	struct words words = {0};
	words_add(&words, check);
	words_add(&words, key);
	for (size_t i = 0; i < inputs->count; i++)
		words_add(&words, input_path(inputs->items[i]));
	/* One that is cut short, or mixed with another, fails its check. */
	mkdir(CACHE_DIR "/memos", 0755);
	words_save(file_of(memo), words.items);
}
