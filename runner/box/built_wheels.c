#include "box/built_wheels.h"

#include "recipe/python_view.h"
#include "store/claim.h"
#include "util/embedded.h"

static void add_pins(struct digest *digest, const struct pinset *set)
{
	digest_add_field(digest, "");
	if (!set)
		return;
	array_each (pin, &set->pins)
		digest_add_field(digest, pin->sha256.hex);
	array_each (build, &set->sdists)
		add_pins(digest, build);
}

static void add_list(struct digest *digest, const struct strvec *list)
{
	digest_add_field(digest, "");
	strvec_each (item, list)
		digest_add_field(digest, item);
}

/* By pins and not by layers' ids, so that a clean box, which lacks some layers, gets the same. */
static void add_box(struct digest *digest, struct built_in box)
{
	static const enum layer layers[] = {LAYER_BASE, LAYER_BASELINE, LAYER_COMPILER,
					    LAYER_CUDA, LAYER_TOOLS,	LAYER_PACKAGES};
	const struct cell *cell = box.cell;
	for (size_t i = 0; i < COUNT(layers); i++)
		add_pins(digest, box.pins->of[layers[i]]);
	auto_free char *choices =
		xasprintf("%s %s %d %d %s", cell->platform->name, cell->cpu ? cell->cpu : "",
			  cell->force_arch, cell->old_abi, cxx_runtime_names[box.cxx_runtime]);
	digest_add_field(digest, choices);
	add_list(digest, &cell->archs);
	add_list(digest, &cell->variables);
	add_list(digest, &cell->unset);
	auto_clear(python_view) struct python_view view = python_view_of(cell);
	add_list(digest, &view.constraints);
	add_list(digest, &view.builds);
	digest_add(digest, &view.old_abi, sizeof(view.old_abi));
	digest_add_field(digest, embedded_text("runner/python/backend_needs.py"));
	digest_add_field(digest, embedded_text("runner/python/backend.py"));
}

void built_wheels_add_to_id(struct digest *id, struct built_in box, const struct pinset *set)
{
	if (!set->sdists.count)
		return;
	add_box(id, box);
	add_pins(id, set);
}

char *built_wheels_path(struct built_in box, const struct store *store, const struct pin *sdist,
			const struct pinset *build)
{
	struct digest digest = DIGEST_INIT;
	digest_add_field(&digest, sdist->sha256.hex);
	digest_add(&digest, &store->settings->isolation, sizeof(store->settings->isolation));
	add_box(&digest, box);
	add_pins(&digest, build);
	auto_free char *name = xasprintf("sdist-%s", digest_finish(&digest).hex);
	claim_one(store, STORE_CACHES, name);
	auto_free char *file = xasprintf("%s" STORE_OWN_SUFFIX, name);
	return store_own_path(store->settings, STORE_CACHES, file);
}
