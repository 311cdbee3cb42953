#include "record/modulefile.h"

#include "util/text.h"

/*
 * `file normalize` follows links in all but the last part of a path, hence the extra part. The test
 * is that of modulefile_check_path().
 */
static const char set_here[] =
	"set here [file dirname [file dirname [file normalize $ModulesCurrentModulefile/-]]]\n"
	"if {[regexp {[\"\\\\:[:cntrl:]]} $here]} {\n"
	"\terror {Its path has a colon, double quote, backslash or control character. Move it.}\n"
	"}\n";

/* The Tcl that is built into Lmod reads Latin-1 but answers in UTF-8. */
static const char read_as_utf8[] =
	"if {[string match *tcl2lua* [info nameofexecutable]] && [encoding system] ne {utf-8}} {\n"
	"\tencoding system utf-8\n"
	"\treturn [source $ModulesCurrentModulefile]\n"
	"}\n";

/* Lmod 8.6 takes a double quote or backslash for Lua, and Modules 5.2 a newline for the shell. */
int modulefile_check_path(const char *path, struct error *err)
{
	for (const unsigned char *c = (const unsigned char *)path; *c; c++)
		if (*c < ' ' || strchr("\"\\:", *c))
			return fail_usage(err,
					  "a module cannot name %s, which has a colon, double "
					  "quote, backslash or control character",
					  path);
	return 0;
}

/* For use between double quotes. */
static void add_escaped(struct strbuf *text, const char *word)
{
	for (const unsigned char *c = (const unsigned char *)word; *c; c++) {
		if (*c < ' ')
			strbuf_addf(text, "\\%03o", *c);
		else if (strchr("\\\"$[]{}", *c))
			strbuf_addf(text, "\\%c", *c);
		else
			strbuf_addc(text, (char)*c);
	}
}

static void add_message(struct strbuf *text, const char *message)
{
	/* Lmod puts a message between Lua's long brackets, which "]===]" would end. */
	auto_clear(strbuf) struct strbuf harmless = STRBUF_INIT;
	strbuf_adds(&harmless, message);
	strbuf_replace(&harmless, "]=", "] =");
	strbuf_addc(text, '"');
	add_escaped(text, harmless.data);
	strbuf_addc(text, '"');
}

/* Call it before a line that names the path. */
static void prepare_for(struct strbuf *text, const char *path)
{
	if (*path != '/' && !strstr(text->data, set_here))
		strbuf_adds(text, set_here);
}

static void add_path(struct strbuf *text, const char *path)
{
	bool is_relative = *path != '/';
	strbuf_adds(text, is_relative ? "[file normalize \"$here/" : "\"");
	add_escaped(text, path);
	strbuf_adds(text, is_relative ? "\"]" : "\"");
}

void modulefile_start(struct strbuf *text, const char *description)
{
	strbuf_adds(text, "#%Module1.0\n");
	strbuf_adds(text, read_as_utf8);
	strbuf_adds(text, "module-whatis ");
	add_message(text, description);
	strbuf_addc(text, '\n');
}

void modulefile_require(struct strbuf *text, const char *path, const char *message)
{
	prepare_for(text, path);
	strbuf_adds(text, "if {[module-info mode load] && ![file exists ");
	add_path(text, path);
	strbuf_adds(text, "]} {\n\terror ");
	add_message(text, message);
	strbuf_adds(text, "\n}\n");
}

void modulefile_require_copy(struct strbuf *text, const char *path, const char *copy,
			     const char *message)
{
	prepare_for(text, path);
	prepare_for(text, copy);
	strbuf_adds(text, "proc contents {path} {\n"
			  "\tif {[catch {open $path rb} file]} {return $path}\n"
			  "\tset text [read $file]\n"
			  "\tclose $file\n"
			  "\treturn $text\n"
			  "}\n"
			  "if {[module-info mode load] && [contents ");
	add_path(text, path);
	strbuf_adds(text, "] ne [contents ");
	add_path(text, copy);
	strbuf_adds(text, "]} {\n\terror ");
	add_message(text, message);
	strbuf_adds(text, "\n}\n");
}

static void add_command(struct strbuf *text, const char *command, const char *variable,
			const char *path)
{
	prepare_for(text, path);
	strbuf_addf(text, "%s %s ", command, variable);
	add_path(text, path);
	strbuf_addc(text, '\n');
}

void modulefile_prepend(struct strbuf *text, const char *variable, const struct strvec *dirs)
{
	for (size_t i = dirs->count; i > 0; i--)
		add_command(text, "prepend-path", variable, dirs->items[i - 1]);
}

void modulefile_set_path(struct strbuf *text, const char *variable, const char *path)
{
	add_command(text, "setenv", variable, path);
}
