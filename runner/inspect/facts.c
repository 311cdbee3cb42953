#include "inspect/facts.h"

#include "util/text.h"

enum { SYMBOLS_KEPT = 5 };

static const char *const kind_names[BINARY_KINDS] = {
	[BINARY_UNKNOWN] = "",
	[BINARY_PROGRAM] = "program",
	[BINARY_LIBRARY] = "library",
	[BINARY_OBJECT] = "object",
	[BINARY_STATIC_LIBRARY] = "static library",
	[BINARY_THIN_ARCHIVE] = "thin archive",
	[BINARY_FATBIN] = "fat binary",
	[BINARY_CUBIN] = "cubin",
	[BINARY_PTX] = "PTX",
	[BINARY_FOREIGN] = "foreign",
	[BINARY_DAMAGED] = "damaged",
	[BINARY_UNREAD] = "unread",
	[BINARY_MISSING] = "missing",
};

/* Where a fact is stored: in the facts themselves, or in their member `group`. */
struct member {
	const char *group;
	const char *name;
};

#define DEVICE "device"
#define LINKING "linking"
#define VERSIONS "versions"
#define LACKS_VERSION "lacks_version"

static const struct member text_members[TEXT_FACTS] = {
	[FACT_ERROR] = {NULL, "error"},
	[FACT_PLATFORM] = {NULL, "platform"},
	[FACT_ARCHIVE] = {NULL, "archive"},
	[FACT_SONAME] = {NULL, "soname"},
	[FACT_LACKS_MEMBER] = {NULL, "lacks_member"},
	[FACT_LACKS_PART] = {NULL, "lacks_part"},
	[FACT_NEEDED_BY] = {NULL, "needed_by"},
	[FACT_LIES_AT] = {NULL, "lies_at"},
	[FACT_CUDA_VERSION] = {DEVICE, "cuda"},
	[FACT_PTX_VERSION] = {DEVICE, "ptx"},
};

static const struct member list_members[LIST_FACTS] = {
	[FACT_NEEDS] = {NULL, "needs"},
	[FACT_RPATH] = {NULL, "rpath"},
	[FACT_BOX_RPATH] = {NULL, "box_rpath"},
	[FACT_UNLINKED] = {NULL, "unlinked"},
	[FACT_DEVICE_LINKS] = {NULL, "device_links"},
	[FACT_NOT_SEEN] = {NULL, "not_seen"},
	[FACT_SETS] = {DEVICE, "sets"},
	[FACT_LIBRARY_SETS] = {DEVICE, "library_sets"},
	[FACT_DEFINED_VERSIONS] = {LINKING, "defines"},
	[FACT_THIN_MEMBERS] = {LINKING, "members"},
};

static const struct member KIND = {NULL, "kind"};
static const struct member MISSES = {NULL, "misses"}; /* Library -> path. */
static const struct member EMBEDDED = {NULL, "embedded"};
static const struct member RUNS_ON = {NULL, "runs_on"};
static const struct member LACKED_VERSION = {LACKS_VERSION, "version"};
static const struct member LACKING_LIBRARY = {LACKS_VERSION, "library"};
static const struct member RUNPATH = {LINKING, "runpath"};
static const struct member WANTS = {LINKING, "wants"};	      /* Library -> versions. */
static const struct member IMAGES = {DEVICE, "images"};	      /* Image -> bytes. */
static const struct member SET_MEMBERS = {DEVICE, "members"}; /* Image set -> member. */
/* In the object that VERSIONS has for each family. */
static const struct member FAMILY_VERSION = {NULL, "version"};
static const struct member FAMILY_SYMBOLS = {NULL, "symbols"};

static const json_t *get(const json_t *facts, struct member member)
{
	const json_t *holder = member.group ? json_object_get(facts, member.group) : facts;
	return json_object_get(holder, member.name);
}

static const char *get_text(const json_t *facts, struct member member)
{
	const char *text = json_string_value(get(facts, member));
	return text ? text : "";
}

static json_t *ensure_holder(json_t *facts, struct member member)
{
	return member.group ? json_ensure(facts, member.group, json_object) : facts;
}

