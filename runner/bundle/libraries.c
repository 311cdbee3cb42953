#include "bundle/libraries.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "bundle/folders.h"
#include "bundle/nvidia.h"
#include "inspect/audit.h"
#include "outputs/box_paths.h"
#include "record/folder.h"
#include "util/file.h"

enum { NAMES_SHOWN = 4 };

static int find(struct runtime *runtime, const struct staging *staging, const json_t *audit,
		const struct strvec *left_out, struct strvec *missing, struct error *err)
{
	auto_free char *out = path_join(staging->runner->attempt->folder, OUTPUTS_DIR);
	return runtime_find(runtime, audit, out, staging->box, left_out, missing, err);
}

static bool fits_any(const char *glob, const struct strvec *names)
{
	strvec_each (name, names)
		if (fnmatch(glob, path_name(name), 0) == 0)
			return true;
	return false;
}

/*
 * Compares `exclude` with what would be bundled without it. The check of the bundle sees the
 * excluded libraries that are needed, but not those that are opened.
 */
static int review_excluded(struct staging *staging, const json_t *audit, struct error *err)
{
	const struct strvec *globs = &staging->box->cell->bundle_exclude;
	auto_clear(runtime) struct runtime all = {0};
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	const struct strvec none = STRVEC_INIT;
	if (globs->count && find(&all, staging, audit, &none, &names, err) < 0)
		return -1;
	audit_list_needs(audit, &names);
	array_each (file, &all.files)
		strvec_split(&names, file->way, "/");
	array_each (library, &all) {
		strvec_push(&names, library->name);
		const struct box_use *use = box_uses_holding(&staging->uses, library->path);
		if (use && staging_excludes(staging, library->name))
			strvec_push_new(&staging->left_uses, use->name);
		if (library->is_opened && staging_excludes(staging, library->name) &&
		    !staging_excludes(staging, library->needed_by))
			strvec_push_new(&staging->left, library->name);
	}
	strvec_each (glob, globs)
		if (!fits_any(glob, &names))
			step_runner_note(staging->runner,
					 "'exclude' has %s, which fits no library that the bundle "
					 "would take from the box",
					 glob);
	return 0;
}

static bool is_barred(const struct staging *staging, const struct runtime_library *library)
{
	return nvidia_made(staging->box, library->layer, library->path) &&
	       !nvidia_allows(library->name);
}

/* Adds to `left_out` the libraries that may not be passed on, if they are only opened. */
static int leave_out_barred(struct staging *staging, const struct runtime *runtime,
			    struct strvec *left_out, struct error *err)
{
	array_each (library, runtime) {
		if (!is_barred(staging, library))
			continue;
		if (!library->is_opened && !library->is_optional) {
			fail_check(
				err,
				"%s needs NVIDIA's %s, which its licence does not let you pass on",
				library->needed_by, library->name);
			return staging_advise_exclude(staging, library->name, err);
		}
		step_runner_note(staging->runner,
				 "%s may open NVIDIA's %s, which its licence does not let you pass "
				 "on;\nthe bundle leaves that to the target machine",
				 library->needed_by, library->name);
		strvec_push(left_out, library->name);
		strvec_push_new(&staging->left, library->name);
	}
	return 0;
}

/* Whether the library names a folder of the box, as conda-forge's do to find data or plug-ins. */
static bool has_folder_built_in(const struct staging *staging,
				const struct runtime_library *library)
{
	const struct box *box = staging->box;
	const struct box_use *use = box_uses_holding(&staging->uses, library->path);
	if (use) {
		auto_free char *name = json_name(path_below(library->path, use->dir));
		return json_object_get(box_paths_of_use(uses_find(&box->cell->uses, use->name)),
				       name);
	}
	if (library->layer != LAYER_PACKAGES && library->layer != LAYER_TOOLS)
		return false;
	struct error ignored = ERROR_INIT;
	struct span span;
	auto_free char *prefix = box_layer_prefix(box, library->layer);
	auto_close int fd = span_open_at(&span, AT_FDCWD, library->path, &ignored);
	return fd >= 0 && span_find_text(span, 0, prefix) < span.length;
}

static const char *note_about(const char *library)
{
	array_each (section, profile_file("bundles"))
		if (text_after(section->name, "folder ") &&
		    profile_matches(section, "libraries", library))
			return profile_value(section, "note");
	return NULL;
}

static char *name_some(const struct strvec *names)
{
	struct strbuf text = STRBUF_INIT;
	for (size_t i = 0; i < names->count && i < NAMES_SHOWN; i++)
		strbuf_addf(&text, "%s%s", i ? ", " : "", names->items[i]);
	if (names->count > NAMES_SHOWN)
		strbuf_addf(&text, ", and %zu more", names->count - NAMES_SHOWN);
	return strbuf_take(&text);
}

/* No recipe has made such a folder and no channel has published it, so nothing says it is free. */
static void note_used_folder(const struct staging *staging, const struct box_use *use)
{
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	array_each (copy, &staging->copies)
		if (box_uses_holding(&staging->uses, copy->original) == use)
			strvec_push_new(&names, path_name(copy->path));
	auto_free char *list = name_some(&names);
	if (names.count)
		step_runner_note(staging->runner,
				 "the bundle has %s from %s, the folder of [use %s];\nthat is "
				 "someone else's software: see that you may pass it on, or name it "
				 "in 'exclude'",
				 list, use->mount_point, use->name);
}

static void note_built_in_folders(const struct staging *staging, const struct runtime *runtime)
{
	auto_clear(strvec) struct strvec notes = STRVEC_INIT;
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	array_each (library, runtime) {
		if (note_about(library->name))
			strvec_push_new(&notes, note_about(library->name));
		else if (has_folder_built_in(staging, library))
			strvec_push(&names, library->name);
	}
	strvec_each (note, &notes)
		step_runner_note(staging->runner, "%s", note);
	auto_free char *list = name_some(&names);
	if (names.count)
		step_runner_note(staging->runner,
				 "a folder of the box is built into %s;\nany data or plug-ins "
				 "that are looked for there are not in the bundle",
				 list);
}

int libraries_add(struct staging *staging, const json_t *audit, struct error *err)
{
	auto_clear(runtime) struct runtime runtime = {0};
	auto_clear(strvec) struct strvec left_out = STRVEC_INIT;
	auto_clear(strvec) struct strvec missing = STRVEC_INIT;
	strvec_extend(&left_out, &staging->box->cell->bundle_exclude);
	size_t excluded = left_out.count;
	if (review_excluded(staging, audit, err) < 0 ||
	    find(&runtime, staging, audit, &left_out, &missing, err) < 0 ||
	    leave_out_barred(staging, &runtime, &left_out, err) < 0)
		return -1;
	if (left_out.count > excluded) {
		runtime_clear(&runtime);
		if (find(&runtime, staging, audit, &left_out, &missing, err) < 0)
			return -1;
	}
	/* What is missing is reported by the check of the bundle, which knows who needs it. */
	if (folders_add_with_libraries(staging, &runtime, err) < 0)
		return -1;
	array_each (copy, &staging->copies)
		if (nvidia_made(staging->box, copy->layer, copy->original))
			pathset_add(&staging->nvidias, copy->path);
	array_each (use, &staging->uses)
		if (use->kind == USE_FOLDER)
			note_used_folder(staging, use);
	note_built_in_folders(staging, &runtime);
	return 0;
}
