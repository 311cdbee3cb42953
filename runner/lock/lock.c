#include "lock/lock.h"

#include <string.h>

#include "lock/key_text.h"
#include "recipe/value.h"
#include "util/file.h"

static struct pinset *find(const struct lock *lock, const char *key)
{
	array_each (set, lock)
		if (same((*set)->key, key))
			return *set;
	return NULL;
}

const struct pinset *lock_find(const struct lock *lock, const char *key)
{
	return find(lock, key);
}

struct pinset *lock_find_to_change(struct lock *lock, const char *key)
{
	return find(lock, key);
}

void lock_put(struct lock *lock, struct pinset *set)
{
	struct pinset *place = find(lock, set->key);
	if (!place) {
		place = xmalloc(sizeof(*place));
		*array_push(lock) = place;
	}
	pinset_clear(place);
	*place = *set;
	*set = (struct pinset){0};
	pins_sort(&place->pins);
}

void lock_remove(struct lock *lock, size_t index)
{
	pinset_clear(lock->items[index]);
	cleanup_free(&lock->items[index]);
	lock->items[index] = lock->items[--lock->count];
}

static const struct pinset *find_or_stand_in(const struct lock *lock, const struct cell *cell,
					     int slot, const char *key)
{
	const struct pinset *set = lock_find(lock, key);
	if (!set && slot == LAYER_TEST_PIP) {
		auto_free char *older = lock_key_for_any_torch(cell);
		return lock_find(lock, older);
	}
	if (set || slot != LAYER_CUDA)
		return set;
	auto_free char *general = lock_key_for_any_arch(cell);
	set = lock_find(lock, general);
	return set && !set->for_key_only ? set : NULL;
}

const struct pinset *lock_find_for(const struct lock *lock, const struct cell *cell, int slot)
{
	auto_free char *key = lock_key(cell, slot);
	return key ? find_or_stand_in(lock, cell, slot, key) : NULL;
}

bool lock_pins_of(const struct lock *lock, const struct cell *cell, struct cell_pins *pins)
{
	bool complete = true;
	for (int slot = 0; slot < SLOTS; slot++) {
		auto_free char *key = lock_key(cell, slot);
		pins->of[slot] = key ? find_or_stand_in(lock, cell, slot, key) : NULL;
		if (key && !pins->of[slot])
			complete = false;
	}
	return complete;
}

void lock_rekey_prefetch(struct lock *lock, const struct cell *cell)
{
	if (!cell->scripts[STEP_PREFETCH])
		return;
	array_each (set, lock) {
		if ((*set)->asked.slot != SLOT_PREFETCH)
			continue;
		key_fields_clear(&(*set)->asked);
		(*set)->asked = lock_key_fields(cell, SLOT_PREFETCH);
		replace_text(&(*set)->key, key_text_print(&(*set)->asked));
	}
}

void lock_clear(struct lock *lock)
{
	while (lock->count)
		lock_remove(lock, lock->count - 1);
	cleanup_free(&lock->items);
}

char *lock_path(const struct recipe *recipe)
{
	auto_free char *name = xasprintf("%s.lock", recipe->stem);
	return path_join(recipe->dir, name);
}

static json_t *add_json(json_t *sets, const struct pinset *set)
{
	json_t *json = json_pack("{s:o}", "archives", pins_to_json(&set->pins));
	if (set->release)
		json_set_text(json, "release", set->release);
	if (set->version)
		json_set_text(json, "version", set->version);
	if (set->has_cxx)
		json_object_set_new(json, "has_cxx", json_true());
	if (set->old_abi)
		json_object_set_new(json, "old_abi", json_true());
	if (set->tags.count)
		json_object_set_new(json, "tags", json_texts(&set->tags));
	if (set->tag_id)
		json_set_text(json, "tag_id", set->tag_id);
	if (set->needs.count)
		json_object_set_new(json, "needs", json_texts(&set->needs));
	if (set->holds.count)
		json_object_set_new(json, "holds", json_texts(&set->holds));
	if (set->newer_cxx)
		json_set_text(json, "newer_cxx", set->newer_cxx);
	array_each (build, &set->sdists)
		add_json(json_ensure(json, "sdists", json_object), build);
	json_put(sets, set->key, json);
	return json;
}

json_t *lock_to_json(const struct lock *lock)
{
	json_t *sets = json_object();
	array_each (set, lock) {
		json_t *json = add_json(sets, *set);
		if ((*set)->for_key_only)
			json_object_set_new(json, "for_key_only", json_true());
		if ((*set)->inputs)
			json_object_set(json, "inputs", (*set)->inputs);
		if (json_object_size((*set)->used_pins))
			json_object_set(json, "used_pins", (*set)->used_pins);
		if (json_object_size((*set)->passed_over))
			json_object_set(json, "passed_over", (*set)->passed_over);
		if ((*set)->unindexed.count)
			json_object_set_new(json, "unindexed", json_texts(&(*set)->unindexed));
		if ((*set)->backend_asks.count)
			json_object_set_new(json, "backend_asks",
					    json_texts(&(*set)->backend_asks));
	}
	return sets;
}

