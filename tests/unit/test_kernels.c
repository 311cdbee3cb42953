/* Matching kernels across toolkits, and judging what has changed. */
#include "unit.h"

#include "inspect/kernel_name.h"
#include "record/kernel_table.h"

TEST(a_kernel_has_one_name_with_every_toolkit)
{
	static const struct {
		const char *symbol, *name;
	} cases[] = {
		{"plain", "plain"},
		{"i", "i"},
		{"_ZN34_GLOBAL__N__2c23912c_4_k_cu_spills4tileILi256EEEvPi",
		 "(anonymous namespace)::tile<256>(int*)"},
		{"__nv_static_23__2c23912c_4_k_cu_spills__Z4statPi", "stat(int*)"},
		{"_ZN3cub1kINS_1TEEEvPS1_", "cub::k<cub::T>(cub::T*)"},
		{"_ZN3cub17CUB_200500_800_NS1kINS0_1TEEEvPS2_", "cub::k<cub::T>(cub::T*)"},
		{"_ZN3cub17CUB_300001_SM_8001kINS0_1TEEEvPS2_", "cub::k<cub::T>(cub::T*)"},
		{"_Z1kN4cuda3std3__44byteE", "k(cuda::std::byte)"},
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_free char *name = kernel_name(cases[i].symbol, true);
		EXPECT_TEXT(name, cases[i].name);
	}
	auto_free char *mangled = kernel_name("_ZN2v220THRUST_200500_800_NS1kEv", false);
	EXPECT_TEXT(mangled, "_ZN2v21kEv");
}

TEST(cubs_kernels_match_although_they_move_and_their_policies_change)
{
	auto_free char *old = kernel_name_for_matching(
		"cub::Reduce<cub::ReducePolicy<int, cuda::std::plus<void> >::Policy600, my::Op, "
		"cuda::std::__identity>(int*)");
	auto_free char *new = kernel_name_for_matching(
		"cub::detail::Reduce<cub::detail::policy_hub<int>::Policy1000, my::Op, "
		"cuda::std::identity>(int*)");
	EXPECT_TEXT(old, "cub::Reduce<POLICY, my::Op, identity>(int*)");
	EXPECT_TEXT(new, old);
	auto_free char *own = kernel_name_for_matching("my::k<cub::APolicy<1> >()");
	EXPECT_TEXT(own, "my::k<cub::APolicy<1> >()");
}

TEST(only_a_change_that_matters_makes_a_kernel_worse)
{
	static const struct {
		const char *arch;
		struct kernel_usage before, after;
		unsigned worse;
	} cases[] = {
		{"sm_80", {.registers = 33}, {.registers = 40}, 0},
		{"sm_80", {.registers = 32}, {.registers = 33}, WORSE_REGISTERS},
		{"sm_86", {.registers = 32}, {.registers = 40}, 0},
		{"sm_75", {.registers = 32}, {.registers = 64}, 0},
		{"sm_90a", {.registers = 128}, {.registers = 129}, WORSE_REGISTERS},
		{"sm_80", {.registers = 129}, {.registers = 128}, 0},
		{"sm_80",
		 {.registers = 40, .threads = 1024},
		 {.registers = 64, .threads = 1024},
		 0},
		{"sm_80", {.shared = 4096}, {.shared = 4224}, 0},
		{"sm_80", {.shared = 4096}, {.shared = 8192}, WORSE_SHARED},
		{"sm_80", {.stack = 256}, {.stack = 264}, 0},
		{"sm_80", {0}, {.stack = 8}, WORSE_STACK},
		{"sm_80",
		 {0},
		 {.stack = 8, .spills = 2, .knows_spills = true},
		 WORSE_SPILLS | WORSE_STACK},
		/* The older toolkit may have spilled as much, and not said so. */
		{"sm_80", {.stack = 64}, {.stack = 64, .spills = 30, .knows_spills = true}, 0},
		{"sm_80",
		 {.spills = 30, .knows_spills = true},
		 {.spills = 32, .knows_spills = true},
		 0},
		{"sm_80",
		 {.spills = 30, .knows_spills = true},
		 {.spills = 40, .knows_spills = true},
		 WORSE_SPILLS},
	};
	for (size_t i = 0; i < COUNT(cases); i++)
		CU_ASSERT(kernel_worsening(&cases[i].before, &cases[i].after, cases[i].arch) ==
			  cases[i].worse);
}
