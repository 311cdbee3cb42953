#include "dev/nvcc_options.h"

#include "config/profile.h"
#include "util/text.h"

/* The options whose value is a list. */
static const struct list_option {
	const char *short_name, *long_name;
	const char *as_gcc; /* NULL if the items are gcc's own words. */
} list_options[] = {
	{"-I", "--include-path", "-I"},
	{"-D", "--define-macro", "-D"},
	{"-U", "--undefine-macro", "-U"},
	{"-isystem", "--system-include", "-isystem"},
	{"-include", "--pre-include", "-include"},
	{"-Xcompiler", "--compiler-options", NULL},
};

/* If `**at` is the option, returns its value, and leaves `*at` on the last word of the two. */
static const char *take_value(char *const **at, const char *short_name, const char *long_name)
{
	const char *rest = text_after(**at, long_name);
	if (!rest)
		rest = text_after(**at, short_name);
	if (!rest)
		return NULL;
	if (!*rest)
		return (*at)[1] ? *++*at : NULL;
	if (*rest == '=')
		return rest + 1;
	return strlen(short_name) == strlen("-I") ? rest : NULL;
}

/* Splits at separators that have no backslash and are not within double quotes. */
static void split_list(struct strvec *items, const char *list, const char *separators,
		       bool keeps_quotes)
{
	auto_clear(strbuf) struct strbuf item = STRBUF_INIT;
	bool is_quoted = false;
	for (const char *at = list; *at; at++) {
		if (*at == '\\' && at[1] && strchr(",\" ", at[1])) {
			strbuf_addc(&item, *++at);
		} else if (*at == '"') {
			is_quoted = !is_quoted;
			if (keeps_quotes)
				strbuf_addc(&item, *at);
		} else if (is_quoted || !strchr(separators, *at)) {
			strbuf_addc(&item, *at);
		} else if (item.len) {
			strvec_push_owned(items, strbuf_take(&item));
		}
	}
	if (item.len)
		strvec_push(items, item.data);
}

static void add_list(struct strvec *as_gcc, const struct list_option *option, const char *list)
{
	if (!option->as_gcc) {
		split_list(as_gcc, list, ", ", false);
		return;
	}
	auto_clear(strvec) struct strvec items = STRVEC_INIT;
	split_list(&items, list, ",", same(option->as_gcc, "-D"));
	strvec_each (item, &items)
		strvec_pushl(as_gcc, option->as_gcc, item, NULL);
}

static void add_rdc(struct strvec *as_gcc)
{
	strvec_pushl(as_gcc, "-D__CUDACC_RDC__", "-fgpu-rdc", NULL);
}

static void respell(char *const **at, struct strvec *as_gcc)
{
	const char *word = **at, *value;
	for (size_t i = 0; i < COUNT(list_options); i++) {
		const struct list_option *option = &list_options[i];
		if ((value = take_value(at, option->short_name, option->long_name))) {
			add_list(as_gcc, option, value);
			return;
		}
	}
	const char *macro =
		profile_value(profile("clangd", "nvcc macros"), word + strspn(word, "-"));
	if (macro) {
		strvec_pushl(as_gcc, "-D", macro, NULL);
	} else if ((value = take_value(at, "-std", "--std"))) {
		strvec_pushf(as_gcc, "-std=%s", value);
	} else if ((value = take_value(at, "-rdc", "--relocatable-device-code"))) {
		if (same(value, "true"))
			add_rdc(as_gcc);
	} else if (same(word, "-dc") || same(word, "--device-c")) {
		add_rdc(as_gcc);
	} else if ((value = take_value(at, "-default-stream", "--default-stream"))) {
		if (same(value, "per-thread"))
			strvec_pushl(as_gcc, "-D", "CUDA_API_PER_THREAD_DEFAULT_STREAM", NULL);
	} else if (text_after(word, "-X") || text_ends_with(word, "-options")) {
		/* The value is an option of another tool. */
		if (!strchr(word, '=') && (*at)[1])
			++*at;
	} else {
		strvec_push(as_gcc, word);
	}
}

void nvcc_options_respell(const struct strvec *options, struct strvec *as_gcc)
{
	for (char *const *at = options->items; at && *at; at++)
		respell(&at, as_gcc);
}
