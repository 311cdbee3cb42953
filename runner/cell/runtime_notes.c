#include "cell/runtime_notes.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/utsname.h>

#include "cell/runtime_record.h"
#include "project/host_folder.h"
#include "project/recorded.h"
#include "record/manifest.h"
#include "source/stamp.h"
#include "util/console.h"
#include "util/file.h"
#include "util/rank.h"

static void note_processor(const struct runtime_plan *plan)
{
	auto_free char *shortfall = plan->cpu.level ? cpu_host_shortfall(&plan->cpu) : NULL;
	if (!shortfall)
		return;
	auto_free char *need = cpu_need_text(&plan->cpu);
	console_line("cudabox: note: the outputs have code for %s, and this host's processor %s;\n"
		     "they may die of an illegal instruction%s",
		     need, shortfall,
		     plan->may_pick_code ? ", unless they pick their code at run time" : "");
}

static void stamp_file(struct stamp *stamp, const char *path)
{
	struct stat st;
	if (stat(path, &st) == 0)
		stamp_add(stamp, path, &st);
}

static void stamp_entries(struct stamp *stamp, const char *top, const struct strvec *dirs)
{
	strvec_each (dir, dirs) {
		struct error ignored = ERROR_INIT;
		auto_clear(strvec) struct strvec names = STRVEC_INIT;
		if (path_below(dir, top))
			path_list_at(AT_FDCWD, dir, &names, &ignored);
		strvec_each (name, &names) {
			auto_free char *path = path_join(dir, name);
			stamp_file(stamp, path);
		}
	}
}

/* Only of what a start may touch. A vendor's folder can have too many files to look at each time.
 */
static struct sha256 stamp_of(const struct runtime_plan *plan, const struct used_folder *used)
{
	struct stamp stamp = {0};
	digest_add_field(&stamp.digest, used->sha256);
	stamp_file(&stamp, used->dir);
	stamp_entries(&stamp, used->dir, &plan->folders.program_dirs);
	stamp_entries(&stamp, used->dir, &plan->folders.library_dirs);
	array_each (library, &plan->libraries)
		if (path_below(library->path, used->dir))
			stamp_file(&stamp, library->path);
	return stamp_finish(&stamp);
}

/* Compares the whole folder with its pin. */
static int compare(const char *name, const char *folder, const struct settings *settings,
		   bool *has_changed, struct error *err)
{
	auto_free char *path = runtime_record_path(folder);
	auto_json json_t *manifest = runtime_record_read(folder, err);
	auto_clear(recorded) struct recorded recorded = {0};
	if (!manifest || recorded_read(&recorded, manifest, path, settings, err) < 0)
		return -1;
	const struct cell *cell = recorded.box.cell;
	const struct use *use = uses_find(&cell->uses, name);
	if (!use || use->kind != USE_FOLDER)
		return fail(err, "%s has been built again meanwhile", cell->name);
	const struct pinset *set = recorded.box.pins.of[SLOT_USE + (use - cell->uses.items)];
	auto_clear(store) struct store store = STORE_INIT(&recorded.settings);
	auto_clear(strbuf) struct strbuf change = STRBUF_INIT;
	if (host_folder_drift(use, set, cell, &store, &change, err) < 0)
		return -1;
	*has_changed = change.len > 0;
	return 0;
}

/* The answer is kept for each host, since each may have a copy of its own of the folder. */
static int check_folder(const struct runtime_plan *plan, const struct used_folder *used,
			const char *folder, const struct settings *settings, bool *has_changed,
			struct error *err)
{
	struct utsname host;
	uname(&host);
	auto_free char *subject = xasprintf("use %s on %s", used->name, host.nodename);
	auto_free char *home = hold_home(settings, folder);
	const struct sha256 stamp = stamp_of(plan, used);
	auto_json json_t *known = stamp_recall(home, subject, &stamp);
	*has_changed = json_is_true(known);
	if (known)
		return 0;
	if (compare(used->name, folder, settings, has_changed, err) < 0)
		return -1;
	stamp_remember(home, subject, &stamp, json_boolean(*has_changed));
	return 0;
}

static void note_folder(const struct runtime_plan *plan, const struct used_folder *used,
			const char *folder, const struct settings *settings)
{
	struct error problem = ERROR_INIT;
	bool has_changed = false;
	if (!*used->dir) {
		console_line("cudabox: note: this machine lacks %s, the folder of [use %s]",
			     used->location, used->name);
	} else if (check_folder(plan, used, folder, settings, &has_changed, &problem) < 0) {
		auto_free char *summary = error_summary(&problem);
		console_line(
			"cudabox: note: the folder of [use %s] cannot be compared with its pin: %s",
			used->name, summary);
	} else if (has_changed) {
		console_line("cudabox: note: %s, the folder of [use %s], has changed since the "
			     "build;\n'cudabox run' builds with it as it is now",
			     used->location, used->name);
	}
}

void runtime_notes_print(const struct runtime_plan *plan, const char *folder,
			 const struct settings *settings)
{
	if (!rank_is_first())
		return;
	note_processor(plan);
	array_each (used, &plan->folders)
		note_folder(plan, used, folder, settings);
}
