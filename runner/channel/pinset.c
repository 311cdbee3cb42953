#include "channel/pinset.h"

#include "util/text.h"

void key_fields_clear(struct key_fields *fields)
{
	char **texts[] = {&fields->name,   &fields->version,   &fields->glibc, &fields->platform,
			  &fields->gcc,	   &fields->from,      &fields->cuda,  &fields->python,
			  &fields->beside, &fields->index,     &fields->rev,   &fields->sha256,
			  &fields->items,  &fields->torch_use, &fields->arch};
	for (size_t i = 0; i < COUNT(texts); i++)
		cleanup_free(texts[i]);
}

void pinset_clear(struct pinset *set)
{
	cleanup_free(&set->key);
	key_fields_clear(&set->asked);
	cleanup_free(&set->release);
	cleanup_free(&set->version);
	strvec_clear(&set->tags);
	cleanup_free(&set->tag_id);
	strvec_clear(&set->needs);
	strvec_clear(&set->holds);
	cleanup_free(&set->newer_cxx);
	json_decref(take_ptr(&set->inputs));
	json_decref(take_ptr(&set->used_pins));
	json_decref(take_ptr(&set->passed_over));
	strvec_clear(&set->unindexed);
	strvec_clear(&set->backend_asks);
	cleanup_free(&set->outdated);
	pins_clear(&set->preferred);
	pinsets_clear(&set->sdists);
	pins_clear(&set->pins);
}

void pinset_list_all(const struct pinset *set, struct pins *pins)
{
	array_each (pin, &set->pins)
		pins_add_copy(pins, pin);
	array_each (build, &set->sdists)
		pinset_list_all(build, pins);
}

const struct pinset *pinsets_find(const struct pinsets *sets, const char *key)
{
	array_each (set, sets)
		if (same(set->key, key))
			return set;
	return NULL;
}

void pinsets_clear(struct pinsets *sets)
{
	array_each (set, sets)
		pinset_clear(set);
	cleanup_free(&sets->items);
	sets->count = 0;
}
