#include "build/history.h"

#include <stdlib.h>

#include "recipe/credential.h"
#include "recipe/inifile.h"
#include "util/file.h"
#include "util/tree.h"

/* git maps the whole of a loose object to pack it. The box takes larger ones from the copy. */
enum { PACKED_MAX = 16 << 20 };

struct exporting {
	struct source *source;
	struct tree to;
	struct strbuf unseen, large;
};

static void exporting_clear(struct exporting *exporting)
{
	tree_clear(&exporting->to);
	strbuf_clear(&exporting->unseen);
	strbuf_clear(&exporting->large);
}

static void add_path(struct strbuf *list, const char *path)
{
	strbuf_add(list, path, strlen(path) + 1);
}

static int take_recipe(struct exporting *exporting, const char *path, const char *id,
		       struct error *err)
{
	struct source *source = exporting->source;
	auto_clear(process) struct process git = PROCESS_INIT;
	auto_clear(strbuf) struct strbuf copied = STRBUF_INIT;
	auto_free char *copy = path_join(source->frozen, path);
	if (git_ask(&git, err, source->dir, "cat-file", "blob", id, NULL) < 0 ||
	    file_read(copy, INI_MAX_BYTES, &copied, err) < 0)
		return -1;
	auto_free char *committed = source_recipe_copy(source, path, git.out.data);
	if (same(committed, copied.data))
		add_path(&exporting->unseen, path);

	auto_free char *without = credentials_removed(git.out.data);
	if (same(without, git.out.data))
		return 0;
	auto_free char *stand_in = path_join("stand-ins", id);
	strvec_push(&source->git.withheld, id);
	return tree_put_text(&exporting->to, stand_in, committed, err);
}

/* A record is "MODE TYPE ID SIZE\tPATH". */
static int take_record(struct exporting *exporting, const char *record, struct error *err)
{
	struct source *source = exporting->source;
	const char *blob = strstr(record, " blob "), *tab = strchr(record, '\t');
	if (!blob || !tab || blob > tab)
		return 0;
	blob += strlen(" blob ");
	auto_free char *id = xstrndup(blob, strcspn(blob, " "));
	const char *path = tab + 1;
	if (pathset_has(&source->leftovers.left_out, path))
		add_path(&exporting->unseen, path);
	if (strtoull(blob + strlen(id), NULL, 10) > PACKED_MAX) {
		strvec_push(&source->git.withheld, id);
		add_path(&exporting->large, path);
		return 0;
	}
	return strvec_has(&source->recipes, path) ? take_recipe(exporting, path, id, err) : 0;
}

static int put_list(struct tree *to, const char *name, const struct strbuf *list, struct error *err)
{
	const struct stat plain = {.st_mode = 0644, .st_mtime = TREE_EPOCH};
	return tree_put_bytes(to, name, list->data, list->len, &plain, err);
}

int history_export(struct source *source, const char *to, struct error *err)
{
	auto_clear(exporting) struct exporting exporting = {source, TREE_INIT, STRBUF_INIT,
							    STRBUF_INIT};
	auto_clear(process) struct process git = PROCESS_INIT;
	if (tree_create(&exporting.to, to, err) < 0 ||
	    git_ask(&git, err, source->dir, "ls-tree", "-r", "-l", "-z", "--full-tree",
		    source->git.tree, NULL) < 0)
		return -1;
	for (const char *record = git.out.data; record < git.out.data + git.out.len;
	     record += strlen(record) + 1)
		if (take_record(&exporting, record, err) < 0)
			return -1;
	if (put_list(&exporting.to, "unseen", &exporting.unseen, err) < 0 ||
	    put_list(&exporting.to, "large", &exporting.large, err) < 0)
		return -1;
	return git_export(&source->git, source->dir, to, err);
}
