/*
 * What a compile wrote, as one sequence of bytes. That starts with a probe's random names. Then
 * come the outputs and the two streams, each as a heading, a name and the contents.
 */
#include "cache.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "spelling.h"

enum part_kind { PART_PROBE_NAME, PART_OUTPUT, PART_NEUTRAL_OUTPUT, PART_OUT, PART_ERR };

struct heading {
	uint64_t name_size, length; /* The name's size is with its NUL. */
	uint32_t kind, is_program;
};

static void add_part(FILE *pack, struct heading heading, const char *name, const char *bytes)
{
	heading.name_size = strlen(name) + 1;
	fwrite(&heading, sizeof(heading), 1, pack);
	fwrite(name, heading.name_size, 1, pack);
	fwrite(bytes, 1, heading.length, pack);
	/* So that a text can be used where it lies. */
	fputc('\0', pack);
}

static bool is_bitcode(const char *bytes)
{
	return strncmp(bytes, "BC\xc0\xde", 4) == 0;
}

/* Other kinds of file, such as precompiled headers, hold times and addresses that no key covers. */
static bool is_object_or_text(const char *bytes, size_t length)
{
	return strncmp(bytes, "\177ELF", 4) == 0 || is_bitcode(bytes) ||
	       !memchr(bytes, '\0', length);
}

static bool may_name_python(const char *bytes, size_t length)
{
	/* Debug information names the current folder, and the assembler compresses it. */
	bool has_debug_sections = memmem(bytes, length, "debug_info", strlen("debug_info"));
	return spelling_has_python(bytes, length) || is_bitcode(bytes) ||
	       (has_debug_sections && spelling_works_for_python());
}

static void add_file(FILE *pack, enum part_kind kind, const char *path, bool is_probe,
		     struct record *record)
{
	struct stat st;
	size_t length = 0;
	const char *bytes = read_file(path, &length);
	if (!bytes || stat(path, &st) < 0 || (!is_probe && !is_object_or_text(bytes, length))) {
		record_refuse(record, format("%s is neither an object nor text", path));
		return;
	}
	/* A list of dependencies names its target, which another Python spells in its own way. */
	if (kind == PART_OUTPUT && has_ending(path, ".d") && strlen(bytes) == length) {
		kind = PART_NEUTRAL_OUTPUT;
		bytes = spelling_neutral(bytes);
		length = strlen(bytes);
	}
	if (may_name_python(bytes, length))
		record_mark(record, USE_PYTHON);
	const struct heading heading = {
		.kind = kind, .length = length, .is_program = (st.st_mode & S_IXUSR) != 0};
	add_part(pack, heading, kind < PART_OUT ? spelling_neutral(path) : "", bytes);
}

struct bytes results_pack(const struct command *command, const struct trace_files *files,
			  struct record *record)
{
	struct bytes result = {0};
	FILE *pack = open_memstream(&result.data, &result.length);
	if (!pack)
		die("memory");
	const struct words names = spelling_of_probe(), outputs = record_outputs(record);
	const bool is_probe = cacheable_is_probe(command);
	if (!outputs.count)
		record_refuse(record, "it writes no file");
	for (size_t i = 0; i < names.count; i++)
		add_part(pack, (struct heading){.kind = PART_PROBE_NAME}, names.items[i], "");
	for (size_t i = 0; i < outputs.count; i++)
		add_file(pack, PART_OUTPUT, outputs.items[i], is_probe, record);
	add_file(pack, PART_OUT, files->out, is_probe, record);
	add_file(pack, PART_ERR, files->err, is_probe, record);
	bool is_whole = !ferror(pack);
	if (fclose(pack) != 0 || !is_whole)
		record_refuse(record, "its outputs do not fit in memory");
	return record->refusal ? (struct bytes){0} : result;
}

/* Gives the bytes this probe's random names, in place of those that the first probe had. */
static void rename_probe(char *bytes, size_t length, const struct words *first)
{
	const struct words own = spelling_of_probe();
	for (size_t i = 0; i < first->count && i < own.count; i++)
		if (strlen(first->items[i]) == strlen(own.items[i]))
			spelling_overwrite(bytes, length, first->items[i], own.items[i]);
}

static bool write_part(const struct heading *heading, const char *name, const char *bytes,
		       const struct trace_files *files)
{
	if (heading->kind == PART_OUT || heading->kind == PART_ERR)
		return write_file(heading->kind == PART_OUT ? files->out : files->err, bytes,
				  heading->length);
	size_t length = heading->length;
	if (heading->kind == PART_NEUTRAL_OUTPUT) {
		bytes = spelling_own(bytes);
		length = strlen(bytes);
	}
	const char *path = spelling_own(name);
	return write_file(path, bytes, length) && (!heading->is_program || chmod(path, 0755) == 0);
}

/* The result has passed its check, so it is as results_pack() made it. */
bool results_unpack(struct bytes result, const struct trace_files *files)
{
	struct words probe_names = {0};
	for (char *at = result.data; at < result.data + result.length;) {
		struct heading heading;
		memcpy(&heading, at, sizeof(heading));
		char *name = at + sizeof(heading), *bytes = name + heading.name_size;
		at = bytes + heading.length + 1;
		if (heading.kind == PART_PROBE_NAME) {
			words_add(&probe_names, name);
			continue;
		}
		rename_probe(bytes, heading.length, &probe_names);
		if (!write_part(&heading, name, bytes, files))
			return false;
	}
	return true;
}
