#include "outputs/texts.h"

#include "outputs/copied.h"
#include "outputs/text_file.h"

/* No file of these kinds is larger, unless it carries data. */
enum { TEXT_BYTES_MAX = 8 << 20 };

static const struct text_kind *const kinds[] = {&text_kind_cmake, &text_kind_pkgconfig,
						&text_kind_libtool, &text_kind_script};

struct rewriting {
	struct dynamic_files *outputs;
	const struct places *places;
	struct copied copied;
};

static void rewriting_clear(struct rewriting *rewriting)
{
	copied_clear(&rewriting->copied);
}

static const struct text_kind *kind_of(const struct text_file *file)
{
	for (size_t i = 0; i < COUNT(kinds); i++)
		if (kinds[i]->is_one(file))
			return kinds[i];
	return NULL;
}

static bool may_name_the_box(const struct text_file *file)
{
	for (const char *slash = strchr(file->text, '/'); slash; slash = strchr(slash + 1, '/'))
		if (places_path_length(file->places, file->text, slash - file->text))
			return true;
	return false;
}

static int put_companion(struct tree *tree, const struct text_kind *kind,
			 const struct text_file *file, const char *new_text, struct error *err)
{
	auto_clear(strbuf) struct strbuf contents = STRBUF_INIT;
	auto_free char *name =
		kind->make_companion ? kind->make_companion(file, new_text, &contents) : NULL;
	if (!name)
		return 0;
	auto_free char *dir = path_dir(file->path);
	auto_free char *path = path_join(dir, name);
	return tree_has(tree, path) ? 0 : tree_put_text(tree, path, contents.data, err);
}

static int rewrite(struct rewriting *rewriting, const struct tree_entry *entry,
		   const struct text_kind *kind, struct span contents, struct error *err)
{
	struct dynamic_files *outputs = rewriting->outputs;
	size_t length = contents.length < TEXT_BYTES_MAX ? contents.length : TEXT_BYTES_MAX;
	auto_free char *old = xmalloc(length + 1);
	if (!span_read(contents, 0, old, length))
		return fail_errno(err, "cannot read /out/%s", entry->path);
	struct text_file file = {
		.places = rewriting->places,
		.path = entry->path,
		.text = old,
		.is_executable = (entry->st.st_mode & S_IXUSR) != 0,
	};
	if (!may_name_the_box(&file))
		return 0;
	file.is_copied = copied_from_source(&rewriting->copied, contents);
	auto_clear(strbuf) struct strbuf new = STRBUF_INIT;
	kind->rewrite(&file, &new);
	if (same(new.data, old))
		return 0;

	if (pathset_has(&outputs->summed, entry->name)) {
		strvec_push(&outputs->kept_for_sum, entry->path);
		return 0;
	}
	if (strlen(old) < contents.length) {
		strvec_push(&outputs->kept_for_data, entry->path);
		return 0;
	}
	if (tree_put_bytes(&outputs->tree, entry->path, new.data, new.len, &entry->st, err) < 0)
		return -1;
	return put_companion(&outputs->tree, kind, &file, new.data, err);
}

static int visit(const struct tree_entry *entry, void *context, struct error *err)
{
	struct rewriting *rewriting = context;
	if (!S_ISREG(entry->st.st_mode))
		return 0;
	struct span contents;
	auto_close int fd = span_open_at(&contents, entry->dir_fd, entry->name, err);
	if (fd < 0)
		return -1;
	char head[512] = "";
	span_read(contents, 0, head,
		  contents.length < sizeof(head) ? contents.length : sizeof(head) - 1);
	const struct text_kind *kind =
		kind_of(&(struct text_file){.path = entry->path, .text = head});
	return kind ? rewrite(rewriting, entry, kind, contents, err) : 0;
}

int texts_rewrite(struct dynamic_files *outputs, const struct places *places, struct error *err)
{
	auto_clear(rewriting) struct rewriting rewriting = {
		.outputs = outputs, .places = places, .copied = {.attempt = outputs->attempt}};
	return tree_walk(outputs->dir, visit, &rewriting, err);
}
