#include "outputs/shell_script.h"

#include "util/file.h"

#define OUT_VARIABLE "installed_in"
#define TOOLKIT_VARIABLE "cuda_toolkit_in"
/* Only bash tells a script that is sourced its path. */
#define OWN_FOLDER "$(dirname \"$(readlink -f -- \"${BASH_SOURCE:-$0}\")\")"
#define FIND_TOOLKIT                                                                        \
	TOOLKIT_VARIABLE "=${CUDA_HOME:-$(dirname \"$(dirname \"$(command -v nvcc || echo " \
			 "/usr/bin/nvcc)\")\")}; "

enum quoting {
	QUOTING_NONE,
	QUOTING_DOUBLE, /* Also the text of a here-document in which variables are expanded. */
	QUOTING_SINGLE,
};

enum { NESTING_MAX = 32 };

struct scanner {
	const struct text_file *file;
	const char *text;
	size_t at;
	struct strbuf result;
	enum quoting quoting;
	enum quoting outer[NESTING_MAX]; /* The quoting around each open parenthesis. */
	int depth;
	char *delimiter; /* Of the here-document that starts after this line, or NULL. */
	bool expands_document;
	bool uses_out, uses_toolkit;
	bool is_lost; /* It met something that it cannot follow. */
};

static void scanner_clear(struct scanner *scanner)
{
	strbuf_clear(&scanner->result);
	cleanup_free(&scanner->delimiter);
}

static void copy(struct scanner *scanner, size_t length)
{
	strbuf_add(&scanner->result, scanner->text + scanner->at, length);
	scanner->at += length;
}

static void put_variable(struct scanner *scanner, const char *name, const struct found_path *found)
{
	const char *opening = scanner->quoting == QUOTING_SINGLE ? "'\"" : "\"";
	const char *closing = scanner->quoting == QUOTING_SINGLE ? "\"'" : "\"";
	if (scanner->quoting == QUOTING_DOUBLE)
		strbuf_addf(&scanner->result, "${%s}", name);
	else
		strbuf_addf(&scanner->result, "%s${%s}%s", opening, name, closing);
	if (*found->place.rest)
		strbuf_addf(&scanner->result, "/%s", found->place.rest);
	scanner->at += found->length;
}

/* A bare /out may as well be a folder in some container, unless it is a variable's whole value. */
static bool names_an_output(const struct scanner *scanner, const struct found_path *found)
{
	if (*found->place.rest) {
		auto_free char *top = xstrndup(found->place.rest, strcspn(found->place.rest, "/"));
		auto_free char *path = path_join("/out", top);
		return places_have(scanner->file->places, path);
	}
	const char *result = scanner->result.data;
	return text_ends_with(result, "=") || text_ends_with(result, "=\"") ||
	       text_ends_with(result, "='") || text_ends_with(result, ":-") ||
	       text_ends_with(scanner->file->path, "-config");
}

/* Removes -I or -L and its folder. */
static bool drop_flag(struct scanner *scanner, const struct found_path *found)
{
	struct strbuf *result = &scanner->result;
	bool is_flag = text_ends_with(result->data, "-I") || text_ends_with(result->data, "-L");
	const char *end = scanner->text + scanner->at + found->length;
	end += strspn(end, "/");
	if (!is_flag || !strchr(" \t\n\"';)", *end) || !text_file_is_usual_folder(&found->place) ||
	    (found->place.kind == PLACE_SYSTEM && found->place.has_usual_spelling))
		return false;
	strbuf_truncate(result, result->len - strlen("-I"));
	scanner->at = end - scanner->text;
	return true;
}

static void scan_slash(struct scanner *scanner)
{
	auto_clear(found_path) struct found_path found =
		text_file_path_at(scanner->file, scanner->text, scanner->at);
	bool is_config = text_ends_with(scanner->file->path, "-config");
	if (found.place.kind == PLACE_OUT && names_an_output(scanner, &found)) {
		scanner->uses_out = true;
		put_variable(scanner, OUT_VARIABLE, &found);
	} else if (is_config && found.place.kind == PLACE_TOOLKIT &&
		   places_have(scanner->file->places, found.place.path)) {
		scanner->uses_toolkit = true;
		put_variable(scanner, TOOLKIT_VARIABLE, &found);
	} else if (!is_config || !drop_flag(scanner, &found)) {
		copy(scanner, 1);
	}
}

static void start_document(struct scanner *scanner)
{
	const char *start = scanner->text + scanner->at;
	const char *word = start + strlen("<<");
	word += strspn(word, "- \t");
	size_t length = strcspn(word, " \t\n;|&<>)");
	struct strbuf delimiter = STRBUF_INIT;
	for (size_t i = 0; i < length; i++)
		if (!strchr("\"'\\", word[i]))
			strbuf_addc(&delimiter, word[i]);
	if (scanner->delimiter)
		scanner->is_lost = true;
	scanner->expands_document = delimiter.len == length;
	replace_text(&scanner->delimiter, strbuf_take(&delimiter));
	copy(scanner, word + length - start);
}

