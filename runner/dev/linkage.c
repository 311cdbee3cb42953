#include "dev/linkage.h"

#include "dev/files.h"
#include "inspect/mentions.h"
#include "util/text.h"

struct walk {
	struct digest *digest;
	const json_t *known;
	json_t *learned;
};

/* Libraries, folders and versions have one of these signs in their names, and symbols do not. */
static void list_loader_strings(const struct elf_file *elf, struct bytes file, struct strvec *names)
{
	struct section dynamic, strings;
	if (!elf_find_section(elf, SHT_DYNAMIC, &dynamic) ||
	    !elf_section(elf, dynamic.header.sh_link, &strings) || !strings.contents.length)
		return;
	const char *at = file.data + strings.header.sh_offset;
	for (const char *end = at + strings.contents.length; at < end;) {
		size_t length = strnlen(at, end - at);
		if (at + length < end && strpbrk(at, "./$"))
			strvec_push(names, at);
		at += length + 1;
	}
}

static struct sha256 digest_of_binary(const struct tree_entry *file)
{
	struct error ignored = ERROR_INIT;
	auto_clear(mapping) struct bytes bytes = {0};
	auto_clear(elf_file) struct elf_file elf = {0};
	if (file_map_at(file->dir_fd, file->name, &bytes, &ignored) < 0 ||
	    elf_file_open(&elf, span_of(bytes), &ignored) < 0)
		return (struct sha256){""};
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	list_loader_strings(&elf, bytes, &names);
	mentions_list(&elf, &names);
	strvec_sort(&names);
	auto_free char *text = strvec_join(&names, "\n");
	return digest_of(text, strlen(text));
}

static int add_file(const struct tree_entry *file, void *context, struct error *err)
{
	(void)err;
	struct walk *walk = context;
	digest_add_field(walk->digest, file->path);
	digest_add(walk->digest, &file->st.st_mode, sizeof(file->st.st_mode));
	bool may_be_loaded = (file->st.st_mode & S_IXUSR) || strstr(file->name, ".so");
	if (!S_ISREG(file->st.st_mode) || !may_be_loaded)
		return 0;
	auto_free char *stamp =
		xasprintf("%llu %lld %lld", (unsigned long long)file->st.st_ino,
			  (long long)file->st.st_size, (long long)files_ctime(&file->st));
	const char *known = json_string_value(json_object_get(walk->known, stamp));
	auto_free char *hex = xstrdup(known ? known : digest_of_binary(file).hex);
	digest_add_field(walk->digest, hex);
	json_set_text(walk->learned, stamp, hex);
	return 0;
}

int linkage_add(struct digest *digest, const char *out, const json_t *known, json_t *learned,
		struct error *err)
{
	struct walk walk = {.digest = digest, .known = known, .learned = learned};
	return tree_walk(out, add_file, &walk, err);
}
