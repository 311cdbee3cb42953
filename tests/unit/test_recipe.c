#include "unit.h"

#include "recipe/keys.h"
#include "recipe/matrix.h"
#include "recipe/sections.h"
#include "util/strbuf.h"

#define BUILD "[build]\nbuild = make\n"

/* The first cell's value of a key, or the error. */
static char *read_key(const char *text, const char *section, const char *key)
{
	struct error err = ERROR_INIT;
	auto_clear(recipe) struct recipe recipe = RECIPE_INIT;
	auto_clear(matrix) struct matrix matrix = MATRIX_INIT;
	if (recipe_parse(&recipe, "r.ini", text, strlen(text), &err) < 0 ||
	    matrix_expand(&matrix, &recipe, &err) < 0)
		return xstrdup(err.message);
	auto_json json_t *json = cell_to_json(matrix.items);
	return xstrdup(json_get_text(json_object_get(json, section), key));
}

TEST(scripts_are_read_as_people_write_them)
{
	static const char *const cases[][2] = {
		{"\xef\xbb\xbf[build]\r\nbuild = make\r\n", "make"},
		{"[build]\rbuild = make\r", "make"},
		{"  [ BUILD ] ; note\n\tBuild: make", "make"},
		{"[build]\n  configure = x\n  build = make\n", "make"},
		{"[build]\nbuild = a ; b # c\n", "a ; b # c"},
		{"[build]\nbuild = a=b:c\n", "a=b:c"},
		{"[build]\nbuild =\n  a\n\n    b\n\n; note\n[test]\n", "a\n\n  b"},
		{"[build]\nbuild = a \\\r\n\tb\r\n", "a \\\nb"},
		{"[build]\nbuild = a\n# note\n  b\n  ; note\n  c", "a\nb\nc"},
		{"[build]\nbuild = a\n  [ -f x ] || b\n  version=1", "a\n[ -f x ] || b\nversion=1"},
		{"[build]\nbuild = cat <<E\n  [build]\n  ; x\n  E", "cat <<E\n[build]\n; x\nE"},
		{"[build]\nbuild = echo \"\xc3\xa9 \"\n", "echo \"\xc3\xa9 \""},
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_free char *script = read_key(cases[i][0], "build", "build");
		EXPECT_TEXT(script, cases[i][1]);
	}
}

TEST(a_long_line_is_kept_whole)
{
	auto_free char *line = xasprintf("%05000d ; end", 0);
	auto_free char *text = xasprintf("[build]\nbuild = %s\n", line);
	auto_free char *script = read_key(text, "build", "build");
	EXPECT_TEXT(script, line);
}

TEST(values_have_one_spelling)
{
	static const char *const cases[][4] = {
		{"[cuda]\nversion = \"12.6\" # note\n", "cuda", "version", "12.6"},
		{"[cuda]\nversion=12.6\narch = 9.0+PTX; sm_80 70,\n", "cuda", "arch",
		 "70, 80, 90+ptx"},
		{"[cuda]\nversion=12.6\narch = 90a, 80, 80+ptx\n", "cuda", "arch", "80+ptx, 90a"},
		{"[host]\npip = b[x,y]>=1,<2, a # note\n  c; os_name in 'x,y'\n", "host", "pip",
		 "a\nb[x,y]>=1,<2\nc; os_name in 'x,y'"},
		{"[wheel]\nlocal_version = +CU126-Torch2.6\n", "wheel", "local_version",
		 "cu126.torch2.6"},
		{"[wheel]\n", "host", "python", "3.12"},
		{"[fetch Fmt]\nsource = https://me:secret@host/fmt\n", "fetch Fmt", "source",
		 "https://host/fmt"},
		{"[cuda]\nversion=12.6\narch = None\n", "cuda", "arch", "none"},
		{"[cuda]\nversion=12.6\nlibraries = cuDNN 9,\n cuBLAS\n", "cuda", "libraries",
		 "cublas, cudnn 9"},
		{"[cuda]\nversion=11.4\n", "host", "compiler", "gcc 10"},
		{"[host]\ncompiler = GCC-12.3\n", "host", "compiler", "gcc 12.3"},
		{"[host]\ntools = ninja=1.11, cmake >=3.20, <4\n", "host", "tools",
		 "cmake >=3.20,<4, ninja 1.11"},
		{"[project]\nname = a#b ; note\n", "project", "name", "a#b"},
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_free char *text = xasprintf("%s" BUILD, cases[i][0]);
		auto_free char *value = read_key(text, cases[i][1], cases[i][2]);
		EXPECT_TEXT(value, cases[i][3]);
	}
}

