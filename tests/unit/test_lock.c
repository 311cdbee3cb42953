#include "unit.h"

#include "channel/apt.h"
#include "channel/channel.h"
#include "channel/redist.h"
#include "lock/key_text.h"
#include "lock/lock.h"

#define HASH "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define STANZA(version, arch)                                                                    \
	"Package: p\r\nversion: " version "\r\nArchitecture: " arch "\r\nFilename: ./p_" version \
	".deb\r\nSize: 5\r\nSHA256: " HASH "\r\nDescription: x\r\n Version: 99\r\n\r\n"

TEST(apt_takes_the_newest_version_of_the_series)
{
	struct error err = ERROR_INIT;
	auto_json json_t *index = apt_parse(STANZA("1.9-1", "amd64") STANZA(
		"1.10-1", "amd64") STANZA("1.11-1", "arm64") STANZA("2.0-1", "all"));
	apt_keep_arch(index, "amd64");
	auto_clear(pins) struct pins pins = PINS_INIT;
	CU_ASSERT_FATAL(apt_pin(&pins, index, "repo", "p", "1", &err) == 0);
	EXPECT_TEXT(pins.items[0].path, "repo/p_1.10-1.deb");
	CU_ASSERT(apt_pin(&pins, index, "repo", "p", "3", &err) < 0 && err.kind == ERROR_NOT_FOUND);
}

TEST(a_manifests_variants_go_by_the_cuda_major)
{
	struct error err = ERROR_INIT;
	auto_json json_t *manifest = json_loads(
		"{\"release_date\": \"x\", \"c\": {\"version\": \"9\", \"cuda_variant\": [\"12\"],"
		"\"linux-x86_64\": {\"cuda12\": {\"relative_path\": \"c/a.tar.xz\", \"size\": "
		"\"7\","
		"\"sha256\": \"" HASH "\"}}}}",
		0, NULL);
	auto_clear(pins) struct pins pins = PINS_INIT;
	const struct cell cuda_12 = {.platform = platform_default(), .toolkit.minor = {"12.6"}};
	const struct cell cuda_11 = {.platform = platform_default(), .toolkit.minor = {"11.8"}};
	CU_ASSERT_FATAL(redist_pin(&pins, manifest, "cudnn", "c", &cuda_12, &err) == 0);
	EXPECT_TEXT(pins.items[0].path, "cudnn/redist/c/a.tar.xz");
	CU_ASSERT(redist_pin(&pins, manifest, "cudnn", "c", &cuda_11, &err) < 0 &&
		  err.kind == ERROR_NOT_FOUND);
	CU_ASSERT(redist_pin(&pins, manifest, "cudnn", "release_date", &cuda_12, &err) < 0);
}

TEST(every_channel_has_what_its_callers_count_on)
{
	for (size_t i = 0; all_channels[i]; i++) {
		const struct channel *channel = all_channels[i];
		CU_ASSERT(channel_find(channel->name) == channel);
		CU_ASSERT(channel->purl != NULL);
		if (channel->download)
			CU_ASSERT(channel->base_url != NULL);
		if (channel->base_url)
			CU_ASSERT(channel->url_variable && channel->form == PIN_ARCHIVE);
		if (channel->serves_cuda)
			CU_ASSERT(channel->resolve && channel->library_key &&
				  channel->place_in_toolkit);
		if (channel->restore_origin) {
			CU_ASSERT(channel->resolve != NULL);
			CU_ASSERT(channel->find_drift || channel->form == PIN_ARCHIVE);
		}

		struct error err = ERROR_INIT;
		auto_clear(strvec) struct strvec from = STRVEC_INIT;
		bool may_be_named = settings_parse_cuda_from(&from, channel->name, &err) == 0;
		CU_ASSERT(may_be_named == channel->serves_cuda);
	}
}

static void load(struct matrix *matrix, const char *text)
{
	struct error err = ERROR_INIT;
	auto_clear(recipe) struct recipe recipe = RECIPE_INIT;
	unit_write("a.ini", text);
	CU_ASSERT_FATAL(recipe_load(&recipe, "a.ini", &err) == 0);
	CU_ASSERT_FATAL(matrix_expand(matrix, &recipe, &err) == 0);
}

static const char recipe_with_every_slot[] =
	"[project]\nname = a\n"
	"[cuda]\nversion = 12.6.2\nfrom = conda-forge, nvidia\nlibraries = all, cudnn\narch = 70\n"
	"[host]\ncompiler = clang 17\nlanguages = fortran\npython = 3.12\ntools = cmake\n"
	"packages = fmt 11\npip = torch, tomli;python_version<'3.13'\npip_index = file:///wheels\n"
	"[fetch b]\nsource = file:///b.git\nrev = v1\nreplaces = file:///other.git\n"
	"[fetch c]\nsource = file:///c.tar.gz\nsha256 = " HASH "\n"
	"[build]\nprefetch = true\nbuild = true\n[test]\npip = pytest\nrun = true\n";

