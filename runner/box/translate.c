#include "box/translate.h"

#include <ctype.h>
#include <string.h>

#include "box/uses.h"
#include "util/strbuf.h"

#define NAME_CHARACTERS LETTERS DIGITS "._+-"

/* As the path in -I/usr/include does. */
static bool follows_short_option(const char *text, const char *at)
{
	if (at - text < 2 || at[-2] != '-' || !isalpha((unsigned char)at[-1]))
		return false;
	return at - text == 2 || !isalnum((unsigned char)at[-3]);
}

/* Whether the slash at `at` starts a path, and is not in the middle of one, as in $HOME/bin. */
static bool starts_path(const char *text, const char *at)
{
	if (at == text || follows_short_option(text, at))
		return true;
	return (unsigned char)at[-1] < 0x80 && !strchr(NAME_CHARACTERS "/~})*]", at[-1]);
}

/* Appends the host path of the first folder that fits, else the slash. Returns the length used. */
static size_t replace_one(struct strbuf *result, const struct strvec *folders, const char *at)
{
	strvec_each (folder, folders) {
		size_t length = strcspn(folder, "=");
		if (strncmp(at, folder, length) == 0 &&
		    (!at[length] || !strchr(NAME_CHARACTERS, at[length]))) {
			strbuf_adds(result, folder + length + 1);
			return length;
		}
	}
	strbuf_addc(result, *at);
	return 1;
}

static void list_layer_folders(const struct box *box, struct strvec *folders)
{
	array_each (row, &all_layers) {
		if (row->mount == MOUNTED_AS_ROOT)
			continue;
		auto_free char *mount_point = box_layer_mount_point(row->layer);
		auto_free char *dir = box_layer_dir(box, row->layer);
		strvec_pushf(folders, "%s=%s", mount_point, dir);
		if (row->mount == MOUNTED_AS_TOOLKIT)
			strvec_pushf(folders, "%s-%s=%s", mount_point,
				     box->cell->toolkit.minor.text, dir);
	}
	auto_free char *root = box_layer_dir(box, LAYER_ROOT);
	strvec_pushf(folders, "/usr/bin=%s/usr/bin", root);
	strvec_pushf(folders, "/usr/lib64=%s/usr/lib64", root);
	strvec_pushf(folders, "/bin=%s/usr/bin", root);
}

/* They come first: a folder of the host stays where it is, even if that is below /tmp. */
static void list_use_folders(const struct box *box, struct strvec *folders)
{
	auto_clear(box_uses) struct box_uses uses = {0};
	box_list_uses(box, &uses);
	array_each (use, &uses) {
		strvec_pushf(folders, "%s=%s", use->mount_point, use->prefix);
		if (use->kind == USE_FOLDER)
			strvec_pushf(folders, "%s=%s", use->dir, use->dir);
	}
}

char *translate_paths_with(const struct box *box, const struct strvec *folders, const char *text)
{
	if (box->isolation->has_fixed_paths)
		return xstrdup(text);
	auto_clear(strvec) struct strvec all = STRVEC_INIT;
	list_use_folders(box, &all);
	strvec_extend(&all, folders);
	list_layer_folders(box, &all);

	struct strbuf result = STRBUF_INIT;
	for (const char *at = text; *at;) {
		if (*at == '/' && starts_path(text, at))
			at += replace_one(&result, &all, at);
		else
			strbuf_addc(&result, *at++);
	}
	return strbuf_take(&result);
}

char *translate_paths(const struct box *box, const char *text)
{
	const struct strvec none = STRVEC_INIT;
	return translate_paths_with(box, &none, text);
}