TEST(mistakes_are_named_with_their_line)
{
	static const char *const cases[][2] = {
		{"", "no command to build with"},
		{"build = make\n", "r.ini:1: 'build' belongs in [build]"},
		{"[biuld]\n", "r.ini:1: unknown section [biuld] (did you mean 'build'?)"},
		{"[build\n", "r.ini:1: expected 'key = value' or '[section]'"},
		{BUILD "make install\n", "r.ini:3: expected 'key = value'"},
		{BUILD "BUILD = x\n", "r.ini:3: 'build' is set again; the first is on line 2"},
		{BUILD "  install = x\n", "r.ini:2: 'install = x' is indented deeper than 'build'"},
		{BUILD "[host]\narch = 80\n", "r.ini:4: 'arch' belongs in [cuda]"},
		{BUILD "[env]\nA-B = 1\n", "r.ini:4: 'A-B' cannot name a variable"},
		{BUILD "; caf\xe9\n", "r.ini:3: not UTF-8"},
		{BUILD "[cuda]\narch = 80\n", "r.ini:3: [cuda] needs a version"},
		{BUILD "[cuda]\nversion = 12,6\n", "r.ini:4: unknown CUDA version '12'"},
		{BUILD "[cuda]\nversion = 12.6..11.8\n", "is not a range"},
		{BUILD "[cuda]\nversion = 12.6\nlibraries = cubals\n", "did you mean 'cublas'?"},
		{BUILD "[cuda]\nversion = 12.6\narch = ampere\n", "r.ini:5: 'ampere' is not a GPU"},
		{BUILD "[cuda]\nversion = 13.0\narch = 70\n", "has none of the listed archs"},
		{BUILD "[cuda]\nversion = 12.6\narch = 80, 120\n", "the arch 120 fits no cell"},
		{BUILD "[cuda]\nversion = 11.8\n[host]\ncompiler = gcc 10.3\n", "<chrono>"},
		{BUILD "[host]\nglibc = 2.31\n", "unknown glibc '2.31' (known: 2.17, 2.28, 2.34)"},
		{BUILD "[host]\ncompiler = gcc 12.1, gcc 12.3\n", "two cells would be named"},
		{BUILD "[env cuda9*]\nA = 1\n", "r.ini:4: 'cuda9*' fits no cell"},
		{BUILD "[matrix]\nexclude = *\n", "every cell is excluded"},
		{BUILD "[matrix]\nx = ../up\n", "cannot be part of a cell's name"},
		{BUILD "[host]\npip = numpy scipy\n",
		 "r.ini:4: 'numpy scipy' is not a requirement"},
		{BUILD "[host]\npip = --index-url x\n", "name another index in 'pip_index'"},
		{BUILD "[wheel]\nbundle = cuda\n", "the driver cannot be bundled"},
		{BUILD "[wheel]\ndir = ../x\n", "must be within the source"},
		{BUILD "[fetch]\n", "r.ini:3: [fetch] needs a name"},
		{BUILD "[fetch a]\nrev = 1\n", "[fetch a]: it needs a 'source'"},
		{BUILD "[fetch a]\nsource = x.git\npath = ../../etc\n", "within /build"},
		{BUILD "[fetch a]\nsource = x.zip\nrev = v1\n", "'rev' is for a git repository"},
		{BUILD "[project]\nsource = x.git\nrev = --upload-pack=x\n", "is not a tag"},
		{BUILD "[project]\npatches = none.patch\n", "r.ini:4: cannot read none.patch"},
		{BUILD "[test]\ngpu = yes\n", "r.ini:4: [test] has no 'run'"},
		{BUILD "cache = maybe\n", "r.ini:3: 'maybe' is neither yes nor no"},
		{BUILD "[project]\nsource = absent\n",
		 "r.ini:4: the source absent is not a folder"},
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_free char *message = read_key(cases[i][0], "", "");
		EXPECT_PART(message, cases[i][1]);
	}
}

TEST(utf16_and_huge_recipes_are_refused)
{
	struct error err = ERROR_INIT;
	auto_clear(recipe) struct recipe wide = RECIPE_INIT;
	CU_ASSERT(recipe_parse(&wide, "r.ini", "\xff\xfe[\0b\0", 6, &err) < 0);
	EXPECT_PART(err.message, "save it as UTF-8");

	auto_free char *text = xasprintf(BUILD ";%01000000d", 0);
	unit_write("huge.ini", text);
	auto_clear(recipe) struct recipe huge = RECIPE_INIT;
	CU_ASSERT(recipe_load(&huge, "huge.ini", &err) < 0);
	EXPECT_PART(err.message, "1.0 MB");
}

