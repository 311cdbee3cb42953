/* TOML is read as its specification says, and no text can harm what reads it or shell text. */
#include "fuzz.h"
#include "unit.h"

#include "config/toml.h"
#include "init/shell_text.h"
#include "util/text.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

TEST(toml_reads_every_form)
{
	static const struct {
		const char *toml, *json;
	} cases[] = {
		{"\xef\xbb\xbf"
		 "a = 1 # b\r\n\r\nc=true",
		 "{\"a\": \"1\", \"c\": true}"},
		{"a . 'b.c' = \"#\\u00e9\\U0001F600\\t\"",
		 "{\"a\": {\"b.c\": \"#\\u00e9\\ud83d\\ude00\\t\"}}"},
		{"a = \"\"\"\nb \\\n  c\r\n\"\"\"\"", "{\"a\": \"b c\\n\\\"\"}"},
		{"a = '''\n\\n'x'\n'''\nb = ''", "{\"a\": \"\\\\n'x'\\n\", \"b\": \"\"}"},
		{"a = [ # b\n 1979-05-27 07:32:00Z, [-1_0.5e3],\n]",
		 "{\"a\": [\"1979-05-27 07:32:00Z\", [\"-1_0.5e3\"]]}"},
		{"a = {\n b.c = 0xf,\n}", "{\"a\": {\"b\": {\"c\": \"0xf\"}}}"},
		{"[[a]]\n[a.b]\n[[a]]\nc = 1", "{\"a\": [{\"b\": {}}, {\"c\": \"1\"}]}"},
		{"[a.b]\n[a]\nc.d = 1\n[a.c.e]",
		 "{\"a\": {\"b\": {}, \"c\": {\"d\": \"1\", \"e\": {}}}}"},
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		struct error err = ERROR_INIT;
		auto_json json_t *read =
			toml_parse("t", cases[i].toml, strlen(cases[i].toml), &err);
		auto_json json_t *wanted = json_loads(cases[i].json, 0, NULL);
		CU_ASSERT(json_equal(read, wanted));
	}
}

TEST(toml_names_the_line_of_a_mistake)
{
	static const char *const cases[] = {
		"a = 1\na = 2",	     "[a]\n[a]",      "a = {}\n[a.b]", "a = []\n[[a]]",
		"a.b = 1\n[a]",	     "\na = text",    "\na = 01",      "\na = \"b\nc\"",
		"\na = '''\n\n",     "\na = \"\\q\"", "\na = [1 2]",   "\n[a",
		"\na = \"\\ud800\"", "\na = '\xff'",  "\na",	       "\na = 1 b = 2"};
	for (size_t i = 0; i < COUNT(cases); i++) {
		struct error err = ERROR_INIT;
		auto_json json_t *read = toml_parse("t", cases[i], strlen(cases[i]), &err);
		CU_ASSERT(!read && text_after(err.message, "t:2: "));
	}
}

TEST(toml_refuses_endless_nesting)
{
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	strbuf_adds(&text, "a = ");
	for (int i = 0; i < 100000; i++)
		strbuf_adds(&text, "[{a=");
	struct error err = ERROR_INIT;
	auto_json json_t *read = toml_parse("t", text.data, text.len, &err);
	CU_ASSERT(!read && strstr(err.message, "too deeply"));
}

static bool take_toml(const char *bytes, size_t length)
{
	struct error err = ERROR_INIT;
	auto_json json_t *read = toml_parse("t", bytes, length, &err);
	CU_ASSERT(read || text_after(err.message, "t:"));
	return read != NULL;
}

TEST(fuzz_toml)
{
	static const char sample[] = "a.b = \"c\\u00e9\" # d\n[e.'f']\ng = [1, {h = '''i\n'''}]\n"
				     "[[j]]\nk = 1979-05-27\n[j.l]\n[[j]]\nm = \"\"\"n\\\n\"\"\"\n";
	fuzz(take_toml, sample, strlen(sample),
	     WORDS("[", "]", "[[", "{", "}", "\"", "'", "'''", "\\", "\\U", "\n", "\r", "=", ".",
		   ",", "[j]\n", "[a]\n"));
}

static bool take_shell_text(const char *bytes, size_t length)
{
	auto_clear(shell_commands) struct shell_commands commands = {0};
	auto_clear(strvec) struct strvec arguments = STRVEC_INIT;
	shell_split_commands(&commands, bytes);
	array_each (command, &commands)
		CU_ASSERT(memmem(bytes, length, command->text, strlen(command->text)) != NULL);
	return shell_arguments(&arguments, bytes);
}

TEST(fuzz_shell_text)
{
	static const char sample[] = "A=\"b $(c 'd')\" e && f | g; (h) # i\nj \\\n `k`";
	fuzz(take_shell_text, sample, strlen(sample),
	     WORDS("'", "\"", "\\", "$(", ")", "`", "<<", "{", "if ", "&&", ";", "#", "\n"));
}
