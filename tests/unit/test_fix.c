/* Fixes: their notation, what they do to a recipe's text, and which may be applied. */
#include "unit.h"

#include "init/apply.h"
#include "init/permission.h"
#include "recipe/script.h"

#define BUILD "[build]\nbuild = true\n"
#define CUDA "[cuda]\nversion = 12.6\n"

struct fixed {
	struct edition before, after;
	struct fixes fixes;
	struct error err;
};

static void fixed_clear(struct fixed *fixed)
{
	edition_clear(&fixed->before);
	edition_clear(&fixed->after);
	fixes_clear(&fixed->fixes);
}

/* `cells` has a '+' for each cell that is to get the fix, and a '-' for each other. */
static int fix(struct fixed *fixed, const char *recipe, const char *notation, const char *cells)
{
	CU_ASSERT_FATAL(edition_read(&fixed->before, "r.ini", recipe, &fixed->err) == 0);
	CU_ASSERT_FATAL(fixed->before.matrix.count == strlen(cells));
	CU_ASSERT_FATAL(fixes_parse(&fixed->fixes, notation) && fixed->fixes.count == 1);
	bool wanted[8] = {0};
	for (size_t i = 0; cells[i]; i++)
		wanted[i] = cells[i] == '+';
	return apply_fix(&fixed->after, &fixed->before, fixed->fixes.items, wanted, &fixed->err);
}

TEST(fixes_are_parted_by_or_and_one_that_is_not_understood_is_left_out)
{
	auto_clear(fixes) struct fixes fixes = {0};
	CU_ASSERT(!fixes_parse(&fixes, "[host] tools += a\n[env] B = c d\nor\n[host] nonsense = 1\n"
				       "or\n[fetch] source = x\nor\n(cmake) += -DA=ON"));
	CU_ASSERT_FATAL(fixes.count == 2 && fixes.items[0].count == 2);
	EXPECT_TEXT(fixes.items[0].items[1].value, "c d");
	CU_ASSERT(fixes.items[1].items[0].kind == EDIT_ADD_TO_COMMAND);
}

TEST(an_error_never_holds_part_of_a_fix)
{
	struct error err = ERROR_INIT;
	fail(&err, "no");
	fix_offer(&err, "[host] tools += a");
	fix_offer(&err, "[env] A = %*s", ERROR_FIXES_SIZE, "x");
	fix_offer(&err, "[host] tools += b");
	EXPECT_TEXT(err.fixes, "[host] tools += a\nor\n[host] tools += b");
	fail(&err, "another");
	EXPECT_TEXT(err.fixes, "");
}

TEST(a_fix_keeps_the_recipes_comments_and_layout)
{
	static const char *const cases[][3] = {
		{"[host]\ntools = a   ; why\n" BUILD, "[host] tools += b",
		 "[host]\ntools = a, b   ; why\n" BUILD},
		{"[host]\ntools = a,\n  b, # why\n  ; more\n\n" BUILD, "[host] tools += c",
		 "[host]\ntools = a,\n  b, c # why\n  ; more\n\n" BUILD},
		{"[host]\ntools = ; none\n" BUILD, "[host] tools += c",
		 "[host]\ntools = c ; none\n" BUILD},
		{"[host]\ntools = cmake >=3,<4, a\n" BUILD, "[host] tools += cmake 4",
		 "[host]\ntools = a, cmake 4\n" BUILD},
		{"[host]\ntools = a, b ; why\n" BUILD, "[host] tools -= a",
		 "[host]\ntools = b ; why\n" BUILD},
		{"[HOST] ; mine\n  glibc: 2.28\n\n; next\n" BUILD, "[host] tools += a",
		 "[HOST] ; mine\n  glibc: 2.28\n  tools = a\n\n; next\n" BUILD},
		{"[host]\npip = a\n" BUILD, "[host] pip += b<2", "[host]\npip = a\n\tb<2\n" BUILD},
		{"[host]\npip =\n    a\n" BUILD, "[host] pip += b",
		 "[host]\npip =\n    a\n    b\n" BUILD},
		{"\xef\xbb\xbf[build]\r\nbuild = true", "[env] A += -b\n[env] A += -c",
		 "\xef\xbb\xbf[build]\r\nbuild = true\r\n\r\n[env]\r\nA = -b -c\r\n"},
		{CUDA "arch=70, ; old\n\t75 ; new\n" BUILD, "[cuda] arch = 80",
		 CUDA "arch=80 ; old\n ; new\n" BUILD},
		{BUILD, "[fetch a] source = https://a.invalid/a.git\n[fetch a] rev = v1",
		 BUILD "\n[fetch a]\nsource = https://a.invalid/a.git\nrev = v1\n"},
		{"[build]\nbuild = cmake -B b \\\n\t-DA=1 && cmake --build b\n", "(cmake) += -DB=2",
		 "[build]\nbuild = cmake -B b \\\n\t-DA=1 -DB=2 && cmake --build b\n"},
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_clear(fixed) struct fixed fixed = {0};
		fix(&fixed, cases[i][0], cases[i][1], "+");
		EXPECT_TEXT(fixed.err.message, "");
		EXPECT_TEXT(fixed.after.text, cases[i][2]);
	}
}

