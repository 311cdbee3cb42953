#include "fuzz.h"
#include "unit.h"

#include <lz4.h>

#include "config/profile.h"
#include "inspect/advice.h"
#include "inspect/already_set.h"
#include "inspect/compare.h"
#include "inspect/compat.h"
#include "inspect/decompress.h"
#include "inspect/diagnose.h"
#include "inspect/elf.h"
#include "inspect/facts.h"
#include "inspect/format.h"
#include "inspect/log.h"
#include "inspect/nearest.h"
#include "inspect/soname.h"
#include "recipe/fix.h"

TEST(the_first_real_error_is_found)
{
	static const char *const cases[][2] = {
		{"a.c:1:2: warning: error: no\ng++ -Werror x\n/build/src/a.cu(3): error: bad\n"
		 "make: *** [all] Error 2\n",
		 "a.cu(3): error: bad"},
		{"ld: a.o: in function `f':\na.c:(.text+0x5): undefined reference to `g'\n"
		 "collect2: error: ld returned 1 exit status\n",
		 "a.c:(.text+0x5): undefined reference to `g'"},
		{"CMake Error at CMakeLists.txt:3 (message):\n  no luck\n\n",
		 "CMake Error at CMakeLists.txt:3 (message): no luck"},
		{"one\nlast words\nmake: *** [all] Error 1\n", "last words"},
		{"[1/3] g++ -c b.cc\nFAILED: a.o\nnvcc -Werror all-warnings a.cu\n"
		 "a.cu(1): error: first\nFAILED: b.o\nb.cc:1:1: error: second\n"
		 "ninja: build stopped: subcommand failed.\n",
		 "a.cu(1): error: first"},
		{"make[2]: *** Waiting for unfinished jobs....\nb.c:1:1: warning: unused\n"
		 "a.c:2:1: error: first\nmake[1]: *** [a.o] Error 1\nc.c:1:1: error: second\n",
		 "a.c:2:1: error: first"},
		{"  error: subprocess-exited-with-error\n  \n  > [4 lines of output]\n"
		 "      running build_ext\n\n      a.cu(3): error: bad\n"
		 "      error: command 'nvcc' failed with exit code 2\n      [end of output]\n"
		 "ERROR: Failed building wheel for a\n",
		 "a.cu(3): error: bad"},
		{"  Running command Building wheel\n  CMake Error at a.txt:3 (message):\n"
		 "    no luck\n\n  error: subprocess-exited-with-error\n",
		 "CMake Error at a.txt:3 (message): no luck"},
		{"  error: subprocess-exited-with-error\n  > [2 lines of output]\n"
		 "      Traceback (most recent call last):\n      RuntimeError: no luck\n",
		 "RuntimeError: no luck"},
		{"", ""},
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_clear(log_error) struct log_error first =
			log_first_error(cases[i][0], strlen(cases[i][0]));
		EXPECT_TEXT(first.line, cases[i][1]);
	}
}

TEST(plain_files_differ_from_a_byte)
{
	auto_free char *where = compare_spans(span_of((struct bytes){"abcd", 4}),
					      span_of((struct bytes){"abXd", 4}));
	EXPECT_TEXT(where, "from byte 2");
}

TEST(a_search_finds_text_across_the_borders_of_its_reads)
{
	enum { LENGTH = 2 * SPAN_CHUNK };
	auto_free char *data = xmalloc(LENGTH);
	struct span span = span_of((struct bytes){data, LENGTH});
	const size_t borders[] = {4096, 4096 + SPAN_CHUNK, LENGTH - 10};
	for (size_t i = 0; i < COUNT(borders); i++) {
		for (size_t at = borders[i] - 10; at <= borders[i] + 7; at++) {
			memset(data + at, 'x', 3);
			CU_ASSERT(span_find_text(span, 0, "xxx") == at);
			CU_ASSERT(span_find_text(span, at + 1, "xxx") == LENGTH);
			memset(data + at, 0, 3);
		}
	}
}

/* Runs of random bytes, and repeats of any length from near and far. */
static char *compressible(size_t size)
{
	char *data = xmalloc(size);
	for (size_t at = 0; at < size;) {
		size_t distance = 0, end = at + 1 + fuzz_below(fuzz_below(20) ? 40 : 3000);
		if (at > 70000 && fuzz_below(2))
			distance = 1 + fuzz_below(fuzz_below(2) ? 8 : 65535);
		for (; at < end && at < size; at++)
			data[at] = (char)(distance ? data[at - distance] : (char)fuzz_below(256));
	}
	return data;
}

