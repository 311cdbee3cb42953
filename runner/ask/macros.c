#include "ask/macros.h"

#include "ask/question.h"
#include "util/file.h"
#include "util/interrupt.h"
#include "util/tree.h"

/* Options may work only beside others that were not recorded. Then each is tried alone. */
#define SCRIPT                                                        \
	"unset C_APPEND_FLAGS\n"                                      \
	"macros() { /usr/bin/%s \"$@\" -w -dM -E -x c /dev/null; }\n" \
	"set -- %s\n"                                                 \
	"macros \"$@\" || for option; do macros \"$option\" || macros; done\n"

static char *script_for(const char *compiler, const char *options)
{
	auto_clear(strvec) struct strvec words = STRVEC_INIT;
	strvec_split(&words, options, " ");
	for (size_t i = 0; i < words.count; i++)
		replace_text(&words.items[i], text_quoted(words.items[i]));
	auto_free char *quoted = strvec_join(&words, " ");
	return xasprintf(SCRIPT, same(compiler, "clang") ? "clang" : "gcc", quoted);
}

int macros_ask(struct cpu_need *need, const struct attempt *attempt, const char *compiler,
	       const char *options, struct error *err)
{
	/* A work folder of its own, since the build may have done anything to its folders. */
	auto_free char *work = path_join(attempt->work, "macros");
	auto_free char *src = xasprintf("%s" BOX_SOURCE, work);
	auto_free char *script = script_for(compiler, options);
	auto_clear(strbuf) struct strbuf printed = STRBUF_INIT;
	if (path_make_dirs(src, err) < 0)
		return -1;
	const struct question question = {.script = script, .work = work, .out = src};
	if (!question_ask(attempt, &question, &printed)) {
		if (interrupt_check(err) < 0)
			return -1;
		return fail(err, "cannot ask %s which processor '%s' is for:\n%s", compiler,
			    options, printed.data);
	}

	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	strvec_split(&lines, printed.data, "\n");
	strvec_each (line, &lines) {
		const char *definition = text_after(line, "#define ");
		if (!definition)
			continue;
		auto_free char *macro = xstrndup(definition, strcspn(definition, " "));
		cpu_need_add_macro(need, macro);
	}
	return tree_remove(work, err);
}
