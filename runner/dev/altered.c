#include "dev/altered.h"

#include "dev/copy.h"
#include "dev/files.h"
#include "dev/key.h"
#include "source/backdate.h"
#include "util/file.h"

#define COPY_NAME "the tree's copy of the source"

/* An entry whose copy no longer has its stamp. */
struct finding {
	struct index_entry *entry;
	struct tree_entry file; /* If the stamp says that it is there. */
	struct file_stamp stamp;
	struct sha256 text;
	bool has_only_new_time;
};

/* Returns -1, 0, or FINDING_LEFT to leave the entry as it is. */
enum { FINDING_LEFT = 1 };
typedef int finding_handler(struct dev *dev, const struct finding *finding, void *context,
			    struct error *err);

static int find_all(struct dev *dev, finding_handler *handle, void *context, struct error *err)
{
	auto_clear(tree) struct tree copy = TREE_INIT;
	if (tree_create(&copy, dev->folder.copy, err) < 0)
		return -1;
	struct error absent = ERROR_INIT;
	array_each (entry, &dev->index) {
		struct index_facts *facts = &entry->facts;
		struct finding finding = {.entry = entry};
		if (tree_find(&copy, entry->path, &finding.file, &absent) == 0)
			finding.stamp = file_stamp_of_copy(&finding.file.st);
		if (file_stamp_equal(&finding.stamp, &facts->copy))
			continue;
		/* One that cannot be read counts as changed. */
		if (finding.stamp.mode && !facts->is_product)
			index_hash(&finding.file, &finding.text, &absent);
		finding.has_only_new_time = !facts->is_product &&
					    finding.stamp.mode == facts->copy.mode &&
					    same(finding.text.hex, facts->copy_text.hex);
		int handled = handle(dev, &finding, context, err);
		if (handled < 0)
			return -1;
		if (handled == FINDING_LEFT)
			continue;
		facts->copy = finding.stamp;
		facts->copy_text = finding.text;
		facts->awaits_step = false;
		dev->index.is_changed = true;
	}
	return 0;
}

/* Makes sync_source() take the live file for a changed one. */
static void have_replaced(struct index_facts *facts)
{
	facts->text = (struct sha256){"replaced"};
	facts->is_young = true;
}

struct noting {
	enum step step;
	bool again;
};

static int note_for_step(struct dev *dev, const struct finding *finding, void *context,
			 struct error *err)
{
	(void)dev;
	(void)err;
	struct noting *noting = context;
	struct index_facts *facts = &finding->entry->facts;
	if (finding->has_only_new_time)
		return 0;
	/* No build may depend on what a test has done. */
	if (noting->step == STEP_TEST && !facts->is_product) {
		have_replaced(facts);
		return 0;
	}
	if (!facts->is_product && (facts->altered_by & STEP_BIT(noting->step)))
		noting->again = true;
	facts->altered_by |= STEP_BIT(noting->step);
	facts->is_prebuilt = false;
	return 0;
}

int altered_note(struct dev *dev, enum step step, bool *again, struct error *err)
{
	struct noting noting = {.step = step};
	int result = find_all(dev, note_for_step, &noting, err);
	*again = noting.again;
	return result;
}

static int save_edit(struct dev *dev, const struct finding *finding, void *context,
		     struct error *err)
{
	(void)context;
	struct index_facts *facts = &finding->entry->facts;
	if (finding->has_only_new_time || facts->is_product)
		return 0;
	have_replaced(facts);
	if (!S_ISREG(finding->stamp.mode))
		return 0;
	return dev_folder_save(&dev->folder, &finding->file, COPY_NAME, err);
}

int altered_save_edits(struct dev *dev, struct error *err)
{
	return find_all(dev, save_edit, NULL, err);
}

static int save_unless_built(struct dev *dev, const struct finding *finding, void *context,
			     struct error *err)
{
	const struct index_facts *facts = &finding->entry->facts;
	if (facts->is_product || (facts->altered_by & STEP_BIT(dev->state.step)))
		return FINDING_LEFT;
	return save_edit(dev, finding, context, err);
}

int altered_save_after_kill(struct dev *dev, struct error *err)
{
	return find_all(dev, save_unless_built, NULL, err);
}

