#include "inspect/kernel_name.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/time.h>

#include "config/profile.h"
#include "util/lazy.h"
#include "util/text.h"

/* Stands for a versioned namespace until the name is demangled, since later parts count on it. */
#define VERSIONED "$v$"
#define QUALIFIED_NAME LETTERS DIGITS "_:"

enum { IDENTIFIER_MAX = 1000, DEMANGLE_MICROSECONDS = 250000 };

/* With -rdc, a static kernel is __nv_static_LENGTH_ID_SYMBOL, where ID has LENGTH bytes. */
static const char *without_static_prefix(const char *symbol)
{
	const char *number = text_after(symbol, "__nv_static_");
	if (!number)
		return symbol;
	char *rest;
	size_t length = strtoul(number, &rest, 10), left = strlen(rest);
	return left > 2 && length < left - 2 ? rest + length + 2 : symbol;
}

/* The mangled identifier to put for one that varies; else NULL. */
static const char *replacement_for(const char *start, size_t length)
{
	static struct strvec globs;
	if (!globs.count)
		profile_list(&globs, profile("kernels", "names"), "versioned");
	if (!length || length > IDENTIFIER_MAX || strnlen(start, length) < length)
		return NULL;
	auto_free char *identifier = xstrndup(start, length);
	if (text_after(identifier, "_GLOBAL__N_"))
		return "12_GLOBAL__N_1";
	return strvec_matches(&globs, identifier) ? "3" VERSIONED : NULL;
}

/* A mangled identifier follows its length. Any digit may start that: one before may end a name. */
static char *steadied(const char *symbol)
{
	struct strbuf steady = STRBUF_INIT;
	while (*symbol) {
		size_t digits = strspn(symbol, DIGITS),
		       length = digits ? strtoul(symbol, NULL, 10) : 0;
		const char *identifier = symbol + digits;
		const char *replacement = replacement_for(identifier, length);
		if (replacement) {
			strbuf_adds(&steady, replacement);
			symbol = identifier + length;
		} else {
			strbuf_addc(&steady, *symbol++);
		}
	}
	return strbuf_take(&steady);
}

static void limit_processor_time(long microseconds)
{
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = microseconds}, NULL);
}

/* NULL if it cannot be done. libstdc++ is not linked, since that would slow every start. */
static char *demangled(const char *symbol)
{
	static char *(*demangle)(const char *symbol, char *buffer, size_t *length, int *status);
	static const struct lazy_function functions[] = {{"__cxa_demangle", &demangle}};
	static struct lazy_library library = {
		.file = "libstdc++.so.6", .functions = functions, .count = COUNT(functions)};
	static bool has_tried;
	if (!has_tried) {
		struct error absent = ERROR_INIT;
		lazy_load(&library, &absent);
		has_tried = true;
	}
	if (!demangle)
		return NULL;
	int status;
	limit_processor_time(DEMANGLE_MICROSECONDS);
	char *name = demangle(symbol, NULL, NULL, &status);
	limit_processor_time(0);
	return name;
}

char *kernel_name(const char *symbol, bool demangle)
{
	symbol = without_static_prefix(symbol);
	if (!text_after(symbol, "_Z"))
		return xstrdup(symbol);
	auto_free char *steady = steadied(symbol);
	auto_free char *plain = demangle ? demangled(steady) : NULL;
	struct strbuf name = STRBUF_INIT;
	if (!plain) {
		strbuf_adds(&name, steady);
		strbuf_replace(&name, "3" VERSIONED, "");
		return strbuf_take(&name);
	}
	/* Every kernel returns void, but only a template's symbol says so. */
	const char *after_type = text_after(plain, "void ");
	strbuf_adds(&name, after_type ? after_type : plain);
	strbuf_replace(&name, VERSIONED "::", "");
	return strbuf_take(&name);
}

static bool is_librarys(const char *name)
{
	return text_after(name, "cub::") || text_after(name, "thrust::") ||
	       text_after(name, "cuda::");
}

/* Passes over a template's arguments, and a member that follows them. */
static const char *after_arguments(const char *text)
{
	for (int depth = 0; *text && (depth || *text == '<'); text++) {
		if (*text == '<')
			depth++;
		if (*text == '>')
			depth--;
	}
	return text + strspn(text, QUALIFIED_NAME);
}

char *kernel_name_for_matching(const char *name)
{
	if (!is_librarys(name))
		return xstrdup(name);
	struct strbuf text = STRBUF_INIT;
	strbuf_add(&text, name, strcspn(name, ":") + strlen("::"));
	while (*name) {
		size_t length = MAX(strspn(name, QUALIFIED_NAME), 1);
		auto_free char *word = xstrndup(name, length);
		name += length;
		if (!is_librarys(word)) {
			strbuf_adds(&text, word);
			continue;
		}
		const char *last = strrchr(word, ':') + 1;
		if (strcasestr(last, "policy")) {
			strbuf_adds(&text, "POLICY");
			name = after_arguments(name);
		} else {
			strbuf_adds(&text, last + strspn(last, "_"));
		}
	}
	return strbuf_take(&text);
}
