#include "bundle/originals.h"

#include <fcntl.h>

#include "inspect/elf.h"
#include "inspect/facts.h"
#include "inspect/lookup.h"
#include "util/file.h"

/* Two files of fewer bytes, or with less machine code, may well be equal by chance. */
enum { SIZE_LEAST = 64, CODE_LEAST = 1024 };

/* A file, with the sizes by which most pairs are told apart before anything is compared. */
struct sized {
	char *path;
	uint64_t size, code_size;
};

struct sized_files {
	struct sized *items;
	size_t count;
	const char *dir;
};

static void sized_files_clear(struct sized_files *files)
{
	array_each (file, files)
		cleanup_free(&file->path);
	cleanup_free(&files->items);
}

/* Its section .text, which neither strip nor patchelf changes. Empty if it has none. */
static struct span code_of(struct span file)
{
	struct error ignored = ERROR_INIT;
	auto_clear(elf_file) struct elf_file elf = {0};
	struct section section;
	if (span_has_at(file, 0, ELFMAG) && elf_file_open(&elf, file, &ignored) == 0)
		for (size_t i = 1; i < elf.sections; i++)
			if (elf_section(&elf, i, &section) && same(section.name, ".text"))
				return section.contents;
	return (struct span){0};
}

static int add_sized(struct sized_files *files, const char *path, struct error *err)
{
	struct span span;
	auto_close int fd = span_open_at(&span, AT_FDCWD, path, err);
	if (fd < 0)
		return -1;
	*array_push(files) = (struct sized){xstrdup(path), span.length, code_of(span).length};
	return 0;
}

static int add_entry(const struct tree_entry *entry, void *context, struct error *err)
{
	struct sized_files *files = context;
	if (!S_ISREG(entry->st.st_mode) || entry->st.st_size < SIZE_LEAST)
		return 0;
	auto_free char *path = path_join(files->dir, entry->path);
	return add_sized(files, path, err);
}

static bool spans_are_equal(struct span a, struct span b)
{
	return a.length == b.length && span_common_length(a, b) == a.length;
}

const char *originals_path_in(const struct box *box, enum layer layer, const char *path)
{
	if (layer == LAYERS_ALL || !box_has(box, layer))
		return NULL;
	auto_free char *dir = box_layer_dir(box, layer);
	auto_free char *real = path_absolute(dir);
	return path_below(path, real);
}

static enum layer layer_of(const struct box *box, const char *path)
{
	array_each (row, &all_layers)
		if (originals_path_in(box, row->layer, path))
			return row->layer;
	return LAYERS_ALL;
}

static int compare(struct originals *originals, const struct staging *staging,
		   const struct sized *output, const struct sized *boxes, struct error *err)
{
	bool may_share_code =
		output->code_size == boxes->code_size && output->code_size >= CODE_LEAST;
	if (output->size != boxes->size && !may_share_code)
		return 0;
	struct span copy, original;
	auto_close int copy_fd = span_open_at(&copy, AT_FDCWD, output->path, err);
	auto_close int original_fd = span_open_at(&original, AT_FDCWD, boxes->path, err);
	if (copy_fd < 0 || original_fd < 0)
		return -1;
	bool is_equal = spans_are_equal(copy, original);
	if (is_equal || (may_share_code && spans_are_equal(code_of(copy), code_of(original))))
		*array_push(originals) = (struct original){
			.output = xstrdup(path_below(output->path, staging->dir)),
			.path = xstrdup(boxes->path),
			.layer = layer_of(staging->box, boxes->path),
			.is_changed = !is_equal,
		};
	return 0;
}

/* Adds the libraries outside the toolkit that have the SONAME of an output. */
static int add_namesakes(struct sized_files *files, const struct box *box, const json_t *audit,
			 struct error *err)
{
	auto_clear(lookup) struct lookup lookup = {.box = box};
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	const char *name;
	json_t *facts;
	json_each (audit, name, facts) {
		const char *soname = facts_text(facts, FACT_SONAME);
		auto_free char *path = *soname ? lookup_shared(&lookup, soname) : NULL;
		if (path && !originals_path_in(box, LAYER_CUDA, path))
			strvec_push_new(&paths, path);
	}
	strvec_sort(&paths);
	strvec_each (path, &paths)
		if (add_sized(files, path, err) < 0)
			return -1;
	return 0;
}

int originals_find(struct originals *originals, const struct staging *staging, const json_t *audit,
		   struct error *err)
{
	const struct box *box = staging->box;
	auto_free char *toolkit = box_layer_dir(box, LAYER_CUDA);
	auto_free char *real_toolkit = path_absolute(toolkit);
	auto_clear(sized_files) struct sized_files outputs = {.dir = staging->dir};
	auto_clear(sized_files) struct sized_files candidates = {.dir = real_toolkit};
	if (libelf_load(err) < 0 || tree_walk(staging->dir, add_entry, &outputs, err) < 0 ||
	    add_namesakes(&candidates, box, audit, err) < 0)
		return -1;
	if (box_has(box, LAYER_CUDA) && tree_walk(real_toolkit, add_entry, &candidates, err) < 0)
		return -1;
	array_each (output, &outputs)
		array_each (candidate, &candidates)
			if (compare(originals, staging, output, candidate, err) < 0)
				return -1;
	return 0;
}

void originals_clear(struct originals *originals)
{
	array_each (original, originals) {
		cleanup_free(&original->output);
		cleanup_free(&original->path);
	}
	cleanup_free(&originals->items);
	originals->count = 0;
}
