#include "recipe/pip_item.h"

#include "util/digest.h"
#include "util/text.h"

/* Where the item's path or hashes start, or else its end. */
static const char *find_options(const char *text)
{
	const char *options = strstr(text, PIP_ITEM_WHEEL);
	if (!options)
		options = strstr(text, PIP_ITEM_HASH);
	return options ? options : text + strlen(text);
}

struct pip_item pip_item_read(const char *text)
{
	struct pip_item item = {.kind = *text == '.' ? PIP_PROJECT : PIP_REQUIREMENT};
	if (text_after(text, PIP_ITEM_CONSTRAINT)) {
		item.kind = PIP_CONSTRAINT;
		text += strlen(PIP_ITEM_CONSTRAINT);
	}
	const char *options = find_options(text);
	item.requirement = xstrndup(text, options - text);
	item.wheel = xstrdup(text_after(options, PIP_ITEM_WHEEL));
	while ((options = text_after(options, PIP_ITEM_HASH))) {
		size_t length = strcspn(options, " ");
		strvec_push_owned(&item.hashes, xstrndup(options, length));
		options += length;
	}
	return item;
}

void pip_item_clear(struct pip_item *item)
{
	cleanup_free(&item->requirement);
	cleanup_free(&item->wheel);
	strvec_clear(&item->hashes);
}

void pip_items_select(struct strvec *requirements, const struct strvec *items,
		      enum pip_item_kind kind)
{
	strvec_each (text, items) {
		auto_clear(pip_item) struct pip_item item = pip_item_read(text);
		if (item.kind == kind)
			strvec_push_new(requirements, item.requirement);
	}
}

bool pip_items_list_extras(struct strvec *extras, const struct strvec *items)
{
	auto_clear(strvec) struct strvec projects = STRVEC_INIT;
	pip_items_select(&projects, items, PIP_PROJECT);
	strvec_each (project, &projects)
		strvec_split(extras, project + 1, "[,]");
	return projects.count > 0;
}

void pip_items_shorten(struct strvec *items)
{
	for (size_t i = 0; i < items->count; i++) {
		const char *text = items->items[i], *options = find_options(text);
		if (!*options)
			continue;
		int length = (int)(strchr(options, '=') - text);
		replace_text(&items->items[i], xasprintf("%.*s=%.12s", length, text,
							 digest_of(options, strlen(options)).hex));
	}
}