static json_t *ensure(json_t *facts, struct member member, json_t *(*make)(void))
{
	return json_ensure(ensure_holder(facts, member), member.name, make);
}

/* Takes over the value. */
static void put(json_t *facts, struct member member, json_t *value)
{
	json_object_set_new(ensure_holder(facts, member), member.name, value);
}

static void drop(json_t *facts, struct member member)
{
	json_t *holder = member.group ? json_object_get(facts, member.group) : facts;
	json_object_del(holder, member.name);
}

const char *binary_kind_name(enum binary_kind kind)
{
	return kind_names[kind];
}

enum binary_kind facts_kind(const json_t *facts)
{
	const char *name = get_text(facts, KIND);
	for (enum binary_kind kind = 0; kind < BINARY_KINDS; kind++)
		if (same(name, kind_names[kind]))
			return kind;
	return BINARY_UNKNOWN;
}

void facts_set_kind(json_t *facts, enum binary_kind kind)
{
	put(facts, KIND, json_text(kind_names[kind]));
}

const char *facts_text(const json_t *facts, enum text_fact fact)
{
	return get_text(facts, text_members[fact]);
}

bool facts_has_text(const json_t *facts, enum text_fact fact)
{
	return get(facts, text_members[fact]) != NULL;
}

void facts_set_text(json_t *facts, enum text_fact fact, const char *text)
{
	put(facts, text_members[fact], json_text(text));
}

void facts_list(const json_t *facts, enum list_fact fact, struct strvec *items)
{
	json_get_texts(get(facts, list_members[fact]), items);
}

size_t facts_count(const json_t *facts, enum list_fact fact)
{
	return json_array_size(get(facts, list_members[fact]));
}

const char *facts_first(const json_t *facts, enum list_fact fact)
{
	return json_string_value(json_array_get(get(facts, list_members[fact]), 0));
}

bool facts_contain(const json_t *facts, enum list_fact fact, const char *item)
{
	const json_t *list = get(facts, list_members[fact]);
	for (size_t i = 0; i < json_array_size(list); i++)
		if (same(json_string_value(json_array_get(list, i)), item))
			return true;
	return false;
}

void facts_append(json_t *facts, enum list_fact fact, const char *item)
{
	json_array_append_new(ensure(facts, list_members[fact], json_array), json_text(item));
}

void facts_add_new(json_t *facts, enum list_fact fact, const char *item)
{
	json_add_new_text(ensure(facts, list_members[fact], json_array), item);
}

void facts_set_list(json_t *facts, enum list_fact fact, const struct strvec *items)
{
	put(facts, list_members[fact], json_texts(items));
}

void facts_drop_list(json_t *facts, enum list_fact fact)
{
	drop(facts, list_members[fact]);
}

static struct member family_member(const char *family)
{
	return (struct member){VERSIONS, family};
}

const char *facts_version(const json_t *facts, const char *family)
{
	return get_text(get(facts, family_member(family)), FAMILY_VERSION);
}

bool facts_has_version(const json_t *facts, const char *family)
{
	return get(facts, family_member(family)) != NULL;
}

bool facts_has_any_version(const json_t *facts)
{
	return json_object_get(facts, VERSIONS) != NULL;
}

void facts_list_version_symbols(const json_t *facts, const char *family, struct strvec *symbols)
{
	json_get_texts(get(get(facts, family_member(family)), FAMILY_SYMBOLS), symbols);
}

void facts_raise_version(json_t *facts, const char *family, const char *version, const char *symbol)
{
	json_t *known = ensure(facts, family_member(family), json_object);
	int order = version_compare(version, get_text(known, FAMILY_VERSION));
	if (order > 0) {
		put(known, FAMILY_VERSION, json_text(version));
		put(known, FAMILY_SYMBOLS, json_array());
	}
	json_t *symbols = json_object_get(known, FAMILY_SYMBOLS.name);
	if (order >= 0 && symbol && symbols && json_array_size(symbols) < SYMBOLS_KEPT)
		json_add_new_text(symbols, symbol);
}

