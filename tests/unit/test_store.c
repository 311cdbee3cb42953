#include "unit.h"

#include <sys/stat.h>
#include <utime.h>

#include "store/compile_cache.h"
#include "store/prefix.h"
#include "util/file.h"
#include "util/url.h"

TEST(a_binary_string_keeps_its_length_and_its_rest)
{
	static const char before[] = "x\0-L/old/long/lib:/old/long\0/old/long";
	static const char after[] = "x\0-L/new/lib:/new\0\0\0\0\0\0\0\0\0\0\0/new\0\0\0\0\0";
	struct error err = ERROR_INIT;
	auto_clear(strbuf) struct strbuf bytes = STRBUF_INIT;
	strbuf_add(&bytes, before, sizeof(before) - 1);
	CU_ASSERT(prefix_replace(&bytes, "/old/long", "/new", true, &err) == 0);
	CU_ASSERT(bytes.len == sizeof(after) - 1 && memcmp(bytes.data, after, bytes.len) == 0);
	CU_ASSERT(prefix_replace(&bytes, "/new", "/longer", true, &err) < 0);
}

TEST(wide_strings_are_replaced_too)
{
	struct error err = ERROR_INIT;
	auto_clear(strbuf) struct strbuf bytes = STRBUF_INIT;
	strbuf_add(&bytes, L"/old/long/x", sizeof(L"/old/long/x"));
	CU_ASSERT(prefix_replace(&bytes, "/old/long", "/new", true, &err) == 0);
	CU_ASSERT(memcmp(bytes.data, L"/new/x\0\0\0\0\0", bytes.len) == 0);
}

TEST(old_packages_list_placeholders_in_has_prefix)
{
	struct error err = ERROR_INIT;
	unit_write("info/has_prefix", "bin/plain\n/place binary \"lib/a b\"\n");
	auto_json json_t *table = prefix_read_table(".", &err);
	EXPECT_TEXT(json_get_text(json_object_get(table, "bin/plain"), "prefix_placeholder"),
		    "/opt/anaconda1anaconda2anaconda3");
	EXPECT_TEXT(json_get_text(json_object_get(table, "lib/a b"), "file_mode"), "binary");
}

TEST(a_shown_url_has_no_secret)
{
	static const char *const cases[][2] = {
		{"https://me:p@ss@host/a?token=1", "https://host/a"},
		{"https://host/t/secret/conda-forge", "https://host/t/.../conda-forge"},
		{"https://host/a.zip?private_token=1&sha=v2&X-Amz-Signature=3",
		 "https://host/a.zip?sha=v2"},
		{"ssh://git@host/a.git", "ssh://git@host/a.git"},
		{"file:///a@b/c", "file:///a@b/c"},
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_free char *shown = url_shown(cases[i][0]);
		EXPECT_TEXT(shown, cases[i][1]);
	}
}

TEST(a_compile_cache_loses_what_was_used_longest_ago)
{
	static const char *const oldest_first[] = {"cache/lists/a/1", "cache/results/2",
						   "cache/results/3"};
	for (size_t i = 0; i < COUNT(oldest_first); i++) {
		unit_write(oldest_first[i], "x");
		CU_ASSERT(utime(oldest_first[i], &(struct utimbuf){.modtime = 1000 + (time_t)i}) ==
			  0);
	}
	struct stat st;
	CU_ASSERT(stat("cache/results/3", &st) == 0);
	compile_cache_trim("cache", (uint64_t)st.st_blocks * 512);
	CU_ASSERT(!path_exists("cache/lists/a") && !path_exists("cache/results/2"));
	compile_cache_trim("cache", 0);
	CU_ASSERT(path_exists("cache/results/3"));
}
