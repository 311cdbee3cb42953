#include "spelling.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A placeholder is this character and the letter of a name. */
#define ESCAPE "\001"

enum name { LITERAL_ESCAPE, PYTHON, CPYTHON, CP, PROBE_FOLDER, PROBE_TARGET, NAMES };

/* NULL for a name that this compile does not have. */
static const char *names[NAMES] = {[LITERAL_ESCAPE] = ESCAPE};

/* The prefix and the `count` random characters after it, if the text has them. */
static const char *find_random(const char *text, const char *prefix, size_t count)
{
	const char *start = strstr(text, prefix);
	size_t length = strlen(prefix) + count;
	return start && strlen(start) >= length ? format("%.*s", (int)length, start) : NULL;
}

void spelling_start(char *const *argv)
{
	const char *minor = cache_setting("python_minor");
	if (*minor) {
		names[PYTHON] = format("python3.%s", minor);
		names[CPYTHON] = format("cpython-3%s", minor);
		names[CP] = format("cp3%s", minor);
	}
	const char *here = getcwd(NULL, 0);
	if (!here || (!strstr(here, "/CMakeFiles/CMakeScratch/") && !strstr(here, "/CMakeTmp")))
		return;
	names[PROBE_FOLDER] = find_random(here, "TryCompile-", 6);
	for (; *argv && !names[PROBE_TARGET]; argv++)
		names[PROBE_TARGET] = find_random(*argv, "cmTC_", 5);
}

static const char *replaced(const char *text, const char *old, const char *new)
{
	const char *found = strstr(text, old);
	if (!found)
		return text;
	return format("%.*s%s%s", (int)(found - text), text, new,
		      replaced(found + strlen(old), old, new));
}

const char *spelling_neutral(const char *text)
{
	for (int i = 0; i < NAMES; i++) {
		const char placeholder[] = {*ESCAPE, (char)('A' + i), '\0'};
		if (names[i])
			text = replaced(text, names[i], placeholder);
	}
	return text;
}

const char *spelling_own(const char *neutral)
{
	for (int i = NAMES - 1; i >= 0; i--) {
		const char placeholder[] = {*ESCAPE, (char)('A' + i), '\0'};
		if (names[i])
			neutral = replaced(neutral, placeholder, names[i]);
	}
	return neutral;
}

bool spelling_has_python(const char *bytes, size_t length)
{
	for (int i = PYTHON; i <= CP; i++)
		if (names[i] && memmem(bytes, length, names[i], strlen(names[i])))
			return true;
	return false;
}

bool spelling_works_for_python(void)
{
	const char *here = getcwd(NULL, 0);
	return !here || spelling_has_python(here, strlen(here));
}

struct words spelling_of_probe(void)
{
	struct words words = {0};
	for (int i = PROBE_FOLDER; i <= PROBE_TARGET; i++)
		if (names[i])
			words_add(&words, names[i]);
	return words;
}

void spelling_overwrite(char *bytes, size_t length, const char *name, const char *other)
{
	const size_t size = strlen(name);
	const char *end = bytes + length;
	for (char *at = bytes; (at = memmem(at, end - at, name, size)); at += size)
		memcpy(at, other, size);
}
