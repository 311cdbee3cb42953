#include "dev/includes.h"

#include "util/file.h"
#include "util/text.h"

enum { TEXT_MAX = 16 << 20 };

static const char *after_word(const char *text, const char *word)
{
	return text ? text_after(text + strspn(text, " \t"), word) : NULL;
}

bool includes_read(const char *path, struct strvec *names)
{
	struct error ignored = ERROR_INIT;
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	if (file_read(path, TEXT_MAX, &text, &ignored) < 0)
		return false;
	for (const char *line = text.data; *line; line += strspn(line, "\n")) {
		const char *rest = after_word(after_word(line, "#"), "include");
		const char *name = after_word(rest, "\"");
		if (!name)
			name = after_word(rest, "<");
		if (name)
			strvec_push_owned(names, xstrndup(name, strcspn(name, "\">\n")));
		line += strcspn(line, "\n");
	}
	return strstr(text.data, "__NVCC__") && !strstr(text.data, "__CUDA__") &&
	       !strstr(text.data, "__clang__");
}
