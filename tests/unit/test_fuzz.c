/* Whatever the parsers are given, they take it or say why not; and what they take holds. */
#include "fuzz.h"
#include "unit.h"

#include <ctype.h>

#include "channel/apt.h"
#include "inspect/audit.h"
#include "inspect/compat.h"
#include "inspect/fatbin.h"
#include "inspect/kernel_name.h"
#include "inspect/kernels.h"
#include "inspect/resolve.h"
#include "lock/lock.h"
#include "recipe/keys.h"
#include "recipe/matrix.h"
#include "recipe/value.h"
#include "step/step_timeline.h"
#include "store/prefix.h"

#define HASH "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static bool refused(const struct error *err)
{
	CU_ASSERT(err->status != 0 && *err->message);
	return false;
}

/* `verify` builds from the manifest's copy of a cell, so that must read back as the same cell. */
static void expect_round_trip(const struct cell *cell)
{
	struct error err = ERROR_INIT;
	auto_json json_t *json = cell_to_json(cell);
	auto_clear(recipe) struct recipe recipe = RECIPE_INIT;
	auto_clear(matrix) struct matrix matrix = MATRIX_INIT;
	if (recipe_from_json(&recipe, "manifest.json", json, &err) == 0)
		matrix_expand(&matrix, &recipe, &err);
	auto_json json_t *again = matrix.count == 1 ? cell_to_json(matrix.items) : NULL;
	auto_free char *before = json_dumps(json, JSON_SORT_KEYS);
	auto_free char *after = again ? json_dumps(again, JSON_SORT_KEYS) : xstrdup(err.message);
	EXPECT_TEXT(after, before);
}

static bool take_recipe(const char *bytes, size_t length)
{
	struct error err = ERROR_INIT;
	auto_clear(recipe) struct recipe recipe = RECIPE_INIT;
	auto_clear(matrix) struct matrix matrix = MATRIX_INIT;
	if (recipe_parse(&recipe, "r.ini", bytes, length, &err) < 0 ||
	    matrix_expand(&matrix, &recipe, &err) < 0) {
		EXPECT_PART(err.message, "r.ini");
		return refused(&err);
	}
	expect_round_trip(&matrix.items[fuzz_below(matrix.count)]);
	return true;
}

TEST(fuzzed_recipes)
{
	static const char sample[] =
		"[project]\nname = a\n[cuda]\nversion = 11.8..12.1\narch = 70, 9.0+ptx ; c\n"
		"libraries = cublas, cudnn 9\n[host]\ncompiler = gcc 11\npython = 3.12\n"
		"tools = cmake >=3.20\npip = torch==${torch}\n[fetch b]\nsource = https://h/b.git\n"
		"rev = v1\n[env cuda11*]\nA = $PATH:${cuda}\n[build]\nbuild = make\n\n  make x # "
		"y\n"
		"[test]\nrun = t\ngpu = auto\n[wheel]\nimport = a\n[matrix]\ntorch = 2.6, 2.7\n";
	fuzz(take_recipe, sample, strlen(sample),
	     WORDS("\n", "\r", "\n\f", " ", "\t", "\n  ", "[", "]", "=", ":", ";", " #", ",", "..",
		   "*", "$", "${", "}", "$$", "\"", "\\", "%s", "/", "\xc3\xa9", "\xef\xbb\xbf",
		   "\xff", "0", "99999999999999999999", "[env]\n", "[host *]\n", "glibc = 2.17\n"));
}

/* Adds to a recipe's line what editors and people add. */
static void add_as_typed(struct strbuf *text, const char *line, const char *indent, const char *eol)
{
	size_t name = strcspn(line, "=");
	strbuf_adds(text, indent);
	for (size_t i = 0; i < name; i++) {
		bool is_shifted = strchr(LETTERS, line[i]) && fuzz_below(4) == 0;
		strbuf_addc(text, (char)(is_shifted ? toupper(line[i]) : line[i]));
	}
	if (line[name])
		strbuf_addf(text, "%s%s", fuzz_pick(WORDS("=", " = ", ":", "\t:  ")),
			    line + name + 1);
	strbuf_addf(text, "%s%s", fuzz_pick(WORDS("", " ", "\t ")), eol);
	if (fuzz_below(3) == 0)
		strbuf_addf(text, "%s%s", fuzz_pick(WORDS("", "  ", "; a = b", "# [c]")), eol);
}

