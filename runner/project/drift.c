#include "project/drift.h"

#include <fcntl.h>

#include "channel/adopt.h"
#include "channel/local.h"
#include "channel/origins.h"
#include "lock/agreement.h"
#include "project/host_folder.h"
#include "source/stamp.h"
#include "util/file.h"

void drift_context_clear(struct drift_context *context)
{
	reads_source_clear(&context->source);
}

static char *note_path(const struct store *store, const char *path)
{
	auto_free char *about = xasprintf("input %s", path);
	return xasprintf("%s/" STORE_CACHES "/stamp-%s" STORE_OWN_SUFFIX, store->settings->store,
			 digest_of(about, strlen(about)).hex);
}

/* Whether `path` was hashed when it had this very stamp; if so, `sha256` gets that hash. */
static bool recall(const struct store *store, const char *path, const struct sha256 *stamp,
		   struct sha256 *sha256)
{
	struct error ignored = ERROR_INIT;
	auto_free char *file = note_path(store, path);
	auto_json json_t *note = json_read(file, &ignored);
	const char *known = json_get_text(note, stamp->hex);
	if (!*stamp->hex || !digest_is_valid(known))
		return false;
	memcpy(sha256->hex, known, sizeof(sha256->hex));
	return true;
}

/* Errors are ignored: without the note, the file is only hashed again. */
static void remember(struct store *store, const char *path, const struct sha256 *stamp,
		     const struct sha256 *sha256)
{
	struct error ignored = ERROR_INIT;
	auto_free char *file = note_path(store, path);
	auto_json json_t *note = json_pack("{s:s}", stamp->hex, sha256->hex);
	if (*stamp->hex && store_begin(store, &ignored) == 0)
		json_write(note, file, &ignored);
}

static int hash_file(struct store *store, const char *given, struct sha256 *sha256,
		     struct error *err)
{
	auto_free char *path = path_absolute(given);
	struct stamp stamping = {0};
	struct stat st;
	if (stat(path, &st) < 0)
		return fail_errno(err, "cannot read %s", path);
	stamp_add(&stamping, path, &st);
	struct sha256 stamp = stamp_finish(&stamping);
	if (recall(store, path, &stamp, sha256))
		return 0;
	if (file_hash_at(AT_FDCWD, path, sha256, err) < 0)
		return -1;
	remember(store, path, &stamp, sha256);
	return 0;
}

static int stamp_entry(const struct tree_entry *entry, void *stamp, struct error *err)
{
	(void)err;
	stamp_add(stamp, entry->path, &entry->st);
	return 0;
}

static int toolkit_drift(struct store *store, const struct cell *cell, const struct pin *pin,
			 struct strbuf *change, struct error *err)
{
	if (!local_has_toolkit(cell))
		return 0;
	auto_free char *dir = path_absolute(cell->installed_dir);
	struct stamp stamping = {0};
	int walked = adopt_walk(dir, stamp_entry, &stamping, err);
	struct sha256 stamp = stamp_finish(&stamping);
	if (walked < 0)
		return fail_wrap(err, "the toolkit in %s", dir);
	struct sha256 now;
	if (!recall(store, dir, &stamp, &now)) {
		/* A pin has the hash of the store's copy, which the build will need anyway. */
		auto_clear(pins) struct pins copy = PINS_INIT;
		if (store_begin(store, err) < 0 ||
		    adopt_toolkit(store, dir, pin->version, &copy, err) < 0)
			return -1;
		now = copy.items[0].sha256;
		remember(store, dir, &stamp, &now);
	}
	if (!same(now.hex, pin->sha256.hex))
		strbuf_addf(change, "the toolkit in %s has changed", cell->installed);
	return 0;
}

static int wheels_drift(struct store *store, const struct cell *cell, const struct pinset *set,
			struct strbuf *change, struct error *err)
{
	array_each (pin, &set->pins) {
		/*
		 * A wheel that no page of the index links to is compared only if pip was offered
		 * that file when it chose the pin.
		 */
		auto_free char *path = strvec_has(&set->unindexed, pin->path)
					       ? local_wheel(cell, pin)
					       : local_indexed_wheel(cell, pin);
		struct sha256 now;
		if (!path)
			continue;
		if (hash_file(store, path, &now, err) < 0)
			return -1;
		bool passed_over = same(now.hex, json_get_text(set->passed_over, pin->path));
		if (!same(now.hex, pin->sha256.hex) && !passed_over) {
			strbuf_addf(change, "%s in %s has changed", pin->path,
				    cell->pip_index_shown);
			break;
		}
	}
	return 0;
}

