#include "unit.h"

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