TEST(however_a_recipe_is_typed_it_gives_the_same_cell)
{
	static const char *const lines[] = {"[cuda]",  "version=12.6",	 "arch=80, 90",
					    "[host]",  "tools=cmake",	 "glibc=2.17",
					    "[build]", "build=a ; b # c"};
	auto_free char *first = NULL;
	for (size_t round = 0; round < fuzz_rounds() / 5; round++) {
		auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
		strbuf_adds(&text, fuzz_pick(WORDS("", "\xef\xbb\xbf", "\n")));
		const char *indent = fuzz_pick(WORDS("", "  ", "\t")),
			   *eol = fuzz_pick(WORDS("\n", "\r\n"));
		for (size_t i = 0; i < COUNT(lines); i++)
			add_as_typed(&text, lines[i], *lines[i] == '[' ? "" : indent, eol);
		struct error err = ERROR_INIT;
		auto_clear(recipe) struct recipe recipe = RECIPE_INIT;
		auto_clear(matrix) struct matrix matrix = MATRIX_INIT;
		CU_ASSERT_FATAL(recipe_parse(&recipe, "r.ini", text.data, text.len, &err) == 0 &&
				matrix_expand(&matrix, &recipe, &err) == 0);
		auto_json json_t *json = cell_to_json(matrix.items);
		auto_free char *cell = json_dumps(json, JSON_SORT_KEYS);
		if (!first)
			first = xstrdup(cell);
		EXPECT_TEXT(cell, first);
	}
}

static bool take_range(const char *bytes, size_t length)
{
	(void)length;
	struct error err = ERROR_INIT;
	auto_clear(strvec) struct strvec versions = STRVEC_INIT;
	if (value_cuda_versions(&versions, bytes, &err) < 0)
		return refused(&err);
	CU_ASSERT(versions.count > 0);
	for (size_t i = 0; i < versions.count; i++)
		CU_ASSERT(version_is_valid(versions.items[i], 2, 3) &&
			  (!i || version_compare(versions.items[i - 1], versions.items[i]) < 0));
	return true;
}

TEST(fuzzed_ranges)
{
	fuzz(take_range, "11.2..12.6", 10, WORDS(".", "..", "0", "1", "3", "9", "-", "4294967297"));
}

TEST(versions_are_ordered_as_their_numbers_are)
{
	for (size_t round = 0; round < fuzz_rounds(); round++) {
		size_t a = fuzz_below(20 * 20), b = fuzz_below(20 * 20);
		auto_free char *first = xasprintf("%zu.%zu", a / 20, a % 20);
		auto_free char *second = xasprintf("%zu.%zu", b / 20, b % 20);
		int order = version_compare(first, second);
		CU_ASSERT((order < 0) == (a < b) && (order > 0) == (a > b));
	}
}

static void expect_safe(const struct pins *pins)
{
	array_each (pin, pins)
		CU_ASSERT(digest_is_valid(pin->sha256.hex) && *pin->path != '/' &&
			  !strstr(pin->path, "/../") && !text_after(pin->path, "../"));
}

static bool take_lock(const char *bytes, size_t length)
{
	struct error err = ERROR_INIT;
	auto_json json_t *json = json_loadb(bytes, length, 0, NULL);
	auto_clear(lock) struct lock lock = LOCK_INIT;
	auto_clear(lock) struct lock again = LOCK_INIT;
	if (lock_from_json(&lock, json, &err) < 0)
		return refused(&err);
	array_each (set, &lock)
		expect_safe(&(*set)->pins);
	auto_json json_t *written = lock_to_json(&lock);
	CU_ASSERT(lock_from_json(&again, written, &err) == 0);
	auto_json json_t *rewritten = lock_to_json(&again);
	CU_ASSERT(json_equal(written, rewritten));
	return true;
}

TEST(fuzzed_locks)
{
	static const char sample[] =
		"{\"cuda 12.6\": {\"version\": \"12.6.85\", \"tags\": [\"a\"], \"archives\": [{"
		"\"source\": \"nvidia\", \"path\": \"a/b.tar.xz\", \"name\": \"b\", \"size\": 7, "
		"\"version\": \"1\", \"license\": \"x\", \"sha256\": \"" HASH "\"}]}}";
	fuzz(take_lock, sample, strlen(sample),
	     WORDS("../", "/", "-", "0", "1e9", "\\n", "\\u0000", "\": 1, \"", "\": [], \"", "%s"));
}

static bool take_index(const char *bytes, size_t length)
{
	(void)length;
	struct error err = ERROR_INIT;
	auto_json json_t *index = apt_parse(bytes);
	auto_clear(pins) struct pins pins = PINS_INIT;
	if (apt_pin(&pins, index, "repo", "p", "1", &err) < 0)
		return refused(&err);
	expect_safe(&pins);
	CU_ASSERT(pins.count == 1 && version_in(pins.items[0].version, "1"));
	return true;
}

TEST(fuzzed_apt_indexes)
{
	static const char sample[] = "Package: q\n\nPackage: p\nVersion: 1.2-1\nFilename: ./p.deb\n"
				     "Size: 5\nSHA256: " HASH "\nDescription: x\n y\n";
	fuzz(take_index, sample, strlen(sample),
	     WORDS("\n", "\n\n", "\r", " ", ":", "../", "-", "\xff", "99999999999999999999"));
}