json_t *cell_pins_to_json(const struct cell_pins *pins)
{
	json_t *sets = json_object();
	for (int position = 0; position < SLOTS; position++) {
		const struct pinset *set = pins->of[slot_at(position)];
		if (set)
			add_json(sets, set);
	}
	return sets;
}

static int read_version(char **slot, const json_t *json, const char *member, struct error *err)
{
	const char *text = json_get_text(json, member);
	*slot = *text ? xstrdup(text) : NULL;
	return *text && !version_is_valid(text, 1, 5) ? fail(err, "has no valid %s", member) : 0;
}

static json_t *read_object(const json_t *json, const char *member)
{
	json_t *object = json_object_get(json, member);
	return json_is_object(object) ? json_incref(object) : NULL;
}

static int read_sdists(struct pinset *set, const json_t *json, struct error *err)
{
	array_each (pin, &set->pins) {
		const json_t *about = json_object_get(json_object_get(json, "sdists"), pin->name);
		if (!about)
			continue;
		struct pinset *build = array_push(&set->sdists);
		*build =
			(struct pinset){.key = xstrdup(pin->name),
					.old_abi = json_is_true(json_object_get(about, "old_abi"))};
		if (channel_read_pins(&build->pins, json_object_get(about, "archives"), err) < 0 ||
		    read_sdists(build, about, err) < 0)
			return fail_wrap(err, "the sdist of %s", pin->name);
	}
	return 0;
}

/* They go to pip as lines of a file, so none may be an option or an address. */
static int read_backend_asks(struct pinset *set, const json_t *json, struct error *err)
{
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	json_get_texts(json_object_get(json, "backend_asks"), &lines);
	strvec_each (line, &lines)
		if (value_requirements(&set->backend_asks, line, err) < 0)
			return -1;
	return 0;
}

static int read_set(struct lock *lock, const char *key, const json_t *json, struct error *err)
{
	auto_clear(pinset) struct pinset set = {
		.key = xstrdup(key),
		.asked = key_text_read(key),
		.has_cxx = json_is_true(json_object_get(json, "has_cxx")),
		.old_abi = json_is_true(json_object_get(json, "old_abi")),
		.for_key_only = json_is_true(json_object_get(json, "for_key_only")),
		.tag_id = xstrdup(json_string_value(json_object_get(json, "tag_id"))),
		.newer_cxx = xstrdup(json_string_value(json_object_get(json, "newer_cxx"))),
		.inputs = read_object(json, "inputs"),
		.used_pins = read_object(json, "used_pins"),
		.passed_over = read_object(json, "passed_over"),
	};
	json_get_texts(json_object_get(json, "tags"), &set.tags);
	json_get_texts(json_object_get(json, "needs"), &set.needs);
	json_get_texts(json_object_get(json, "holds"), &set.holds);
	json_get_texts(json_object_get(json, "unindexed"), &set.unindexed);
	if (read_version(&set.release, json, "release", err) < 0 ||
	    read_version(&set.version, json, "version", err) < 0 ||
	    channel_read_pins(&set.pins, json_object_get(json, "archives"), err) < 0 ||
	    read_sdists(&set, json, err) < 0 || read_backend_asks(&set, json, err) < 0)
		return -1;
	int slot = set.asked.slot;
	if (!set.version && (slot == LAYER_CUDA || slot == LAYER_COMPILER))
		return fail(err, "has no version");
	/* conda-forge's packages may meet all of pip's requirements. */
	if (!set.pins.count && !slot_has_wheels(slot))
		return fail(err, "lists no archive");
	lock_put(lock, &set);
	return 0;
}

int lock_from_json(struct lock *lock, const json_t *sets, struct error *err)
{
	if (!json_is_object(sets))
		return fail_usage(err, "it has no \"pins\"");
	const char *key;
	json_t *json;
	json_each (sets, key, json) {
		if (read_set(lock, key, json, err) < 0) {
			err->status = EXIT_USAGE;
			return fail_wrap(err, "\"%s\"", key);
		}
	}
	return 0;
}

const char *lock_json_key_of(const json_t *sets, int slot)
{
	const char *key;
	json_t *json;
	json_each (sets, key, json) {
		auto_clear(key_fields) struct key_fields asked = key_text_read(key);
		if (asked.slot == slot)
			return key;
	}
	return NULL;
}

int lock_read(struct lock *lock, const char *path, struct error *err)
{
	if (!path_exists(path))
		return 0;
	static const char cure[] = "Restore it, or move it away and run 'cudabox lock'.";
	auto_json json_t *document = json_read(path, err);
	if (!document)
		return fail_advise(err, cure);
	if (json_check_document(document, path, "lock", LOCK_FORMAT, err) < 0)
		return -1;
	if (lock_from_json(lock, json_object_get(document, "pins"), err) == 0)
		return 0;
	fail_wrap(err, "%s is damaged", path);
	return fail_advise(err, cure);
}

int lock_write(const struct lock *lock, const char *path, struct error *err)
{
	auto_json json_t *document = json_document("lock", LOCK_FORMAT);
	json_object_set_new(document, "pins", lock_to_json(lock));
	/* If the lock is a link, the file that it points to is replaced. */
	auto_free char *real = path_absolute(path);
	return json_write(document, real, err);
}