/* "NAME(ARCHS) ..." for each cell, or the error. */
static char *cells_of(const char *text)
{
	struct error err = ERROR_INIT;
	auto_clear(recipe) struct recipe recipe = RECIPE_INIT;
	auto_clear(matrix) struct matrix matrix = MATRIX_INIT;
	if (recipe_parse(&recipe, "r.ini", text, strlen(text), &err) < 0 ||
	    matrix_expand(&matrix, &recipe, &err) < 0)
		return xstrdup(err.message);
	struct strbuf names = STRBUF_INIT;
	array_each (cell, &matrix) {
		auto_free char *archs = strvec_join(&cell->archs, ",");
		strbuf_addf(&names, "%s(%s) ", cell->name, archs);
	}
	strbuf_replace(&names, "-glibc2.28", "");
	auto_free char *listed = strbuf_take(&names);
	return unit_without_host_platform(listed);
}

TEST(lists_multiply_into_cells)
{
	static const char *const cases[][2] = {
		{"[cuda]\nversion = 12.6 .. 13.0\narch = 70, 80\n",
		 "cuda12.6-gcc13(70,80) cuda12.8-gcc14(70,80) cuda12.9-gcc14(70,80) "
		 "cuda13.0-gcc15(80) "},
		{"[cuda]\nversion = 11.8, 12.4.1\narch = 80\n[host]\ncompiler = gcc 11, 13\n",
		 "cuda11.8-gcc11(80) cuda12.4-gcc11(80) cuda12.4-gcc13(80) "},
		{"[host]\npython = 3.10, 3.12\n[matrix]\ntorch = 2.6.0\nexclude = *py3.10*\n",
		 "gcc15-py3.12-torch2.6.0() "},
		{"[cuda]\nversion = 11.8, 12.6\narch = 80\n[cuda cuda12*]\narch = 90\n"
		 "[host cuda11*]\ncompiler = gcc 9\n",
		 "cuda11.8-gcc9(80) cuda12.6-gcc13(90) "},
		{"[host]\ncompiler = gcc 9..10, clang 17\nglibc = 2.17\n",
		 "gcc9-glibc2.17() gcc10-glibc2.17() clang17-glibc2.17() "},
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_free char *text = xasprintf("%s" BUILD, cases[i][0]);
		auto_free char *cells = cells_of(text);
		EXPECT_TEXT(cells, cases[i][1]);
	}
}

TEST(a_value_that_ends_in_no_cell_is_an_error)
{
	auto_free char *message =
		cells_of(BUILD "[cuda]\nversion = 11.8, 12.6\n[host]\ncompiler = gcc 13\n");
	EXPECT_PART(message, "'11.8' ends in no cell: CUDA 11.8 takes gcc 7 to 11");
}

TEST(too_many_cells_are_refused)
{
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	strbuf_adds(&text, BUILD "[matrix]\n");
	for (int axis = 0; axis < 12; axis++)
		strbuf_addf(&text, "%c = 0, 1, 2, 3, 4, 5, 6, 7, 8, 9\n", 'a' + axis);
	auto_free char *message = cells_of(text.data);
	EXPECT_PART(message, "limit of 1000 cells");
}

TEST(every_profile_has_a_default_that_it_allows)
{
	auto_clear(strvec) struct strvec minors = STRVEC_INIT;
	toolkit_minors(&minors);
	CU_ASSERT(minors.count >= 25);
	strvec_each (minor, &minors) {
		auto_free char *text = xasprintf(
			BUILD
			"[cuda]\nversion = %s\nlibraries = all\n[host]\ncompiler = gcc, clang",
			minor);
		auto_free char *cells = cells_of(text);
		bool is_before_arm =
			platform_host() != platform_default() && version_compare(minor, "11.4") < 0;
		EXPECT_PART(cells, is_before_arm ? "need CUDA 11.4 or newer" : "+ptx) cuda");
	}
}

TEST(cells_agree_in_a_key_that_they_take_from_one_section)
{
	const char *text = BUILD "[matrix]\nm = a, b\n[host *mb]\ntools = git\n[env *mb]\nX = 1\n";
	struct error err = ERROR_INIT;
	auto_clear(recipe) struct recipe recipe = RECIPE_INIT;
	auto_clear(matrix) struct matrix matrix = MATRIX_INIT;
	CU_ASSERT_FATAL(recipe_parse(&recipe, "r.ini", text, strlen(text), &err) == 0);
	CU_ASSERT_FATAL(matrix_expand(&matrix, &recipe, &err) == 0 && matrix.count == 2);
	const struct cell *a = &matrix.items[0], *b = &matrix.items[1];
	CU_ASSERT(sections_agree(a, b, KEY_BUILD));
	CU_ASSERT(!sections_agree(a, b, KEY_TOOLS));
	CU_ASSERT(!sections_agree(a, b, KEY_VARIABLE));
	CU_ASSERT(sections_agree(b, b, KEY_VARIABLE));
}