static void scan_document(struct scanner *scanner)
{
	auto_free char *delimiter = take_ptr(&scanner->delimiter);
	scanner->quoting = QUOTING_DOUBLE;
	while (scanner->text[scanner->at]) {
		const char *start = scanner->text + scanner->at;
		auto_free char *line = xstrndup(start, strcspn(start, "\n"));
		size_t end = scanner->at + strlen(line);
		/* Within a command, the quoting is another. */
		bool is_plain =
			scanner->expands_document && !strchr(line, '`') && !strstr(line, "$(");
		while (scanner->at < end) {
			if (is_plain && scanner->text[scanner->at] == '/')
				scan_slash(scanner);
			else
				copy(scanner, 1);
		}
		if (scanner->text[scanner->at])
			copy(scanner, 1);
		if (same(line + strspn(line, "\t"), delimiter))
			break;
	}
	scanner->quoting = QUOTING_NONE;
}

static void open_parenthesis(struct scanner *scanner, size_t length)
{
	if (scanner->depth == NESTING_MAX)
		scanner->is_lost = true;
	else
		scanner->outer[scanner->depth++] = scanner->quoting;
	scanner->quoting = QUOTING_NONE;
	copy(scanner, length);
}

/* Paths between backquotes stay, since the quoting there has rules of its own. */
static size_t backquoted_length(const char *text)
{
	size_t length = 1;
	while (text[length] && text[length] != '`')
		length += text[length] == '\\' && text[length + 1] ? 2 : 1;
	return text[length] ? length + 1 : length;
}

static void scan_unquoted(struct scanner *scanner)
{
	const char *next = scanner->text + scanner->at;
	bool starts_word = !scanner->at || strchr(" \t\n;(", next[-1]);
	if (*next == '#' && starts_word) {
		copy(scanner, strcspn(next, "\n"));
	} else if (text_after(next, "<<<")) {
		copy(scanner, strlen("<<<"));
	} else if (text_after(next, "<<")) {
		start_document(scanner);
	} else if (*next == '(') {
		open_parenthesis(scanner, 1);
	} else if (*next == '\n' && scanner->delimiter) {
		copy(scanner, 1);
		scan_document(scanner);
	} else {
		if (*next == '"')
			scanner->quoting = QUOTING_DOUBLE;
		else if (*next == '\'')
			scanner->quoting = QUOTING_SINGLE;
		else if (*next == ')' && scanner->depth)
			scanner->quoting = scanner->outer[--scanner->depth];
		copy(scanner, 1);
	}
}

/* Goes past one character, or past something that is read as a whole. */
static void scan_next(struct scanner *scanner)
{
	const char *next = scanner->text + scanner->at;
	if (*next == '/') {
		scan_slash(scanner);
	} else if (scanner->quoting == QUOTING_SINGLE) {
		if (*next == '\'')
			scanner->quoting = QUOTING_NONE;
		copy(scanner, 1);
	} else if (*next == '\\' && next[1]) {
		copy(scanner, 2);
	} else if (*next == '`') {
		copy(scanner, backquoted_length(next));
	} else if (text_after(next, "$((")) {
		const char *end = strstr(next, "))");
		copy(scanner, end ? (size_t)(end - next) + strlen("))") : strlen(next));
	} else if (text_after(next, "$(")) {
		open_parenthesis(scanner, strlen("$("));
	} else if (scanner->quoting == QUOTING_DOUBLE) {
		if (*next == '"')
			scanner->quoting = QUOTING_NONE;
		copy(scanner, 1);
	} else {
		scan_unquoted(scanner);
	}
}

/* The length of the comments and blank lines at the top, which hold #SBATCH and the like. */
static size_t heading_length(const char *text)
{
	size_t length = 0;
	for (;;) {
		length += strspn(text + length, " \t\n");
		if (text[length] != '#')
			return length;
		length += strcspn(text + length, "\n");
	}
}

void shell_script_rewrite(const struct text_file *file, const char *body, struct strbuf *text)
{
	size_t heading = heading_length(body);
	auto_clear(scanner) struct scanner scanner = {
		.file = file, .text = body + heading, .result = STRBUF_INIT};
	while (scanner.text[scanner.at])
		scan_next(&scanner);
	auto_free char *comments = xstrndup(body, heading);
	/* A batch system runs a copy of the script, and Tcl reads on after an exec in a comment. */
	bool is_run_otherwise = strstr(comments, "#SBATCH") || strstr(comments, "#PBS") ||
				strstr(comments, "#BSUB") || strstr(comments, "\\\n");
	if (scanner.is_lost || scanner.quoting != QUOTING_NONE || is_run_otherwise) {
		strbuf_adds(text, body);
		return;
	}
	strbuf_adds(text, comments);
	auto_free char *way = text_file_way_to(file, OWN_FOLDER, "");
	if (scanner.uses_out)
		strbuf_addf(text, OUT_VARIABLE "=$(readlink -f \"%s\"); ", way);
	if (scanner.uses_toolkit)
		strbuf_adds(text, FIND_TOOLKIT);
	strbuf_adds(text, scanner.result.data);
}
