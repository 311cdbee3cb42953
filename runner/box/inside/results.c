/*
 * What a compile wrote, as one sequence of bytes: the outputs and the two streams, each as a
 * heading, a name and the contents. Names and texts are in their neutral forms.
 */
#include "cache.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "spelling.h"

enum part_kind { PART_OUTPUT, PART_OUT, PART_ERR };

struct heading {
	uint64_t name_size, length; /* The name's size is with its NUL. */
	uint32_t kind;
	uint16_t is_text, is_program;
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
	const bool is_text = strlen(bytes) == length;
	if (is_text) {
		/* A list of dependencies names its target, which another Python spells its own way.
		 */
		bytes = has_ending(path, ".d") ? spelling_neutral(bytes)
					       : spelling_without_probe(bytes);
		length = strlen(bytes);
	}
	if (spelling_of_probe() && memmem(bytes, length, "cmTC_", strlen("cmTC_")))
		record_refuse(record, format("%s holds the probe's name", path));
	if (may_name_python(bytes, length))
		record_mark(record, USE_PYTHON);
	const struct heading heading = {.kind = kind,
					.length = length,
					.is_text = is_text,
					.is_program = (st.st_mode & S_IXUSR) != 0};
	add_part(pack, heading, kind == PART_OUTPUT ? spelling_neutral(path) : "", bytes);
}

struct bytes results_pack(const struct command *command, const struct trace_files *files,
			  struct record *record)
{
	struct bytes result = {0};
	FILE *pack = open_memstream(&result.data, &result.length);
	if (!pack)
		die("memory");
	const struct words outputs = record_outputs(record);
	const bool is_probe = cacheable_is_probe(command);
	if (!outputs.count)
		record_refuse(record, "it writes no file");
	for (size_t i = 0; i < outputs.count; i++)
		add_file(pack, PART_OUTPUT, outputs.items[i], is_probe, record);
	add_file(pack, PART_OUT, files->out, is_probe, record);
	add_file(pack, PART_ERR, files->err, is_probe, record);
	bool is_whole = !ferror(pack);
	if (fclose(pack) != 0 || !is_whole)
		record_refuse(record, "its outputs do not fit in memory");
	return record->refusal ? (struct bytes){0} : result;
}

static bool write_part(const struct heading *heading, const char *name, const char *bytes,
		       const struct trace_files *files)
{
	size_t length = heading->length;
	if (heading->is_text) {
		bytes = spelling_own(bytes);
		length = strlen(bytes);
	}
	if (heading->kind != PART_OUTPUT)
		return write_file(heading->kind == PART_OUT ? files->out : files->err, bytes,
				  length);
	const char *path = spelling_own(name);
	return write_file(path, bytes, length) && (!heading->is_program || chmod(path, 0755) == 0);
}

/* The result has passed its check, so it is as results_pack() made it. */
bool results_unpack(struct bytes result, const struct trace_files *files)
{
	for (const char *at = result.data; at < result.data + result.length;) {
		struct heading heading;
		memcpy(&heading, at, sizeof(heading));
		const char *name = at + sizeof(heading), *bytes = name + heading.name_size;
		if (!write_part(&heading, name, bytes, files))
			return false;
		at = bytes + heading.length + 1;
	}
	return true;
}
