#include "box/paths.h"

#include <ctype.h>
#include <gnu/libc-version.h>
#include <string.h>

#include "util/strbuf.h"

#define NAME_CHARACTERS LETTERS DIGITS "._+-"

/* A path starts a word, or follows an option such as -I. */
static bool may_start(const char *text, const char *at)
{
	if (at == text || (at - text >= 2 && at[-2] == '-' && isalpha((unsigned char)at[-1]) &&
			   (at - text == 2 || !isalnum((unsigned char)at[-3]))))
		return true;
	return (unsigned char)at[-1] < 0x80 && !strchr(NAME_CHARACTERS "/~})*]", at[-1]);
}

/* Returns how much of the text at `at` it has replaced. */
static size_t replace_one(struct strbuf *result, const struct strvec *places, const char *at)
{
	strvec_each (place, places) {
		size_t length = strcspn(place, "=");
		if (strncmp(at, place, length) == 0 &&
		    (!at[length] || !strchr(NAME_CHARACTERS, at[length]))) {
			strbuf_adds(result, place + length + 1);
			return length;
		}
	}
	strbuf_addc(result, *at);
	return 1;
}

char *paths_translate(const struct box *box, const struct strvec *places, const char *text)
{
	if (!box_is_bare(box))
		return xstrdup(text);
	auto_clear(strvec) struct strvec all = STRVEC_INIT;
	if (places)
		strvec_extend(&all, places);
	for (enum layer layer = 0; layer < LAYER_ROOT; layer++) {
		auto_free char *dir = box_layer_dir(box, layer);
		if (layer != LAYER_CUDA)
			strvec_pushf(&all, BOX_LAYERS "/%s=%s", layer_names[layer], dir);
		else
			strvec_pushf(&all, BOX_CUDA "=%s", dir),
				strvec_pushf(&all, BOX_CUDA "-%s=%s", box->cell->toolkit.minor.text,
					     dir);
	}
	auto_free char *root = box_layer_dir(box, LAYER_ROOT);
	strvec_pushf(&all, "/usr/bin=%s/usr/bin", root);
	strvec_pushf(&all, "/usr/lib64=%s/usr/lib64", root);
	strvec_pushf(&all, "/bin=%s/usr/bin", root);

	struct strbuf result = STRBUF_INIT;
	for (const char *at = text; *at;) {
		if (*at == '/' && may_start(text, at))
			at += replace_one(&result, &all, at);
		else
			strbuf_addc(&result, *at++);
	}
	return strbuf_take(&result);
}

int paths_check(const struct box *box, struct error *err)
{
	const char *const dirs[] = {box->settings->store, box->settings->work};
	for (size_t i = 0; box_is_bare(box) && i < COUNT(dirs); i++)
		if (!text_is_made_of(dirs[i], NAME_CHARACTERS "/@") || strlen(dirs[i]) > 100)
			return fail_usage(err,
					  "--isolation paths writes %s into commands, so it must "
					  "be short and free "
					  "of spaces and signs; set %s",
					  dirs[i], i ? "CUDABOX_WORK" : "CUDABOX_STORE");
	if (box_is_bare(box) && version_compare(box->cell->glibc, gnu_get_libc_version()) > 0)
		return fail_usage(
			err,
			"with --isolation paths the build runs on this host's glibc %s, which is "
			"older than the recipe's %s; set 'glibc = 2.17' in [host]",
			gnu_get_libc_version(), box->cell->glibc);
	return 0;
}
