#include "unit.h"

#include <unistd.h>

#include "box/path_map.h"
#include "util/file.h"

/* A box in the current folder, whose /build/src is a lasting copy of live/. */
static void read_map(struct path_map *map, const char *top)
{
	static const char *const files[] = {"live/a.c", "tree/src/a.c", "tree/src/b/made.h",
					    "zlib/include/zlib.h", "root/include/stdio.h"};
	for (size_t i = 0; i < COUNT(files); i++)
		unit_write(files[i], "text");
	CU_ASSERT(symlink("/opt/zlib/include/zlib.h", "root/include/zlib.h") == 0);
	CU_ASSERT(symlink("/opt/zlib/include", "root/include/z") == 0);
	CU_ASSERT(symlink("loop", "root/loop") == 0);
	auto_json json_t *json =
		json_pack("{s:{s:s+, s:s+, s:s+}, s:[s], s:s+, s:s+}", "folders", "/usr", top,
			  "/root", "/build", top, "/tree", "/opt/zlib", top, "/zlib", "links",
			  "/inc=usr/include", "live", top, "/live", "copy", top, "/tree/src");
	path_map_from_json(map, json);
}

static void expect_host(const struct path_map *map, const char *top, const char *seen,
			const char *wanted)
{
	auto_free char *host = path_map_host(map, seen);
	EXPECT_TEXT(host ? path_below(host, top) : NULL, wanted);
}

TEST(a_box_path_maps_to_the_live_file_or_through_the_boxs_links)
{
	static const char *const cases[][2] = {
		{"/build/src/b/../a.c", "live/a.c"},
		{"/build/src/b/made.h", "tree/src/b/made.h"},
		{"/inc/zlib.h", "zlib/include/zlib.h"},
		{"/usr/include/z/../include/zlib.h", "zlib/include/zlib.h"},
		{"/usr/include/z/../stdio.h", NULL},
		{"/usr/loop", NULL},
		{"/etc/passwd", NULL},
	};
	auto_free char *top = path_absolute(".");
	auto_clear(path_map) struct path_map map = {0};
	read_map(&map, top);
	for (size_t i = 0; i < COUNT(cases); i++)
		expect_host(&map, top, cases[i][0], cases[i][1]);

	unit_write("live/a.c", "edited while it builds");
	expect_host(&map, top, "/build/src/a.c", "live/a.c");
	path_map_move(&map, "tree", "kept");
	expect_host(&map, top, "/build/src/b/made.h", "kept/src/b/made.h");
}

TEST(prefix_pairs_have_the_live_folder_before_its_copy)
{
	auto_free char *top = path_absolute(".");
	auto_clear(path_map) struct path_map map = {0};
	auto_clear(path_pairs) struct path_pairs pairs = {0};
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	read_map(&map, top);
	path_map_list_pairs(&map, &pairs);
	array_each (pair, &pairs)
		strbuf_addf(&text, "%s=%s ", pair->from, path_below(pair->to, top));
	EXPECT_TEXT(text.data, "/build/src=live /usr=root /opt/zlib=zlib /build=tree ");
}