const char *facts_miss(const json_t *facts, const char *library)
{
	return json_string_value(json_object_get(get(facts, MISSES), library));
}

void facts_list_misses(const json_t *facts, struct strvec *libraries)
{
	json_get_keys(get(facts, MISSES), libraries);
}

void facts_set_miss(json_t *facts, const char *library, const char *path)
{
	json_set_text(ensure(facts, MISSES, json_object), library, path);
}

bool facts_lacked_version(const json_t *facts, struct lacked_version *lacked)
{
	lacked->version = get_text(facts, LACKED_VERSION);
	lacked->library = get_text(facts, LACKING_LIBRARY);
	return get(facts, LACKED_VERSION) != NULL;
}

void facts_set_lacked_version(json_t *facts, struct lacked_version lacked)
{
	put(facts, LACKED_VERSION, json_text(lacked.version));
	put(facts, LACKING_LIBRARY, json_text(lacked.library));
}

bool facts_has_runpath(const json_t *facts)
{
	return get(facts, RUNPATH) != NULL;
}

void facts_set_runpath(json_t *facts)
{
	put(facts, RUNPATH, json_true());
}

void facts_list_wanted_versions(const json_t *facts, const char *library, struct strvec *versions)
{
	json_get_texts(json_object_get(get(facts, WANTS), library), versions);
}

void facts_add_wanted_version(json_t *facts, const char *library, const char *version)
{
	/* A name that is not UTF-8 must be spelt as it is in FACT_NEEDS. */
	auto_json json_t *key = json_text(library);
	json_t *wants = ensure(facts, WANTS, json_object);
	json_add_new_text(json_ensure(wants, json_string_value(key), json_array), version);
}

void facts_drop_linking(json_t *facts)
{
	json_object_del(facts, LINKING);
}

bool facts_has_device(const json_t *facts)
{
	return json_object_get(facts, DEVICE) != NULL;
}

void facts_ensure_device(json_t *facts)
{
	json_ensure(facts, DEVICE, json_object);
}

void facts_copy_device(json_t *facts, const json_t *from)
{
	json_object_set_new(facts, DEVICE, json_deep_copy(json_object_get(from, DEVICE)));
}

void facts_list_images(const json_t *facts, struct strvec *images)
{
	json_get_keys(get(facts, IMAGES), images);
}

size_t facts_count_images(const json_t *facts)
{
	return json_object_size(get(facts, IMAGES));
}

json_int_t facts_image_size(const json_t *facts, const char *image)
{
	return json_integer_value(json_object_get(get(facts, IMAGES), image));
}

void facts_add_image(json_t *facts, const char *image, json_int_t size)
{
	json_int_t total = facts_image_size(facts, image) + size;
	json_object_set_new(ensure(facts, IMAGES, json_object), image, json_integer(total));
}

bool facts_have_same_images(const json_t *first, const json_t *second)
{
	return json_equal(get(first, IMAGES), get(second, IMAGES));
}

const char *facts_member_with_set(const json_t *facts, const char *set)
{
	return json_get_text(get(facts, SET_MEMBERS), set);
}

void facts_note_member_with_set(json_t *facts, const char *set, const char *member)
{
	json_t *members = ensure(facts, SET_MEMBERS, json_object);
	if (!json_object_get(members, set))
		json_set_text(members, set, member);
}

const json_t *facts_embedded(const json_t *facts)
{
	return get(facts, EMBEDDED);
}

json_t *facts_ensure_embedded(json_t *facts)
{
	return ensure(facts, EMBEDDED, json_object);
}

void facts_drop_embedded(json_t *facts)
{
	drop(facts, EMBEDDED);
}

void facts_set_runs_on(json_t *facts, json_t *runs_on)
{
	put(facts, RUNS_ON, runs_on);
}

const struct platform *facts_platform(const json_t *facts)
{
	const struct platform *named = platform_find(facts_text(facts, FACT_PLATFORM));
	return named ? named : platform_default();
}

void facts_set_platform(json_t *facts, const struct platform *platform)
{
	if (platform != platform_default())
		facts_set_text(facts, FACT_PLATFORM, platform->name);
}
