#include "unit.h"

#include "box/translate.h"
#include "recipe/env.h"

TEST(variables_expand_as_documented)
{
	static const char *const cases[][2] = {
		{"$A/${A}x", "1/1x"},
		{"$$A $ $1 ${A", "$A $ $1 ${A"},
		{"$ORIGIN/..", "$ORIGIN/.."},
		{"<$NONE>", "<>"},
		{"$(date) `date`", "$(date) `date`"},
	};
	auto_clear(strvec) struct strvec env = STRVEC_INIT;
	strvec_set(&env, "A", "1");
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_free char *value = env_expand(cases[i][0], &env, NULL);
		EXPECT_TEXT(value, cases[i][1]);
	}
}

TEST(each_isolation_is_found_by_its_own_name_and_is_whole)
{
	static const char *const names[] = {"namespaces", "paths"};
	for (size_t i = 0; i < COUNT(names); i++) {
		struct error err = ERROR_INIT;
		struct settings settings = SETTINGS_INIT;
		CU_ASSERT(settings_set_isolation(&settings, names[i], &err) == 0);
		const struct isolation *isolation = isolation_of(&settings);
		EXPECT_TEXT(isolation->name, names[i]);
		CU_ASSERT(isolation->seen_at && isolation->check && isolation->link_sysroot);
		/* A section that is missing would be passed over in silence. */
		CU_ASSERT(!isolation->variables || profile("variables", isolation->variables));
	}
}

TEST(each_layer_has_one_row_and_a_name_of_its_own)
{
	array_each (row, &all_layers) {
		CU_ASSERT_FATAL(row->name && row->is_in);
		CU_ASSERT(layer_row(row->layer) == row);
		/* A key's first word ends at a space or a semicolon, and these two are taken. */
		CU_ASSERT(text_is_made_of(row->name, LETTERS "-"));
		CU_ASSERT(!same(row->name, "source") && !same(row->name, "prefetch"));
		for (const struct layer_row *earlier = all_layers.items; earlier < row; earlier++)
			CU_ASSERT(!same(earlier->name, row->name));
	}
}

TEST(each_layers_row_is_whole)
{
	array_each (row, &all_layers) {
		CU_ASSERT(!row->sets_variables || profile("variables", row->name));
		if (!layer_is_pinned(row->layer)) {
			CU_ASSERT(row->assembly == ASSEMBLE_SUPPORT ||
				  row->assembly == ASSEMBLE_ROOT);
			continue;
		}
		/* These two are what a row gets that leaves the field out. */
		CU_ASSERT(row->blamed != KEY_NAME);
		CU_ASSERT(row->stage != STAGE_EARLY || row->layer == LAYER_PACKAGES ||
			  row->layer == LAYER_HOST_PYTHON);
		/* A box must be able to build without the sets of the last stage. */
		CU_ASSERT(row->stage != STAGE_LATE || row->is_for_tests_only);

		bool has_wheels = row->pinned_from == PINNED_FROM_PYPI;
		CU_ASSERT(has_wheels == (row->asks == ASKS_WHEELS));
		CU_ASSERT(has_wheels == (row->assembly == ASSEMBLE_WHEELS));
		if (has_wheels)
			CU_ASSERT(row->list_asked && (row->id_inputs & ID_PYTHON));
		if (row->asks == ASKS_LIST)
			CU_ASSERT(row->list_asked || row->glibc_packages ||
				  profile_value(profile("layers", row->name), "packages"));
	}
}

/* So no layers wait for each other in a loop, and each id is known before another takes it in. */
TEST(a_layer_stands_only_on_earlier_rows)
{
	array_each (row, &all_layers)
		array_each (below, &all_layers)
			CU_ASSERT(below < row || !layer_stands_on(row->layer, below->layer));
}

TEST(paths_mode_rewrites_only_whole_paths_of_the_box)
{
	static const char *const cases[][2] = {
		{"cp a /out/b", "cp a /real/b"},
		{"-I/out:/out", "-I/real:/real"},
		{"/output $HOME/out ./out", "/output $HOME/out ./out"},
	};
	struct error err = ERROR_INIT;
	struct settings settings = {.store = "store"};
	CU_ASSERT(settings_set_isolation(&settings, "paths", &err) == 0);
	const struct cell cell = {0};
	const struct box box = {
		.cell = &cell, .settings = &settings, .isolation = isolation_of(&settings)};
	auto_clear(strvec) struct strvec folders = STRVEC_INIT;
	strvec_set(&folders, "/out", "/real");
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_free char *text = translate_paths_with(&box, &folders, cases[i][0]);
		EXPECT_TEXT(text, cases[i][1]);
	}
}