static bool take_prefixed(const char *bytes, size_t length)
{
	struct error err = ERROR_INIT;
	auto_clear(strbuf) struct strbuf binary = STRBUF_INIT;
	strbuf_add(&binary, bytes, length);
	CU_ASSERT(prefix_replace(&binary, "/old/long", "#new", true, &err) == 0);
	CU_ASSERT_FATAL(binary.len == length);

	/* Each string starts where it did, and reads as the text mode would have it. */
	for (size_t at = 0; at < length; at += strlen(bytes + at) + 1) {
		auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
		strbuf_adds(&text, bytes + at);
		CU_ASSERT(prefix_replace(&text, "/old/long", "#new", false, &err) == 0);
		EXPECT_TEXT(binary.data + at, text.data);
	}
	return memcmp(binary.data, bytes, length) != 0;
}

TEST(fuzzed_prefixes)
{
	static const char sample[] = "x\0-L/old/long/lib:/old/long\0y";
	fuzz(take_prefixed, sample, sizeof(sample) - 1, WORDS("/old/long", "/old", "/long", "/"));
}

static const char *sample_name;

static bool take_binary(const char *bytes, size_t length)
{
	struct error err = ERROR_INIT;
	auto_json json_t *audit = json_object();
	CU_ASSERT(audit_bytes(audit, sample_name, (struct bytes){bytes, length}, &err) == 0);
	resolve_files_on(platform_host(), audit, NULL);
	auto_json json_t *total = audit_total(audit, NULL);
	auto_clear(compat) struct compat compat = compat_of(total);
	auto_free char *sizes = device_code_sizes_text(total);
	auto_free char *written = json_dumps(audit, 0);
	CU_ASSERT(written != NULL);
	return compat_has_code(total);
}

static void fuzz_samples(fuzz_target *target, const char *const *names)
{
	for (size_t i = 0; names[i]; i++) {
		struct error err = ERROR_INIT;
		auto_free char *path = path_join("samples", sample_name = names[i]);
		auto_clear(strbuf) struct strbuf sample = STRBUF_INIT;
		CU_ASSERT_FATAL(file_read(path, 1 << 20, &sample, &err) == 0);
		fuzz(target, sample.data, sample.len, NULL);
	}
}

TEST(fuzzed_binaries)
{
	fuzz_samples(take_binary,
		     WORDS("compute_80", "sm_90a", "k.cubin", "k.ptx", "k.so", "mixed.a", "k.whl"));
}

static void count_kernel(const struct kernel *kernel, void *count)
{
	EXPECT_PART(kernel->arch, "sm_");
	if (kernel->usage.registers && same(kernel->symbol, "_Z6kernelPi"))
		++*(size_t *)count;
}

static int count_kernels(const struct binary *binary, void *count, struct error *err)
{
	return kernels_read(binary,
			    &(struct kernel_visitor){.visit = count_kernel, .context = count}, err);
}

static bool take_kernels(const char *bytes, size_t length)
{
	struct error err = ERROR_INIT;
	size_t count = 0;
	const struct binary_visitor visitor = {
		.platform = platform_default(), .visit = count_kernels, .context = &count};
	CU_ASSERT(binaries_walk_span(sample_name, span_of((struct bytes){bytes, length}), &visitor,
				     &err) == 0);
	return count > 0;
}

TEST(fuzzed_kernels_of_binaries)
{
	fuzz_samples(take_kernels, WORDS("sm_90a", "k.cubin", "k.so", "mixed.a", "k.whl"));
}

static bool take_symbol(const char *bytes, size_t length)
{
	auto_free char *name = kernel_name(bytes, false);
	auto_free char *cubs = xasprintf("cub::%s", bytes);
	auto_free char *matched = kernel_name_for_matching(cubs);
	CU_ASSERT(strlen(name) <= 2 * length && strlen(matched) <= strlen(cubs));
	return !strstr(name, "THRUST") && text_after(name, "_ZN");
}

TEST(fuzzed_kernel_names)
{
	static const char sample[] =
		"__nv_static_3_abc__ZN6thrust20THRUST_200500_800_NS14_GLOBAL__N_1ab1kEv";
	fuzz(take_symbol, sample, strlen(sample),
	     WORDS("0", "9", "18446744073709551615", "_", "3__4", "Policy<", ">", "::"));
}

static bool take_notes(const char *bytes, size_t length)
{
	struct step_record record = {.started = 100, .seconds = 10};
	auto_clear(timeline) struct timeline timeline = {0};
	step_timeline_parse(&timeline, &(struct timed_step){.record = &record, .build = "/build"},
			    (struct bytes){bytes, length});
	array_each (call, &timeline)
		CU_ASSERT(call->start >= 0 && call->seconds >= 0 &&
			  call->start + call->seconds < 10.001 && call->threads >= 1 &&
			  call->threads <= TIMELINE_THREADS_MAX && !strpbrk(call->file, "\t\r\n"));
	CU_ASSERT(record.compiles.cached <= record.compiles.total &&
		  record.compiles.total <= timeline.count);
	return timeline.count > 0;
}

TEST(fuzzed_notes_of_the_shim)
{
	static const char sample[] = "101.5\000102\000cached\0002\000/build/src/a.cu\000a.o";
	fuzz(take_notes, sample, sizeof(sample),
	     WORDS("nan", "-", "e99", "9999999999", "\t", "\n", "\r", "\x80"));
}