static void expect_same_fields(const struct key_fields *a, const struct key_fields *b)
{
	CU_ASSERT(a->slot == b->slot && a->has_all_libraries == b->has_all_libraries);
	const char *const pairs[][2] = {
		{a->name, b->name},	{a->version, b->version},
		{a->glibc, b->glibc},	{a->platform, b->platform},
		{a->gcc, b->gcc},	{a->from, b->from},
		{a->cuda, b->cuda},	{a->python, b->python},
		{a->beside, b->beside}, {a->index, b->index},
		{a->rev, b->rev},	{a->sha256, b->sha256},
		{a->items, b->items},	{a->torch_use, b->torch_use},
		{a->arch, b->arch},
	};
	for (size_t i = 0; i < COUNT(pairs); i++)
		EXPECT_TEXT(pairs[i][0] ? pairs[i][0] : "(none)",
			    pairs[i][1] ? pairs[i][1] : "(none)");
}

TEST(a_stored_key_reads_back_as_what_was_asked)
{
	static const struct platform made_up = {.name = "riscv64"};
	const struct platform *platforms[] = {platform_default(), &made_up};
	auto_clear(matrix) struct matrix matrix = {0};
	load(&matrix, recipe_with_every_slot);
	size_t checked = 0;
	for (size_t i = 0; i < COUNT(platforms); i++) {
		matrix.items[0].platform = platforms[i];
		for (int slot = 0; slot < SLOTS; slot++) {
			auto_free char *key = lock_key(matrix.items, slot);
			if (!key)
				continue;
			auto_clear(key_fields) struct key_fields asked =
				lock_key_fields(matrix.items, slot);
			auto_clear(key_fields) struct key_fields read = key_text_read(key);
			expect_same_fields(&read, &asked);
			checked++;
		}
	}
	CU_ASSERT(checked >= 2 * 11);
}

TEST(a_key_with_no_libraries_or_with_markers_reads_back)
{
	auto_clear(key_fields) struct key_fields toolkit =
		key_text_read("cuda 12.6; glibc 2.28; for torch's cmake; for sm_70");
	CU_ASSERT(!toolkit.items && same(toolkit.torch_use, "cmake") && same(toolkit.arch, "70"));
	auto_clear(key_fields) struct key_fields pip =
		key_text_read("test-pip; glibc 2.28; python 3.12; a; os_name == 'posix', all");
	CU_ASSERT(pip.slot == LAYER_TEST_PIP && !pip.has_all_libraries);
	EXPECT_TEXT(pip.items, "a; os_name == 'posix', all");
	auto_clear(key_fields) struct key_fields other = key_text_read("pipe; glibc 2.28");
	CU_ASSERT(other.slot == SLOT_UNKNOWN);
}

TEST(a_keys_label_is_its_head)
{
	static const char *const cases[][2] = {
		{"cuda 12.6; glibc 2.28; cublas", "cuda 12.6"},
		{"compiler clang 17; glibc 2.28; gcc 13", "compiler clang 17"},
		{"test-pip; glibc 2.28; a; os_name == 'posix'", "test-pip"},
		{"source file:///a b.git; rev v1", "source file:///a b.git"},
		{"source file:///a;b.tar", "source file:///a"},
		{"unheard of 1; glibc 2.28", "unheard of 1"},
		{"", ""},
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_clear(key_fields) struct key_fields fields = key_text_read(cases[i][0]);
		auto_free char *label = key_text_label(&fields);
		EXPECT_TEXT(label, cases[i][1]);
	}
}

TEST(a_key_names_only_a_platform_that_is_not_the_default)
{
	static const struct platform made_up = {.name = "riscv64"};
	auto_clear(matrix) struct matrix matrix = {0};
	load(&matrix, recipe_with_every_slot);
	struct cell *cell = matrix.items;
	cell->platform = cell->builder = platform_default();
	auto_free char *plain = lock_key(cell, LAYER_CUDA);
	EXPECT_TEXT(plain, "cuda 12.6.2; glibc 2.28; from conda-forge, nvidia; all, cudnn; for "
			   "torch's cmake; for sm_70");
	auto_free char *origin = lock_key(cell, SLOT_ORIGIN);

	cell->platform = cell->builder = &made_up;
	auto_free char *named = lock_key(cell, LAYER_TOOLS);
	EXPECT_TEXT(named, "tools; glibc 2.28; platform riscv64; cmake, git");
	auto_free char *same_origin = lock_key(cell, SLOT_ORIGIN);
	EXPECT_TEXT(same_origin, origin);
}

TEST(a_manifests_set_is_found_by_its_slot)
{
	auto_json json_t *sets =
		json_pack("{s:{}, s:{}}", "pip; glibc 2.28; a", "test-pip; glibc 2.28; b");
	EXPECT_TEXT(lock_json_key_of(sets, LAYER_TEST_PIP), "test-pip; glibc 2.28; b");
	CU_ASSERT(!lock_json_key_of(sets, LAYER_CUDA) && !lock_json_key_of(NULL, LAYER_PIP));
}
