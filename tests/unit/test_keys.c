/* No key of a recipe can shape a build without being part of what the manifest records. */
#include "unit.h"

#include "recipe/key_table.h"
#include "recipe/matrix.h"

#define HASH "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcde"

TEST(every_key_has_a_complete_row)
{
	for (enum key key = 0; key < KEY_COUNT; key++) {
		const struct key_row *row = &key_table[key];
		CU_ASSERT_FATAL(row->section && row->strip_comments);
		CU_ASSERT(row->read_by_matrix ? !row->parse : row->parse != NULL);
		CU_ASSERT(row->field.type != FIELD_NONE || row->format || row->unrecorded);
		if (row->unrecorded)
			CU_ASSERT(*row->unrecorded && !row->format);
		if (row->of_origin)
			CU_ASSERT(!row->format);
		if (!row->name && !row->unrecorded)
			CU_ASSERT(row->field.type == FIELD_LIST);
		for (enum key earlier = 0; earlier < key; earlier++)
			CU_ASSERT(!same(key_section(earlier), row->section) ||
				  !same(key_name(earlier), row->name));
	}
}

/* Two values for a key, and what else a recipe needs for them. Others take "a" and "b". */
static const struct sample {
	const char *first, *second, *context;
} samples[KEY_COUNT] = {
	[KEY_SOURCE] = {"https://host/a.git", "https://host/b.git", ""},
	[KEY_REV] = {"a", "b", "[project]\nsource = https://host/a.git\n"},
	[KEY_SHA256] = {HASH "0", HASH "1", "[project]\nsource = https://host/a.zip\n"},
	[KEY_VERSION] = {"12.6", "12.6.2", ""},
	[KEY_LIBRARIES] = {"cublas", "cufft", ""},
	[KEY_ARCH] = {"80", "90", ""},
	[KEY_FORCE_ARCH] = {"no", "yes", "[cuda cuda*]\narch = 80\n"},
	[KEY_FROM] = {"nvidia", "conda-forge", ""},
	[KEY_COMPILER] = {"gcc 12", "gcc 12.3", ""},
	[KEY_LANGUAGES] = {"c", "fortran", ""},
	[KEY_GLIBC] = {"2.17", "2.28", ""},
	[KEY_PLATFORM] = {"x86_64", "aarch64", ""},
#ifdef __aarch64__
	[KEY_CPU] = {"armv8-a", "armv9-a", ""},
#else
	[KEY_CPU] = {"x86-64", "x86-64-v3", ""},
#endif
	[KEY_CXX_RUNTIME] = {"baseline", "full", ""},
	[KEY_PYTHON] = {"3.11", "3.12", ""},
	[KEY_CACHE] = {"no", "yes", ""},
	[KEY_TEST_GPU] = {"yes", "auto", ""},
	[KEY_WHEEL_BUNDLE] = {"cublas", "torch", ""},
	[KEY_AUTO_REQUIRES] = {"no", "yes", ""},
	[KEY_CONFIG_SETTINGS] = {"a=1", "a=2", ""},
	[KEY_FETCH_SHA256] = {HASH "0", HASH "1", ""},
};

static struct sample sample_for(enum key key)
{
	if (samples[key].first)
		return samples[key];
	if (key_table[key].field.type == FIELD_FLAG)
		return (struct sample){"no", "yes", ""};
	return (struct sample){"a", "b", ""};
}

/* What a manifest would record of the cell. The key's section has a glob, and so overrides. */
static char *recorded_with(enum key key, const char *value, const char *context)
{
	const char *section = same(key_section(key), "fetch") ? "fetch x" : key_section(key);
	if (key_table[key].of_use)
		section = "use x";
	auto_free char *text =
		xasprintf("[cuda]\nversion = 12.6\n[build]\nbuild = make\n[test]\nrun = true\n"
			  "[fetch x]\nsource = https://host/x\n%s[%s *]\n%s = %s\n",
			  context, section, key_name(key) ? key_name(key) : "chosen", value);
	struct error err = ERROR_INIT;
	auto_clear(recipe) struct recipe recipe = RECIPE_INIT;
	auto_clear(matrix) struct matrix matrix = MATRIX_INIT;
	if (recipe_parse(&recipe, "r.ini", text, strlen(text), &err) == 0)
		matrix_expand(&matrix, &recipe, &err);
	EXPECT_TEXT(matrix.count == 1 ? "one cell" : err.message, "one cell");
	auto_json json_t *json = matrix.count ? cell_to_json(matrix.items) : json_object();
	return json_format(json);
}

TEST(changing_a_recorded_key_changes_the_cells_json)
{
	for (enum key key = 0; key < KEY_COUNT; key++) {
		bool has_one_value = key == KEY_PLATFORM && platform_host() != platform_default();
		if (key_table[key].unrecorded || has_one_value)
			continue;
		struct sample sample = sample_for(key);
		auto_free char *first = recorded_with(key, sample.first, sample.context);
		auto_free char *second = recorded_with(key, sample.second, sample.context);
		EXPECT_TEXT(same(first, second) ? first : "changed", "changed");
	}
}
