#include "outputs/shipped.h"

#include <fcntl.h>

#include "inspect/elf.h"
#include "inspect/facts.h"
#include "util/text.h"

struct code {
	int fd;
	struct span text;
	bool is_program;
};

static void code_clear(struct code *code)
{
	cleanup_close(&code->fd);
}

/* False if the file has no .text that can be read. */
static bool code_open(struct code *code, const char *path)
{
	struct error ignored = ERROR_INIT;
	struct span span;
	auto_clear(elf_file) struct elf_file elf = {0};
	code->fd = span_open_at(&span, AT_FDCWD, path, &ignored);
	if (code->fd < 0 || elf_file_open(&elf, span, &ignored) < 0)
		return false;
	GElf_Phdr segment;
	code->is_program =
		elf.header.e_type == ET_EXEC || elf_find_segment(&elf, PT_INTERP, &segment);
	for (size_t index = 1; index < elf.sections; index++) {
		struct section section;
		if (elf_section(&elf, index, &section) && same(section.name, ".text")) {
			code->text = section.contents;
			return true;
		}
	}
	return false;
}

static bool may_have_code(const char *out, const char *output, const struct code *wanted)
{
	auto_free char *name = json_name_to_bytes(output);
	auto_free char *path = path_join(out, name);
	auto_clear(code) struct code code = {.fd = -1};
	/* A member of an archive cannot be opened, and so stays in doubt. */
	if (!code_open(&code, path))
		return true;
	return code.text.length == wanted->text.length &&
	       span_common_length(code.text, wanted->text) == code.text.length;
}

bool shipped_may_be(const char *copy, const char *name, const char *out, const json_t *audit)
{
	auto_clear(code) struct code code = {.fd = -1};
	/* Outputs with no binary at all may hold the program in a form that the audit cannot read.
	 */
	if (!code_open(&code, copy) || !code.is_program || !json_object_size(audit))
		return true;
	const char *output;
	json_t *facts;
	json_each (audit, output, facts) {
		enum binary_kind kind = facts_kind(facts);
		if (kind == BINARY_UNREAD)
			return true;
		if (kind == BINARY_PROGRAM &&
		    (same(path_name(output), name) || may_have_code(out, output, &code)))
			return true;
	}
	return false;
}
