#include "inspect/compare.h"

#include <string.h>

#include "inspect/elf.h"
#include "inspect/members.h"
#include "util/text.h"

enum { DEPTH_MAX = 4, SECTIONS_SHOWN = 4 };

static char *describe(struct bytes a, struct bytes b, int depth);

static bool equal(struct bytes a, struct bytes b)
{
	return a.length == b.length && (!a.length || memcmp(a.data, b.data, a.length) == 0);
}

static char *describe_elf(struct bytes a, struct bytes b)
{
	auto_clear(elf) Elf *first = elf_open(a);
	auto_clear(elf) Elf *second = elf_open(b);
	if (!first || !second)
		return NULL;
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	for (size_t index = 1; names.count <= SECTIONS_SHOWN; index++) {
		struct bytes ours = {0}, theirs = {0};
		const char *name = elf_section(first, index, &ours),
			   *other = elf_section(second, index, &theirs);
		if (!same(name, other))
			return xasprintf("section %s, which only one has", name ? name : other);
		if (!name)
			break;
		if (!equal(ours, theirs))
			strvec_push(&names, names.count < SECTIONS_SHOWN ? name : "...");
	}
	auto_free char *list = strvec_join(&names, ", ");
	return names.count ? xasprintf("section%s %s", text_plural(names.count), list) : NULL;
}

/* NULL at the end, and where it is no archive. */
static const char *next_member(struct members *members)
{
	struct error ignored = ERROR_INIT;
	return members_next(members, &ignored) > 0 && members_read(members, SIZE_MAX, &ignored) == 0
		       ? members->name
		       : NULL;
}

static char *describe_archive(struct bytes a, struct bytes b, int depth)
{
	auto_clear(members) struct members first = members_open(a);
	auto_clear(members) struct members second = members_open(b);
	for (;;) {
		const char *name = next_member(&first), *other = next_member(&second);
		if (!same(name, other))
			return xasprintf("the list of members, at %s", name ? name : other);
		if (!name)
			return NULL;
		if (!equal(members_bytes(&first), members_bytes(&second))) {
			auto_free char *inside =
				describe(members_bytes(&first), members_bytes(&second), depth + 1);
			return xasprintf("member %s, %s", name, inside);
		}
		if (first.mtime != second.mtime)
			return xasprintf("member %s, its time", name);
		if (first.mode != second.mode)
			return xasprintf("member %s, its mode", name);
	}
}

static char *describe(struct bytes a, struct bytes b, int depth)
{
	char *where = describe_elf(a, b);
	if (!where && depth < DEPTH_MAX)
		where = describe_archive(a, b, depth);
	size_t offset = 0;
	while (!where && offset < a.length && offset < b.length && a.data[offset] == b.data[offset])
		offset++;
	return where ? where : xasprintf("from byte %zu", offset);
}

char *compare_bytes(struct bytes a, struct bytes b)
{
	return describe(a, b, 0);
}
