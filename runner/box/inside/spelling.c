#include "spelling.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ESCAPE "\001"

enum name { LITERAL_ESCAPE, PYTHON, CPYTHON, CP, PROBE, NAMES };

static const char *const placeholders[NAMES] = {ESCAPE "A", ESCAPE "B", ESCAPE "C", ESCAPE "D",
						ESCAPE "E"};

/* NULL for a name that this compile does not have. */
static const char *names[NAMES] = {[LITERAL_ESCAPE] = ESCAPE};

static const char *find_probe(const char *word)
{
	const size_t length = strlen("cmTC_3f9a1");
	const char *start = strstr(word, "cmTC_");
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
	for (; *argv && !names[PROBE]; argv++)
		names[PROBE] = find_probe(*argv);
}

static const char *replaced(const char *text, const char *old, const char *new)
{
	if (!old || !new || !strstr(text, old))
		return text;
	char *result = NULL;
	size_t length = 0;
	FILE *stream = open_memstream(&result, &length);
	if (!stream)
		die("memory");
	for (const char *found; (found = strstr(text, old)); text = found + strlen(old)) {
		fwrite(text, 1, found - text, stream);
		fputs(new, stream);
	}
	fputs(text, stream);
	if (fclose(stream) != 0)
		die("memory");
	return result;
}

static const char *without(const char *text, enum name name)
{
	return replaced(text, names[name], placeholders[name]);
}

const char *spelling_neutral(const char *text)
{
	for (int i = 0; i < NAMES; i++)
		text = without(text, i);
	return text;
}

const char *spelling_without_probe(const char *text)
{
	return without(without(text, LITERAL_ESCAPE), PROBE);
}

const char *spelling_own(const char *neutral)
{
	for (int i = NAMES - 1; i >= 0; i--)
		neutral = replaced(neutral, placeholders[i], names[i]);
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

const char *spelling_of_probe(void)
{
	return names[PROBE];
}
