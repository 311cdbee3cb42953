#include "unit.h"

#include "inspect/compat.h"
#include "recipe/cpu.h"

TEST(an_old_compiler_gets_the_highest_arm_level_that_it_knows)
{
	static const char *const cases[][2] = {{"14", "-march=armv9-a"},
					       {"11", "-march=armv8.2-a+fp16+dotprod"},
					       {"7", "-march=armv8.2-a"}};
	const struct cpu_level *level = cpu_level(platform_find("aarch64"), "armv9-a");
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_free char *options = cpu_options(level, "gcc", cases[i][0]);
		EXPECT_TEXT(options, cases[i][1]);
	}
}

TEST(the_name_of_an_arm_machine_is_answered_with_its_level)
{
	static const char *const cases[][2] = {{"Xavier", "'cpu = armv8.2-a'"},
					       {"orin", "'cpu = armv8.2-a+fp16+dotprod'"},
					       {"grace", "'cpu = armv9-a'"}};
	for (size_t i = 0; i < COUNT(cases); i++) {
		struct error err = ERROR_INIT;
		auto_free char *name = cpu_parse(platform_find("aarch64"), cases[i][0], &err);
		CU_ASSERT_PTR_NULL(name);
		EXPECT_PART(err.message, cases[i][1]);
	}
}

TEST(arm_macros_give_a_level_and_its_extras)
{
	static const char *const steps[][2] = {
		{"__ARM_FEATURE_FMA", "armv8-a (NEON)"},
		{"__ARM_FEATURE_CRC32", "armv8-a (NEON) with crc32"},
		{"__ARM_FEATURE_ATOMICS", "armv8.2-a (LSE atomics)"},
		{"__ARM_FEATURE_SVE", "armv8.2-a (LSE atomics) with sve"},
		{"__ARM_FEATURE_SVE2", "armv9-a (SVE2)"},
		{"__ARM_FEATURE_MATMUL_INT8", "armv9-a (SVE2) with matmul_int8"},
	};
	auto_clear(cpu_need) struct cpu_need need = {
		.level = cpu_level(platform_find("aarch64"), NULL)};
	for (size_t i = 0; i < COUNT(steps); i++) {
		cpu_need_add_macro(&need, steps[i][0]);
		auto_free char *text = cpu_need_text(&need);
		EXPECT_TEXT(text, steps[i][1]);
	}
}

TEST(a_jetson_runs_its_own_machine_code_or_ptx)
{
	CU_ASSERT(compat_image_fits("sm_87", 87) && compat_image_fits("compute_80", 87));
	CU_ASSERT(!compat_image_fits("sm_80", 87) && !compat_image_fits("sm_87", 89));
	CU_ASSERT(!compat_image_fits("compute_100f", 101) && compat_image_fits("sm_120", 121));
}