static int named_wheels_drift(struct store *store, const struct cell *cell,
			      const struct pinset *set, struct strbuf *change, struct error *err)
{
	array_each (pin, &set->pins) {
		auto_free char *path = change->len ? NULL : local_named_wheel(cell, pin);
		struct sha256 now;
		if (path && hash_file(store, path, &now, err) < 0)
			return -1;
		if (path && !same(now.hex, pin->sha256.hex))
			strbuf_addf(change, "%s has changed", path);
	}
	return 0;
}

static int archive_drift(struct store *store, const struct origin *origin, const char *path,
			 const struct pin *pin, struct strbuf *change, struct error *err)
{
	struct sha256 now;
	if (hash_file(store, path, &now, err) < 0)
		return -1;
	if (!same(now.hex, pin->sha256.hex))
		strbuf_addf(change, "the archive %s has changed", origin->shown);
	return 0;
}

static int origin_drift(struct store *store, const struct cell *cell, const struct origin *origin,
			const struct pinset *set, struct strbuf *change, struct error *err)
{
	auto_free char *contradiction = origins_contradiction(origin, set);
	if (contradiction) {
		strbuf_adds(change, contradiction);
		return 0;
	}
	auto_free char *path = local_origin(origin);
	if (!path)
		return 0;
	const struct channel *channel = channel_of(set->pins.items);
	if (channel->find_drift)
		return channel->find_drift(cell, origin, path, set, change, err);
	return archive_drift(store, origin, path, set->pins.items, change, err);
}

static void add_digest(json_t *digests, const char *name, const struct pinset *set)
{
	if (!set)
		return;
	struct digest digest = DIGEST_INIT;
	array_each (pin, &set->pins)
		digest_add_field(&digest, pin->sha256.hex);
	auto_free char *start = xstrndup(digest_finish(&digest).hex, 16);
	json_put(digests, name, json_string(start));
}

json_t *drift_used_pins(const struct cell *cell, const struct cell_pins *pins)
{
	json_t *digests = json_object();
	for (size_t i = 0; i < cell->origins.count; i++) {
		const char *name = cell->origins.items[i].name;
		auto_free char *label = name ? xasprintf("[fetch %s]", name) : xstrdup("'source'");
		add_digest(digests, label, pins->of[SLOT_ORIGIN + i]);
	}
	add_digest(digests, "'packages'", pins->of[LAYER_PACKAGES]);
	add_digest(digests, "'pip'", pins->of[LAYER_PIP]);
	if (cell->installed)
		add_digest(digests, "'from'", pins->of[LAYER_CUDA]);
	return digests;
}

static int prefetch_drift(struct drift_context *context, const struct cell *cell,
			  const struct pinset *set, struct strbuf *change, struct error *err)
{
	struct cell_pins pins;
	lock_pins_of(context->lock, cell, &pins);
	auto_json json_t *now = drift_used_pins(cell, &pins);
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	auto_clear(strvec) struct strvec changed = STRVEC_INIT;
	json_get_keys(now, &names);
	json_get_keys(set->used_pins, &names);
	strvec_each (name, &names)
		if (!same(json_get_text(now, name), json_get_text(set->used_pins, name)))
			strvec_push(&changed, name);
	if (cell->source &&
	    reads_compare(set->inputs, cell, &context->source, context->store, &changed, err) < 0)
		return -1;
	if (changed.count) {
		auto_free char *list = reads_describe(set->inputs, &changed);
		strbuf_addf(change, "what prefetch used has changed: %s", list);
	}
	return 0;
}

int drift_find(void *context, const struct cell *cell, int slot, const struct pinset *set,
	       struct strbuf *change, struct error *err)
{
	struct store *store = ((struct drift_context *)context)->store;
	const struct lock *lock = ((struct drift_context *)context)->lock;
	auto_free char *disagreement = agreement_objection(lock, cell, slot);
	if (disagreement) {
		strbuf_adds(change, disagreement);
		return 0;
	}
	if (slot_is_use(slot))
		return host_folder_drift(&cell->uses.items[slot - SLOT_USE], set, cell, store,
					 change, err);
	if (slot_is_origin(slot))
		return origin_drift(store, cell, &cell->origins.items[slot - SLOT_ORIGIN], set,
				    change, err);
	if (slot == SLOT_PREFETCH && set->inputs)
		return prefetch_drift(context, cell, set, change, err);
	if (slot == LAYER_CUDA)
		return toolkit_drift(store, cell, set->pins.items, change, err);
	if (!slot_has_wheels(slot))
		return 0;
	if (set->outdated) {
		strbuf_adds(change, set->outdated);
		return 0;
	}
	if (wheels_drift(store, cell, set, change, err) < 0)
		return -1;
	return named_wheels_drift(store, cell, set, change, err);
}
