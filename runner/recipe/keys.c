#include "recipe/keys.h"

#include "recipe/key_table.h"

const char *key_section(enum key key)
{
	return key_table[key].section;
}

const char *key_name(enum key key)
{
	return key_table[key].name;
}

bool key_find(const char *section, const char *name, enum key *key)
{
	for (enum key each = 0; each < KEY_COUNT; each++) {
		bool is_in_section = !section || same(key_section(each), section);
		if (is_in_section && same(key_name(each), name)) {
			*key = each;
			return true;
		}
	}
	return false;
}

/* Here and below, `owner` is the cell, origin or use that the field is a member of. */
static void point_at_field(struct key_input *in, void *owner, struct field field)
{
	void *member = (char *)owner + field.offset;
	if (field.type == FIELD_TEXT)
		in->text = member;
	else if (field.type == FIELD_FLAG)
		in->flag = member;
	else if (field.type == FIELD_LIST)
		in->list = member;
}

int keys_parse(struct cell *cell, const struct setting *setting, const char *value, const char *dir,
	       struct error *err)
{
	const struct key_row *row = &key_table[setting->key];
	if (row->read_by_matrix || (!*value && !row->parses_empty))
		return 0;
	struct key_input in = {.setting = setting, .value = value, .dir = dir, .cell = cell};
	if (row->of_origin) {
		in.origin = origins_get(&cell->origins, setting->item);
		point_at_field(&in, in.origin, row->field);
	} else if (row->of_use) {
		in.use = uses_get(&cell->uses, setting->item);
		point_at_field(&in, in.use, row->field);
	} else {
		point_at_field(&in, cell, row->field);
	}
	return row->parse(&in, err);
}

static struct field recorded_field(const struct key_row *row)
{
	return row->shown.type != FIELD_NONE ? row->shown : row->field;
}

/* The row's field as a recipe would spell it. NULL or "" if it is not set. */
static char *format_field(const struct key_row *row, const void *owner)
{
	struct field field = recorded_field(row);
	const void *member = (const char *)owner + field.offset;
	switch (field.type) {
	case FIELD_TEXT:
		return xstrdup(*(char *const *)member);
	case FIELD_FLAG:
		return *(const bool *)member ? xstrdup("yes") : NULL;
	case FIELD_LIST:
		return strvec_join(member, row->one_per_line ? "\n" : ", ");
	default:
		bug("the row of '%s' in [%s] does not say what to record", row->name, row->section);
	}
}

static void record_text(json_t *json, const char *section, const char *name, const char *text)
{
	if (text && *text)
		json_set_text(json_ensure(json, section, json_object), name, text);
}

/* The project's own origin has the keys of [project], and each other one those of [fetch NAME]. */
static void record_origins(json_t *json, const struct key_row *row, const struct cell *cell)
{
	bool is_of_fetch = same(row->section, "fetch");
	array_each (origin, &cell->origins) {
		auto_free char *text = format_field(row, origin);
		if (origin->name && is_of_fetch) {
			auto_free char *section = xasprintf("fetch %s", origin->name);
			record_text(json, section, row->name, text);
		} else if (!origin->name && !is_of_fetch) {
			record_text(json, row->section, row->name, text);
		}
	}
}

static void record_uses(json_t *json, const struct key_row *row, const struct cell *cell)
{
	array_each (use, &cell->uses) {
		auto_free char *text = format_field(row, use);
		auto_free char *section = xasprintf("use %s", use->name);
		record_text(json, section, row->name, text);
	}
}

/* Where the recipe chooses the names their order counts, so they are an array of NAME=VALUE. */
static void record_pairs(json_t *json, const struct key_row *row, const struct cell *cell)
{
	const struct strvec *pairs =
		(const void *)((const char *)cell + recorded_field(row).offset);
	if (pairs->count)
		json_object_set_new(json, row->section, json_texts(pairs));
}

json_t *cell_to_json(const struct cell *cell)
{
	json_t *json = json_object();
	for (enum key key = 0; key < KEY_COUNT; key++) {
		const struct key_row *row = &key_table[key];
		if (row->unrecorded)
			continue;
		if (row->of_origin) {
			record_origins(json, row, cell);
		} else if (row->of_use) {
			record_uses(json, row, cell);
		} else if (!row->name) {
			record_pairs(json, row, cell);
		} else {
			auto_free char *text =
				row->format ? row->format(cell) : format_field(row, cell);
			record_text(json, row->section, row->name, text);
		}
	}
	return json;
}

static void clear_field(void *owner, struct field field)
{
	void *member = (char *)owner + field.offset;
	if (field.type == FIELD_TEXT)
		cleanup_free(member);
	else if (field.type == FIELD_LIST)
		strvec_clear(member);
	else if (field.type == FIELD_JSON)
		json_decref(take_ptr(member));
}

static void clear_row(void *owner, const struct key_row *row)
{
	clear_field(owner, row->field);
	clear_field(owner, row->shown);
	for (size_t i = 0; i < COUNT(row->also); i++)
		clear_field(owner, row->also[i]);
}

void keys_clear_origins(struct cell *cell)
{
	array_each (origin, &cell->origins) {
		for (enum key key = 0; key < KEY_COUNT; key++)
			if (key_table[key].of_origin)
				clear_row(origin, &key_table[key]);
		cleanup_free(&origin->name);
	}
	cleanup_free(&cell->origins.items);
	cell->origins.count = 0;
}

static void clear_uses(struct cell *cell)
{
	array_each (use, &cell->uses) {
		for (enum key key = 0; key < KEY_COUNT; key++)
			if (key_table[key].of_use)
				clear_row(use, &key_table[key]);
		cleanup_free(&use->name);
		json_decref(use->record);
	}
	cleanup_free(&cell->uses.items);
	cell->uses.count = 0;
}

void keys_clear(struct cell *cell)
{
	for (enum key key = 0; key < KEY_COUNT; key++)
		if (!key_table[key].of_origin && !key_table[key].of_use)
			clear_row(cell, &key_table[key]);
	keys_clear_origins(cell);
	clear_uses(cell);
}