TEST(a_large_lz4_block_unpacks_to_what_liblz4_packed)
{
	enum { SIZE = SPOOL_MEMORY_MAX + 12345 };
	auto_free char *data = compressible(SIZE);
	auto_free char *packed = xmalloc(LZ4_COMPRESSBOUND(SIZE));
	size_t length = LZ4_compress_default(data, packed, SIZE, LZ4_COMPRESSBOUND(SIZE));
	struct span whole = span_of((struct bytes){packed, length});

	struct error err = ERROR_INIT;
	auto_clear(spool) struct spool out = spool_for(whole);
	CU_ASSERT(decompress_lz4(whole, SIZE, &out, &err) == 0 && out.length == SIZE);
	CU_ASSERT(span_common_length(spool_span(&out), span_of((struct bytes){data, SIZE})) ==
		  SIZE);

	spool_clear(&out);
	CU_ASSERT(decompress_lz4(whole, SIZE - 1, &out, &err) < 0 && err.status == EXIT_FAILED);
	spool_clear(&out);
	whole.length--;
	CU_ASSERT(decompress_lz4(whole, SIZE, &out, &err) < 0 && err.status == EXIT_FAILED);
}

TEST(every_kind_of_binary_is_read_back_as_it_was_set)
{
	for (enum binary_kind kind = 0; kind < BINARY_KINDS; kind++) {
		auto_json json_t *facts = json_object();
		CU_ASSERT_FATAL(binary_kind_name(kind) != NULL);
		facts_set_kind(facts, kind);
		CU_ASSERT(facts_kind(facts) == kind);
	}
}

TEST(facts_keep_the_names_that_manifests_have)
{
	auto_json json_t *facts = json_object();
	for (enum text_fact fact = 0; fact < TEXT_FACTS; fact++) {
		auto_free char *number = xasprintf("%d", fact);
		facts_set_text(facts, fact, number);
	}
	for (enum list_fact fact = 0; fact < LIST_FACTS; fact++) {
		auto_free char *number = xasprintf("%d", fact);
		facts_append(facts, fact, number);
	}
	facts_drop_linking(facts);
	auto_free char *text = json_dumps(facts, JSON_COMPACT | JSON_SORT_KEYS);
	EXPECT_TEXT(text,
		    "{\"archive\":\"2\",\"box_rpath\":[\"9\"],\"device\":{\"cuda\":\"8\","
		    "\"library_sets\":[\"6\"],"
		    "\"ptx\":\"9\",\"sets\":[\"5\"]},\"device_links\":[\"3\"],\"error\":\"0\","
		    "\"lacks_member\":\"4\",\"lacks_part\":\"5\",\"lies_at\":\"7\","
		    "\"needed_by\":\"6\",\"needs\":[\"0\"],\"not_seen\":[\"4\"],"
		    "\"platform\":\"1\",\"rpath\":[\"1\"],\"soname\":\"3\",\"unlinked\":[\"2\"]}");
}

TEST(a_file_fits_a_gpu_as_well_as_its_worst_fat_binary)
{
	auto_json json_t *facts = json_object();
	facts_append(facts, FACT_SETS, "sm_80 sm_90");
	facts_append(facts, FACT_SETS, "compute_80 sm_80");
	CU_ASSERT(compat_fit(facts, 75) == FIT_NONE);
	CU_ASSERT(compat_fit(facts, 86) == FIT_NATIVE);
	CU_ASSERT(compat_fit(facts, 90) == FIT_PTX);
	CU_ASSERT(compat_fit(facts, 120) == FIT_PARTLY);
}

TEST(the_platform_decides_which_binaries_and_loader_are_native)
{
	const struct platform *known = platform_default();
	struct platform other = *known;
	other.elf_machine = EM_S390;
	Elf64_Ehdr header = {
		.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB},
		.e_machine = known->elf_machine,
	};
	struct span file = span_of((struct bytes){(const char *)&header, sizeof(header)});
	CU_ASSERT(format_of(known, "k.so", file) == FORMAT_ELF);
	CU_ASSERT(format_of(&other, "k.so", file) == FORMAT_FOREIGN);
	EXPECT_TEXT(format_foreign_platform(&other, file), known->title);
	CU_ASSERT(soname_is_versioned(known, known->loader));
}

TEST(a_rule_advises_only_settings_that_its_cure_names)
{
	const struct cell cell = {.platform = platform_default()};
	const struct circumstances circumstances = {.cell = &cell};
	array_each (rule, profile_file("failures")) {
		auto_clear(strvec) struct strvec settings = STRVEC_INIT;
		strvec_split(&settings, profile_value(rule, "advises"), "\n");
		CU_ASSERT(settings.count || !profile_value(rule, "otherwise"));
		const char *say = profile_value(rule, "say");
		strvec_each (setting, &settings) {
			/* This stops the program at a key that it cannot check. */
			auto_free char *key = xstrndup(setting, strcspn(setting, " "));
			CU_ASSERT(!already_set(&cell, STEP_BUILD, key, "other"));
			bool shows_fix = text_ends_with(say, ":");
			if (strstr(shows_fix ? profile_value(rule, "fix") : say, setting))
				continue;
			/* One of the cure's placeholders may write the setting. */
			auto_free char *cure = advice_fill(say, "found", &circumstances);
			auto_free char *advised = advice_fill(setting, "found", &circumstances);
			CU_ASSERT_FATAL(cure && advised);
			EXPECT_PART(cure, advised);
		}
	}
}