TEST(a_fix_goes_to_just_the_cells_that_want_it)
{
#define TWO "[cuda]\nversion = 12.6, 13.0\n[host]\ntools = a ; why\n" BUILD
#define FOUR "[cuda]\nversion = 12.6, 12.8\n[matrix]\nm = x, y\n" BUILD
	static const char *const cases[][4] = {
		{TWO, "[host] tools += b", "-+", TWO "\n[host cuda13.*]\ntools = a, b ; why\n"},
		{TWO, "[host] compiler = gcc 12", "+-",
		 TWO "\n[host cuda12.*]\ncompiler = gcc 12\n"},
		{TWO "[host cuda13*]\ntools = c\n", "[host] tools += b", "-+",
		 TWO "[host cuda13*]\ntools = c, b\n"},
		{TWO "[host cuda13*]\ntools = c\n", "[host] packages += b", "++",
		 "[cuda]\nversion = 12.6, 13.0\n[host]\ntools = a ; why\npackages = b\n" BUILD
		 "[host cuda13*]\ntools = c\n"},
		{FOUR, "[env] A = 1", "-+-+", FOUR "\n[env *-glibc2.28-my]\nA = 1\n"},
		{FOUR, "[env] A = 1", "++-+",
		 FOUR "\n[env cuda12.6-*]\nA = 1\n\n[env cuda12.8-*-glibc2.28-my]\nA = 1\n"},
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_clear(fixed) struct fixed fixed = {0};
		fix(&fixed, cases[i][0], cases[i][1], cases[i][2]);
		EXPECT_TEXT(fixed.err.message, "");
		auto_free char *text = unit_without_host_platform(fixed.after.text);
		EXPECT_TEXT(text, cases[i][3]);
	}
}

TEST(a_fix_that_does_not_fit_the_recipe_is_refused)
{
	static const char *const cases[][4] = {
		{"[host]\ntools = a\n" BUILD, "[host] tools += a", "+", "change nothing"},
		{BUILD, "(cmake) += -DA=1", "+", "no step runs cmake"},
		{CUDA BUILD, "[cuda] libraries += nonsense", "+", "nonsense"},
		{CUDA BUILD, "[cuda] version = 12.6, 13.0", "+", "other cells"},
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_clear(fixed) struct fixed fixed = {0};
		CU_ASSERT(fix(&fixed, cases[i][0], cases[i][1], cases[i][2]) < 0);
		EXPECT_PART(fixed.err.message, cases[i][3]);
	}
}

TEST(what_is_the_users_to_decide_is_only_proposed)
{
#define TESTED CUDA "arch = 70\n[host]\npip = a==1\ntools = b\n[test]\nrun = t\n" BUILD
	static const struct {
		const char *recipe, *fix, *objection, *of_a_draft;
	} cases[] = {
		{TESTED, "[cuda] arch += 80", "", ""},
		{TESTED, "[cuda] arch = 80", "drops a listed arch", "drops a listed arch"},
		{CUDA BUILD, "[cuda] arch = 80", "", ""},
		{CUDA BUILD, "[cuda] arch = none", "weakens the audit", "weakens the audit"},
		{TESTED, "[cuda] dispatch = yes", "weakens the audit", "weakens the audit"},
		{TESTED, "[cuda] version = 12.8", "drops a listed version", ""},
		{TESTED, "[host] pip += a==2", "drops a listed version", ""},
		{TESTED, "[host] tools += b 2", "", ""},
		{TESTED, "[host] compiler = gcc 11", "", ""},
		{"[host]\ncompiler = gcc 13\n" BUILD, "[host] compiler = gcc 11",
		 "drops a listed version", ""},
		{TESTED, "[host] glibc = 2.34", "changes which", "changes which"},
		{TESTED, "[build] network = yes", "gives a step the network", "gives a step the"},
		{TESTED, "[build] prefetch = x", "gives a step the network", "gives a step the"},
		{TESTED, "[build] gpu = yes", "gives a step a GPU", "gives a step a GPU"},
		{TESTED, "[test] run = true", "weakens a test", "weakens a test"},
		{TESTED, "[host] pip_index = https://a.invalid", "changes a key", "changes a key"},
		{TESTED, "[fetch a] source = file:///etc", "fetches from this",
		 "fetches from this"},
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_clear(fixed) struct fixed fixed = {0};
		CU_ASSERT_FATAL(fix(&fixed, cases[i].recipe, cases[i].fix, "+") == 0);
		for (int is_draft = 0; is_draft < 2; is_draft++) {
			const char *wanted = is_draft ? cases[i].of_a_draft : cases[i].objection;
			const char *objection = permission_objection(
				fixed.fixes.items, fixed.before.matrix.items,
				fixed.after.matrix.items, &(struct occasion){.is_draft = is_draft});
			unit_expect(objection ? objection : "", wanted, !*wanted, __FILE__,
				    __LINE__);
		}
	}
}

TEST(an_option_goes_after_the_last_argument_of_its_command)
{
	/* The @ marks the place. */
	static const char *const cases[][2] = {
		{"cmake", "cmake --version; cd a && A=1 cmake -S 'b;c' \"-DD=e && f\"@ # g"},
		{"cmake", "cmake -DA=$(x; y (z))@ 2>&1 | tee log"},
		{"cmake", "# cmake .\necho cmake\n(/usr/bin/cmake \\\r\n .@)"},
		{"configure", "autoreconf -fi && sh ../configure --prefix=/out@\nmake"},
		{"meson", "meson setup b@ && meson compile -C b"},
		{"make", "make clean; make -j$JOBS@"},
		{"cmake", "cmake --build b; cmake -E true; echo 'cmake"},
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_clear(strbuf) struct strbuf script = STRBUF_INIT;
		strbuf_adds(&script, cases[i][1]);
		strbuf_replace(&script, "@", "");
		size_t end;
		auto_free char *marked =
			script_find_command(script.data, cases[i][0], &end)
				? xasprintf("%.*s@%s", (int)end, script.data, script.data + end)
				: xstrdup(script.data);
		EXPECT_TEXT(marked, cases[i][1]);
	}
}