/* With no index, as in another release's tree, an edit is a late file that is not the live one. */
static int save_late_files(struct dev *dev, struct error *err)
{
	auto_clear(tree) struct tree copy = TREE_INIT;
	auto_clear(tree) struct tree live = TREE_INIT;
	if (tree_open(&copy, dev->folder.copy, err) < 0 ||
	    tree_open(&live, dev->source.dir, err) < 0)
		return -1;
	int64_t since = dev->state.step_ended ? dev->state.step_ended : TREE_EPOCH * SECOND;
	strvec_each (path, &dev->source.listing.paths) {
		struct error absent = ERROR_INIT;
		struct tree_entry file, original;
		struct sha256 text, live_text = {""};
		if (tree_find(&copy, path, &file, &absent) < 0 || !S_ISREG(file.st.st_mode) ||
		    files_mtime(&file.st) <= since || backdate_is_compiled(&file))
			continue;
		if (tree_find(&live, path, &original, &absent) == 0)
			copy_hash_live(dev, &original, &live_text, &absent);
		if (index_hash(&file, &text, &absent) == 0 && same(text.hex, live_text.hex))
			continue;
		if (dev_folder_save(&dev->folder, &file, COPY_NAME, err) < 0)
			return -1;
	}
	return 0;
}

int altered_save_from_old_tree(struct dev *dev, struct error *err)
{
	if (!path_is_dir(dev->folder.copy))
		return 0;
	index_clear(&dev->index);
	dev_state_clear(&dev->state);
	if (index_read(&dev->index, dev->folder.tree))
		return altered_save_edits(dev, err);
	auto_json json_t *key = dev_key_read(&dev->folder);
	if (!key || !dev->source.dir)
		return 0;
	dev_state_read(&dev->state, dev->folder.tree);
	return save_late_files(dev, err);
}

static bool is_altered_by(const struct index_entry *entry, enum step step)
{
	return !entry->facts.is_product && (entry->facts.altered_by & STEP_BIT(step));
}

struct sha256 altered_digest(const struct dev *dev, enum step step)
{
	auto_clear(digest) struct digest digest = DIGEST_INIT;
	bool has_any = false;
	array_each (entry, &dev->index) {
		if (!is_altered_by(entry, step))
			continue;
		has_any = true;
		digest_add_field(&digest, entry->path);
		digest_add_field(&digest, entry->facts.copy_text.hex);
	}
	return has_any ? digest_finish(&digest) : (struct sha256){""};
}

int altered_restore(struct dev *dev, enum step step, struct error *err)
{
	unsigned earlier_steps = STEP_BIT(step) - 1;
	array_each (entry, &dev->index) {
		if (!is_altered_by(entry, step))
			continue;
		if (entry->facts.altered_by & earlier_steps)
			return dev_give_up_tree(dev, err, "two steps change %s", entry->path);
		if (copy_put(dev, entry, entry->facts.time, err) < 0)
			return -1;
		entry->facts.awaits_step = true;
	}
	return 0;
}

struct search {
	int64_t since;
	bool found;
};

static int look_for_newer(const struct tree_entry *entry, void *context, struct error *err)
{
	(void)err;
	struct search *search = context;
	if (S_ISREG(entry->st.st_mode) && files_mtime(&entry->st) > search->since) {
		bool is_generated =
			path_below(entry->path, "build") && !files_is_bookkeeping(entry->path);
		if (is_generated || backdate_is_compiled(entry))
			search->found = true;
	}
	return search->found ? TREE_SKIP : 0;
}

static bool has_shell_built(const struct dev *dev)
{
	struct error unreadable = ERROR_INIT;
	struct search search = {.since = dev->state.step_ended};
	return files_walk(dev->folder.tree, look_for_newer, &search, &unreadable) < 0 ||
	       search.found;
}

static bool differs_from_live(const struct index_facts *facts)
{
	return !facts->is_product && (facts->is_patched || facts->altered_by);
}

int altered_follow_shell(struct dev *dev, struct error *err)
{
	if (!has_shell_built(dev))
		return 0;
	dev->state.shell_has_built = true;
	int64_t now, later;
	if (files_clock(dev->folder.tree, 0, &now, err) < 0 ||
	    files_clock(dev->folder.tree, now, &later, err) < 0)
		return -1;
	array_each (entry, &dev->index)
		if (differs_from_live(&entry->facts) && copy_touch(dev, entry, later, err) < 0)
			return -1;
	return 0;
}

int altered_settle(struct dev *dev, struct error *err)
{
	array_each (entry, &dev->index) {
		struct index_facts *facts = &entry->facts;
		if (facts->awaits_step)
			return dev_give_up_tree(dev, err, "the tree was built from another %s",
						entry->path);
		if (facts->is_product && !facts->is_prebuilt && !facts->altered_by &&
		    facts->copy.mode) {
			facts->is_prebuilt = true;
			dev->index.is_changed = true;
		}
	}
	return 0;
}
