/*
 * The table of a recipe's keys. A row says all that there is to know of a key: how a recipe spells
 * it, how its value is parsed, and which field of the cell holds the result. keys.c records that
 * field in the manifest and frees it, so a key cannot shape a build without being on record.
 *
 * To add a key, add a field to struct cell, a value to enum key, and a row to key_table.c.
 */
#pragma once

#include "recipe/cell.h"

enum field_type { FIELD_NONE, FIELD_TEXT, FIELD_FLAG, FIELD_LIST, FIELD_JSON };

/* Where a member of struct cell, struct origin or struct use lies, and what it holds. */
struct field {
	enum field_type type;
	size_t offset;
};

/* What a row's parser works on. */
struct key_input {
	const struct setting *setting;
	const char *value; /* The setting's value, with ${cuda} and the like put in. */
	const char *dir;   /* The recipe's folder, which relative paths start from. */
	struct cell *cell;
	struct origin *origin; /* NULL unless the row is `of_origin`. */
	struct use *use;       /* NULL unless the row is `of_use`. */
	/* The row's field. The pointers of the other types are NULL. */
	char **text;
	bool *flag;
	struct strvec *list;
};

struct key_row {
	const char *section;
	const char *name; /* NULL if the recipe chooses the name, or the key has none. */
	/* ini_plain(), ini_text() or ini_script(): they differ in what they take for a comment. */
	char *(*strip_comments)(const char *value);

	/* Checks the value and stores it. Every row has a parser, unless matrix.c reads the key. */
	int (*parse)(const struct key_input *in, struct error *err);
	bool read_by_matrix;
	bool parses_empty; /* For other keys, an empty value is the same as no setting. */
	bool one_per_line; /* The list is recorded with newlines, since its items hold commas. */

	bool of_origin;	      /* The fields are members of struct origin, not of struct cell. */
	bool of_use;	      /* They are members of struct use. */
	struct field field;   /* What the parser sets, and the manifest records. */
	struct field shown;   /* A copy without credentials, which is recorded in its place. */
	struct field also[2]; /* More fields that the parser sets. They are only freed. */

	/* Gives the text to record, where that is not simply the field. NULL records nothing. */
	char *(*format)(const struct cell *cell);
	/* The reason, for a key that the manifest's copy of the recipe leaves out. */
	const char *unrecorded;
};

/* A cell reads its keys in this order, so the order decides which of two mistakes is reported. */
extern const struct key_row key_table[KEY_COUNT];
