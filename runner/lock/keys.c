#include "lock/keys.h"

#include <string.h>

#include "channel/origins.h"
#include "lock/key_text.h"
#include "recipe/limit.h"
#include "recipe/pip_item.h"
#include "recipe/python_view.h"
#include "recipe/target.h"
#include "recipe/torch.h"

enum stage lock_stage_of(int slot)
{
	if (slot_is_layer(slot))
		return layer_row(slot)->stage;
	return slot == SLOT_PREFETCH ? STAGE_LATE : STAGE_EARLY;
}

static bool cell_has(const struct cell *cell, int slot)
{
	if (slot_is_layer(slot))
		return layer_is_pinned(slot) && layer_row(slot)->is_in(cell);
	if (slot == SLOT_PREFETCH)
		return cell->scripts[STEP_PREFETCH] != NULL;
	if (slot_is_use(slot))
		return slot - SLOT_USE < (int)cell->uses.count &&
		       cell->uses.items[slot - SLOT_USE].kind == USE_FOLDER;
	return slot_is_origin(slot) && slot - SLOT_ORIGIN < (int)cell->origins.count;
}

/* NULL for an empty list. */
static char *joined(const struct strvec *items)
{
	return items->count ? strvec_join(items, ", ") : NULL;
}

/* The default platform is not named, since locks from before platforms name none. */
static char *name_of(const struct platform *platform)
{
	return platform == platform_default() ? NULL : xstrdup(platform->name);
}

/* "aarch64", "aarch64 on x86_64" or "Jetson aarch64 on x86_64". */
static char *platform_of(const struct cell *cell, int slot)
{
	enum layer_side side = SIDE_BOTH;
	if (slot_is_layer(slot))
		side = layer_row(slot)->side;
	else if (slot_is_use(slot))
		side = SIDE_TARGET;
	if (side != SIDE_BOTH)
		return name_of(side == SIDE_BUILDER ? cell->builder : cell->platform);
	const char *board = slot == LAYER_CUDA && target_is_jetson(cell) ? "Jetson " : "";
	if (cell_is_cross(cell))
		return xasprintf("%s%s on %s", board, cell->platform->name, cell->builder->name);
	return *board ? xasprintf("%s%s", board, cell->platform->name) : name_of(cell->platform);
}

const char *lock_key_host(const struct key_fields *key)
{
	if (!key->platform)
		return platform_default()->name;
	const char *space = strrchr(key->platform, ' ');
	return space ? space + 1 : key->platform;
}

static void fill_compiler(struct key_fields *key, const struct cell *cell)
{
	key->name = xstrdup(cell->compiler.family);
	key->version = xstrdup(cell->compiler.version.text);
	if (!same(cell->compiler.family, "gcc"))
		key->gcc = xstrdup(cell->compiler.gcc.text);
	if (cell->fortran)
		key->items = xstrdup("fortran");
}

static void fill_toolkit(struct key_fields *key, const struct cell *cell)
{
	key->version = xstrdup(cell->cuda);
	key->from = cell->installed ? xstrdup(cell->installed) : joined(&cell->from);
	key->items = joined(&cell->libraries);
	key->has_all_libraries = strvec_has(&cell->libraries, "all");
	key->torch_use = xstrdup(torch_use(cell));
}

static void fill_python(struct key_fields *key, const struct cell *cell)
{
	if (cell->cuda && cell->packages.count)
		key->cuda = xstrdup(cell->toolkit.minor.text);
	key->python = xstrdup(cell->python);
}

static void fill_wheels(struct key_fields *key, const struct cell *cell)
{
	if (cell->cuda && (cell->packages.count || torch_use(cell)))
		key->cuda = xstrdup(cell->toolkit.minor.text);
	key->python = xstrdup(cell->python);
	auto_clear(python_view) struct python_view view = python_view_of(cell);
	auto_clear(strvec) struct strvec beside = STRVEC_INIT;
	strvec_extend(&beside, &cell->packages);
	if (view.dir)
		strvec_pushf(&beside, "an environment with torch %s",
			     view.torch ? view.torch : "none");
	key->beside = joined(&beside);
	key->index = xstrdup(cell->pip_index_shown);
}

/* A toolkit's fields are without its arch. */
static struct key_fields layer_fields(const struct cell *cell, enum layer layer)
{
	struct key_fields key = {
		.slot = layer, .glibc = xstrdup(cell->glibc), .platform = platform_of(cell, layer)};
	auto_clear(strvec) struct strvec asked = STRVEC_INIT;
	layer_list_asked(&asked, cell, layer);
	switch (layer_row(layer)->asks) {
	case ASKS_LIST:
		key.items = joined(&asked);
		break;
	case ASKS_PYTHON_AND_LIST:
		fill_python(&key, cell);
		key.items = joined(&asked);
		break;
	case ASKS_PYTHON:
		key.python = xstrdup(cell->python);
		break;
	case ASKS_WHEELS:
		fill_wheels(&key, cell);
		if (layer == LAYER_TEST_PIP && cell->cuda && torch_is_only_for_tests(cell))
			replace_text(&key.cuda, xstrdup(cell->toolkit.minor.text));
		pip_items_shorten(&asked);
		key.items = joined(&asked);
		break;
	case ASKS_COMPILER:
		fill_compiler(&key, cell);
		break;
	case ASKS_TOOLKIT:
		fill_toolkit(&key, cell);
		break;
	}
	return key;
}

