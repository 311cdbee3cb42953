/*
 * libdirect.so, which nvcc itself preloads. nvcc starts each of its stages through a shell, which
 * for a small file is a twentieth of the time. A command that is only a list of words is started
 * directly.
 */
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const char plain[] =
	"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";

/* The stages are not to load this library, which comes last in the list. */
__attribute__((constructor)) static void leave_list(void)
{
	const char *list = getenv("LD_PRELOAD");
	char *last = list ? strrchr(list, ':') : NULL;
	if (last)
		*last = '\0';
}

/* nvcc's profile leaves an empty entry, for which every stage searches the current folder. */
static void shorten_library_path(void)
{
	char *path = getenv("LD_LIBRARY_PATH");
	size_t length = path ? strlen(path) : 0;
	if (length && path[length - 1] == ':')
		path[length - 1] = '\0';
}

/* Copies one word without its quotes. Returns what follows, or NULL if it takes a shell to read. */
static const char *copy_word(const char *in, char *out)
{
	while (*in && *in != ' ') {
		bool is_quoted = *in == '"';
		if (is_quoted)
			in++;
		size_t length = is_quoted ? strcspn(in, "\"$`\\") : strspn(in, plain);
		if (is_quoted ? in[length] != '"' : !length)
			return NULL;
		out = mempcpy(out, in, length);
		in += is_quoted ? length + 1 : length;
	}
	*out = '\0';
	return in;
}

/* `text` has room for the command, and `words` for one word in each two of its characters. */
static bool split(const char *command, char *text, char **words)
{
	size_t count = 0;
	for (command += strspn(command, " "); *command; command += strspn(command, " ")) {
		command = copy_word(command, text);
		if (!command)
			return false;
		words[count++] = text;
		text += strlen(text) + 1;
	}
	words[count] = NULL;
	/* NAME=VALUE would set a variable. */
	return count && !strchr(words[0], '=');
}

int system(const char *command)
{
	if (!command)
		return 1;
	size_t length = strlen(command);
	char *text = malloc(length + 1), **words = calloc(length / 2 + 2, sizeof(*words));
	bool is_plain = text && words && split(command, text, words);
	pid_t child = fork();
	if (child == 0) {
		shorten_library_path();
		if (is_plain)
			execvp(words[0], words);
		/* The shell also has the usual message for a program that is missing. */
		execl("/bin/sh", "sh", "-c", command, (char *)NULL);
		_exit(127);
	}
	free(words);
	free(text);
	int status = -1;
	while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
		continue;
	return status;
}
