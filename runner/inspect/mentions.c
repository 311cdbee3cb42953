#include "inspect/mentions.h"

#include <sys/param.h>

#include "util/text.h"

#define NAME_CHARACTERS LETTERS DIGITS "._+-"

enum { STEM_MAX = 100, VERSION_MAX = 30, NAMES_MAX = 1000 };

/* `at` is the offset of a ".so". */
static void add_names_around(struct span data, uint64_t at, struct strvec *names)
{
	char text[STEM_MAX + VERSION_MAX + 1] = "";
	size_t before = MIN(at, STEM_MAX), after = MIN(data.length - at, VERSION_MAX);
	if (!span_read(data, at - before, text, before + after))
		return;
	const char *version = text + before + strlen(".so");
	if (*version && (*version != '.' || !version_is_valid(version + 1, 1, 4)))
		return;
	/* The linker lets one string be the end of another, so any "lib" may be the start. */
	for (size_t start = before; start-- && text[start] && strchr(NAME_CHARACTERS, text[start]);)
		if (text_after(text + start, "lib"))
			strvec_push_new(names, text + start);
}

static bool may_hold_strings(const struct section *section)
{
	const GElf_Shdr *header = &section->header;
	return header->sh_type == SHT_PROGBITS && header->sh_flags & SHF_ALLOC &&
	       !(header->sh_flags & SHF_EXECINSTR) && !strstr(section->name, "fatbin");
}

static void search(struct span data, struct strvec *names)
{
	for (uint64_t at = span_find_text(data, 0, ".so");
	     at < data.length && names->count < NAMES_MAX; at = span_find_text(data, at + 1, ".so"))
		add_names_around(data, at, names);
}

void mentions_list(const struct elf_file *elf, struct strvec *names)
{
	if (!elf->sections)
		search(elf->span, names);
	struct section section;
	for (size_t index = 1; elf_section(elf, index, &section); index++)
		if (may_hold_strings(&section))
			search(section.contents, names);
}