/* An origin has the same files on every platform, so its key names none. */
static struct key_fields origin_fields(const struct origin *origin, enum clone_depth depth)
{
	static const char *const depths[] = {
		[CLONE_NO_REPOSITORY] = NULL,
		[CLONE_TIP] = "with its repository",
		[CLONE_HISTORY] = "with its history",
	};
	return (struct key_fields){
		.slot = SLOT_ORIGIN,
		.name = xstrdup(origin->shown),
		.rev = xstrdup(origin->rev),
		.sha256 = xstrdup(origin->sha256),
		.items = channel_of_origin(origin)->has_revisions ? xstrdup(depths[depth]) : NULL,
	};
}

/* It names the glibc, since the folder is pinned only if it fits that. */
static struct key_fields use_fields(const struct cell *cell, const struct use *use)
{
	return (struct key_fields){
		.slot = SLOT_USE,
		.name = xstrdup(use->name),
		.glibc = xstrdup(cell->glibc),
		.platform = platform_of(cell, SLOT_USE),
		.from = xstrdup(use->shown),
	};
}

/* The project's files are not in it: which of them the step reads is known only once it has run. */
static struct key_fields prefetch_fields(const struct cell *cell)
{
	struct digest digest = DIGEST_INIT;
	digest_add_field(&digest, cell->scripts[STEP_PREFETCH]);
	/* Two recipes that share a lock may have the same step, and other files for it to read. */
	if (cell->use_name)
		digest_add_field(&digest, cell->use_name);
	strvec_each (variable, &cell->variables)
		digest_add_field(&digest, variable);
	strvec_each (name, &cell->unset)
		digest_add_field(&digest, name);
	for (size_t i = 0; i < json_array_size(cell->patches); i++)
		digest_add_field(&digest,
				 json_get_text(json_array_get(cell->patches, i), "sha256"));
	auto_free char *tools = lock_key(cell, LAYER_TOOLS);
	if (tools)
		digest_add_field(&digest, tools);
	for (size_t i = 0; i < cell->origins.count; i++) {
		auto_free char *origin = lock_key(cell, SLOT_ORIGIN + (int)i);
		digest_add_field(&digest, origin);
	}
	return (struct key_fields){
		.slot = SLOT_PREFETCH,
		.platform = platform_of(cell, SLOT_PREFETCH),
		.items = xasprintf("%s; %.16s", cell->name, digest_finish(&digest).hex),
	};
}

struct key_fields lock_key_fields(const struct cell *cell, int slot)
{
	if (slot_is_origin(slot)) {
		const struct origin *origin = &cell->origins.items[slot - SLOT_ORIGIN];
		return origin_fields(origin, origins_clone_depth(cell, origin));
	}
	if (slot == SLOT_PREFETCH)
		return prefetch_fields(cell);
	if (slot_is_use(slot))
		return use_fields(cell, &cell->uses.items[slot - SLOT_USE]);
	struct key_fields key = layer_fields(cell, slot);
	if (slot == LAYER_CUDA && !cell->installed) {
		struct short_text arch = limit_deciding_arch(cell);
		key.arch = *arch.text ? xstrdup(arch.text) : NULL;
	}
	return key;
}

char *lock_key(const struct cell *cell, int slot)
{
	if (!cell_has(cell, slot))
		return NULL;
	auto_clear(key_fields) struct key_fields key = lock_key_fields(cell, slot);
	return key_text_print(&key);
}

char *lock_key_for_any_arch(const struct cell *cell)
{
	auto_clear(key_fields) struct key_fields key = layer_fields(cell, LAYER_CUDA);
	return key_text_print(&key);
}

char *lock_key_for_any_torch(const struct cell *cell)
{
	auto_clear(key_fields) struct key_fields key = layer_fields(cell, LAYER_TEST_PIP);
	if (!cell->packages.count && torch_is_only_for_tests(cell))
		cleanup_free(&key.cuda);
	return key_text_print(&key);
}

char *lock_key_at_depth(const struct cell *cell, int slot, enum clone_depth depth)
{
	const struct origin *origin = &cell->origins.items[slot - SLOT_ORIGIN];
	auto_clear(key_fields) struct key_fields key = origin_fields(origin, depth);
	return key_text_print(&key);
}