/* advice_fill() stops the program at a placeholder or a key that it does not know. */
TEST(every_section_placeholder_names_a_key_of_a_recipe)
{
	const struct cell cell = {.platform = platform_default()};
	const struct circumstances circumstances = {.cell = &cell};
	array_each (rule, profile_file("failures")) {
		array_each (entry, rule) {
			for (const char *at = strstr(entry->value, "{section"); at;
			     at = strstr(at + 1, "{section")) {
				auto_free char *placeholder = xstrndup(at, strcspn(at, "}") + 1);
				auto_free char *heading =
					advice_fill(placeholder, "", &circumstances);
				CU_ASSERT(heading && *heading);
			}
		}
	}
}

/* Which placeholders have a value depends on the cell, so each is given one here. */
static char *with_placeholders_filled(const char *template)
{
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	for (const char *at = template; *at; at++) {
		if (*at == '{' && strchr(at, '}')) {
			at = strchr(at, '}');
			strbuf_adds(&text, "value");
		} else {
			strbuf_add(&text, at, 1);
		}
	}
	return strbuf_take(&text);
}

TEST(every_fix_of_every_rule_is_in_the_notation)
{
	const struct cell cell = {.platform = platform_default(), .compiler.family = "gcc"};
	const struct circumstances circumstances = {.cell = &cell};
	array_each (rule, profile_file("failures")) {
		const char *template = profile_value(rule, "fix");
		const char *say = profile_value(rule, "say");
		if (!template) {
			CU_ASSERT(!say || !text_ends_with(say, ":"));
			continue;
		}
		auto_free char *text = with_placeholders_filled(template);
		auto_clear(fixes) struct fixes fixes = {0};
		bool is_understood = fixes_parse(&fixes, text) && fixes.count;
		EXPECT_TEXT(is_understood ? "" : rule->name, "");
		/* This stops the program at a placeholder that it does not know. */
		auto_free char *filled = advice_fill_fixes(template, "80", &circumstances);
		CU_ASSERT(!filled || fixes_parse(&fixes, filled));
	}
}

static struct cell cell_with(const char *cuda)
{
	struct error err = ERROR_INIT;
	struct cell cell = {.platform = platform_default(), .cuda = (char *)cuda, .glibc = "2.28"};
	CU_ASSERT(toolkit_find(&cell.toolkit, cuda, &err) == 0);
	cell.compiler = compiler_choose(NULL, &cell.toolkit);
	return cell;
}

TEST(archs_that_are_too_old_give_way_to_the_oldest_that_will_do)
{
	static const char *const cases[][3] = {
		{"50+ptx", "60", "60+ptx"},    {"50 80", "70", "70, 80"},
		{"70 80+ptx", "80", "80+ptx"}, {"90+ptx", "90a", "90a"},
		{"80 90a", "70", "none"},      {"80", "120", "none"},
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		struct cell cell = cell_with("12.6");
		strvec_split(&cell.archs, cases[i][0], " ");
		auto_free char *archs = nearest_archs(&cell, cases[i][1]);
		EXPECT_TEXT(archs ? archs : "none", cases[i][2]);
		strvec_clear(&cell.archs);
	}
}

TEST(a_need_is_read_from_the_error_alone)
{
	static const char *const cases[][2] = {
		{"CMake Error at a:1 (message):\n  This requires CUDA\n  12.7 or newer\n",
		 "[cuda] version = 12.8"},
		{"CMake Error at a:1 (message):\n  CUDA compiler version must be at least 13\n",
		 "[cuda] version = 13.0"},
		{"RuntimeError: a is only supported on CUDA 12.9 and above.",
		 "[cuda] version = 12.9"},
		{"a.h:1:2: error: #error CUDA_VERSION >= 12080 required", "[cuda] version = 12.8"},
		{"a.h:1:2: error: #error CUDA 12.8+ only", "[cuda] version = 12.8"},
		{"error: CUDA versions below 12.8 are not supported", "[cuda] version = 12.8"},
		{"error: minimum required CUDA version is 12.8.1", "[cuda] version = 12.8"},
		{"error: GCC 14.2 or later is required",
		 "[cuda] version = 12.8\n[host] compiler = gcc 14"},
		{"error: requires CUDA 12.6 or newer", "none"},
		{"error: requires CUDA 99 or newer", "none"},
		{"error: requires CUDA and Python 13.0 or newer", "none"},
		{"-- FP4 requires CUDA 12.8 or newer\nCMake Error at a:1 (message):\n  other\n",
		 "none"},
		{"a.cc:1:1: error: 'oops' is not a member of 'std'", "none"},
		{"a.cu(1): error: no instance of overloaded function \"atomicAdd\" matches the "
		 "argument list\n    argument types are: (char *, double)\n",
		 "none"},
	};
	const struct cell cell = cell_with("12.6");
	const struct circumstances circumstances = {.cell = &cell, .step = STEP_BUILD};
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_clear(log_error) struct log_error first =
			log_first_error(cases[i][0], strlen(cases[i][0]));
		auto_clear(diagnosis) struct diagnosis diagnosis =
			diagnose(first.context, &circumstances);
		EXPECT_TEXT(diagnosis.fixes ? diagnosis.fixes : "none", cases[i][1]);
	}
}
