#include "lock/keys.h"

#include <string.h>

#include "recipe/limit.h"
#include "recipe/torch.h"
#include "util/strbuf.h"

const char *const layer_names[LAYERS_ALL] = {
	"base",	  "baseline", "compiler", "cuda",   "tools",   "packages",
	"ccache", "pip",      "test-pip", "repair", "support", "root",
};

enum stage lock_stage_of(int slot)
{
	if (slot == LAYER_PACKAGES || slot >= SLOT_ORIGIN)
		return STAGE_EARLY;
	return slot == LAYER_TEST_PIP || slot == SLOT_PREFETCH ? STAGE_LATE : STAGE_MAIN;
}

static void add_all(struct strvec *to, const struct strvec *more)
{
	strvec_each (item, more)
		strvec_push_new(to, item);
}

void lock_requirements(struct strvec *requirements, const struct cell *cell, enum layer layer)
{
	add_all(requirements, &cell->pip);
	add_all(requirements,
		layer == LAYER_PIP ? &cell->wheel.requires : &cell->wheel.dependencies);
	if (layer == LAYER_TEST_PIP)
		add_all(requirements, &cell->test_pip);
	strvec_sort(requirements);
}

enum clone_depth lock_clone_depth(const struct cell *cell, const struct origin *origin)
{
	return !origin->name && cell->git ? CLONE_HISTORY
	       : origin->replaces.count	  ? CLONE_TIP
					  : CLONE_NO_REPOSITORY;
}

static void add_part(struct strbuf *key, const char *label, const char *value)
{
	if (value && *value)
		strbuf_addf(key, "; %s%s", label, value);
}

static void add_list(struct strbuf *key, const char *label, const struct strvec *items)
{
	auto_free char *list = strvec_join(items, ", ");
	add_part(key, label, list);
}

static bool cell_has(const struct cell *cell, int slot)
{
	switch (slot) {
	case LAYER_BASE:
	case LAYER_BASELINE:
	case LAYER_COMPILER:
		return true;
	case LAYER_CUDA:
		return cell->cuda;
	case LAYER_TOOLS:
		return cell->tools.count;
	case LAYER_PACKAGES:
		return cell->packages.count || cell->python;
	case LAYER_CCACHE:
		return cell->cache;
	case LAYER_PIP:
		return cell->pip.count || cell->wheel.requires
		.count;
	case LAYER_TEST_PIP:
		return cell->test_pip.count || cell->wheel.dependencies.count ||
		       (cell->pip.count && (cell->wheel.dir || cell->clean));
	case LAYER_REPAIR:
		return cell->wheel.dir;
	case SLOT_PREFETCH:
		return cell->scripts[STEP_PREFETCH];
	default:
		return slot >= SLOT_ORIGIN && slot < SLOT_ORIGIN + (int)cell->origins.count;
	}
}

static void add_layer(struct strbuf *key, const struct cell *cell, enum layer layer)
{
	bool is_pip = layer == LAYER_PIP || layer == LAYER_TEST_PIP;
	strbuf_adds(key, layer_names[layer]);
	if (layer == LAYER_COMPILER)
		strbuf_addf(key, " %s %s", cell->compiler.family, cell->compiler.version.text);
	if (layer == LAYER_CUDA)
		strbuf_addf(key, " %s", cell->cuda);
	add_part(key, "glibc ", cell->glibc);

	if (layer == LAYER_COMPILER) {
		add_part(key, "gcc ",
			 same(cell->compiler.family, "gcc") ? NULL : cell->compiler.gcc.text);
		add_part(key, "", cell->fortran ? "fortran" : NULL);
	} else if (layer == LAYER_CUDA) {
		add_list(key, "from ", &cell->from);
		add_part(key, "from ", cell->installed);
		add_list(key, "", &cell->libraries);
		add_part(key, "for torch's ", torch_use(cell));
	} else if (layer == LAYER_TOOLS) {
		add_list(key, "", &cell->tools);
	} else if (layer == LAYER_PACKAGES || is_pip) {
		bool by_cuda = cell->cuda && (cell->packages.count || (is_pip && torch_use(cell)));
		add_part(key, "cuda ", by_cuda ? cell->toolkit.minor.text : NULL);
		add_part(key, "python ", cell->python);
		add_list(key, is_pip ? "beside " : "", &cell->packages);
	}
	if (is_pip) {
		auto_clear(strvec) struct strvec requirements = STRVEC_INIT;
		lock_requirements(&requirements, cell, layer);
		add_part(key, "index ", cell->pip_index_shown);
		add_list(key, "", &requirements);
	}
}

static void add_origin(struct strbuf *key, const struct cell *cell, const struct origin *origin)
{
	static const char *const depths[] = {NULL, "with its repository", "with its history"};
	strbuf_addf(key, "source %s", origin->shown);
	add_part(key, "rev ", origin->rev);
	add_part(key, "sha256 ", origin->sha256);
	add_part(key, "", origin->is_git ? depths[lock_clone_depth(cell, origin)] : NULL);
}

/* Which of the project's files count is known only once it has run: see the set's `inputs`. */
static void add_prefetch(struct strbuf *key, const struct cell *cell)
{
	struct digest digest = DIGEST_INIT;
	digest_add_field(&digest, cell->scripts[STEP_PREFETCH]);
	strvec_each (variable, &cell->variables)
		digest_add_field(&digest, variable);
	for (size_t i = 0; i < json_array_size(cell->patches); i++)
		digest_add_field(&digest,
				 json_get_text(json_array_get(cell->patches, i), "sha256"));
	for (int slot = 0; slot < SLOTS; slot++) {
		auto_free char *other =
			slot == LAYER_TOOLS || slot >= SLOT_ORIGIN ? lock_key(cell, slot) : NULL;
		if (other)
			digest_add_field(&digest, other);
	}
	strbuf_addf(key, "prefetch; %s; %.16s", cell->name, digest_finish(&digest).hex);
}

char *lock_key(const struct cell *cell, int slot)
{
	if (!cell_has(cell, slot))
		return NULL;
	struct strbuf key = STRBUF_INIT;
	if (slot >= SLOT_ORIGIN)
		add_origin(&key, cell, &cell->origins.items[slot - SLOT_ORIGIN]);
	else if (slot == SLOT_PREFETCH)
		add_prefetch(&key, cell);
	else
		add_layer(&key, cell, slot);
	if (slot == LAYER_CUDA && !cell->installed)
		add_part(&key, "for sm_", limit_deciding_arch(cell).text);
	return strbuf_take(&key);
}

char *lock_key_for_any_arch(const struct cell *cell)
{
	struct strbuf key = STRBUF_INIT;
	add_layer(&key, cell, LAYER_CUDA);
	return strbuf_take(&key);
}

bool lock_key_has_toolkit_of(const char *key, const struct cell *cell)
{
	auto_free char *start = xasprintf("cuda %s; glibc %s", cell->cuda, cell->glibc);
	return version_in(key, start);
}

bool lock_key_has_all(const char *key)
{
	auto_clear(strvec) struct strvec items = STRVEC_INIT;
	strvec_split(&items, key, ";,");
	return strvec_has(&items, "all");
}

struct short_text lock_key_arch(const char *key)
{
	const char *last = strrchr(key, ';');
	const char *arch = last ? text_after(last, "; for sm_") : NULL;
	return version_cut(arch ? arch : "", 1);
}
