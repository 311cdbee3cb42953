/* The paths outside the layers that a compile depends on, each as it was when it was looked at. */
#include "shim.h"
#include "watch.h"

#include <stdlib.h>
#include <string.h>

/* The layers cannot change, and are in every key by their id. */
bool is_in_layers(const char *path)
{
	if (!listed(path, "/usr/* /opt/cudabox/*"))
		return false;
	int depth = 0;
	for (const char *slash = path; slash; slash = strchr(slash + 1, '/')) {
		size_t length = strcspn(slash + 1, "/");
		if (length > 2 || strspn(slash + 1, ".") < length)
			depth++;
		else if (length == 2 && --depth < 2)
			return false;
	}
	return true;
}

const char *input_path(const char *input)
{
	return strchr(input, ' ') + 1;
}

void inputs_add(struct words *inputs, const char *path)
{
	words_add(inputs, format("%lld %s", stamp_of(path), path));
}

static int compare_words(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

void inputs_add_watched(struct words *inputs, const char *log)
{
	struct words all = words_load(log);
	if (all.count)
		qsort(all.items, all.count, sizeof(char *), compare_words);
	for (size_t i = 0; i < all.count; i++)
		if (!is_in_layers(input_path(all.items[i])) &&
		    (i == 0 || strcmp(all.items[i - 1], all.items[i]) != 0))
			words_add(inputs, all.items[i]);
}

bool inputs_hold(const struct words *inputs)
{
	for (size_t i = 0; i < inputs->count; i++)
		if (stamp_of(input_path(inputs->items[i])) != strtoll(inputs->items[i], NULL, 10))
			return false;
	return true;
}

/* The compiler would read one in place of the header, whether the header is there or not. */
bool inputs_precompiled(const struct words *inputs)
{
	for (size_t i = 0; i < inputs->count; i++) {
		const char *path = input_path(inputs->items[i]);
		if (stamp_of(format("%s.gch", path)) || stamp_of(format("%s.pch", path)))
			return true;
	}
	return false;
}
