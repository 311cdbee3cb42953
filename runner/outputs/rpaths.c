#include "outputs/rpaths.h"

#include "inspect/lookup.h"
#include "inspect/soname.h"
#include "outputs/left_behind.h"
#include "outputs/links.h"
#include "outputs/relink.h"
#include "outputs/removals.h"
#include "util/text.h"

/*
 * The output that an RPATH leads to for a library, or NULL. Only entries that start with $ORIGIN
 * are tried, since only those hold wherever the outputs are moved.
 */
static const struct dynamic_file *found_by(const struct dynamic_files *outputs, const char *dir,
					   const struct strvec *rpath, const char *library)
{
	strvec_each (entry, rpath) {
		const char *way = linkage_after_origin(entry);
		auto_free char *path = way ? xasprintf("%s%s/%s", dir, way, library) : NULL;
		const struct dynamic_file *found = path ? dynamic_files_at(outputs, path) : NULL;
		if (found)
			return found;
	}
	return NULL;
}

/* What a path of the box names among the outputs, with "." for /out itself; or NULL. */
static char *inside_out(const struct dynamic_files *outputs, const char *path)
{
	auto_free char *normal = path_normalize(path);
	auto_free char *real_out = path_join(outputs->attempt->work, "out");
	const char *rest = path_below(normal, "/out");
	if (!rest)
		rest = path_below(normal, real_out);
	if (!rest)
		return NULL;
	return xstrdup(*rest ? rest : ".");
}

/* The output that a need such as /out/lib/libf.so names, or NULL. */
static const struct file_name *find_named(const struct dynamic_files *outputs, const char *need)
{
	auto_free char *path = inside_out(outputs, need);
	array_each (name, &outputs->names)
		if (same(name->path, path))
			return name;
	return NULL;
}

/* The changes to one binary's RPATH and needs. */
struct rpath_plan {
	struct strvec own;   /* Its own entries that lead among the outputs, all from $ORIGIN. */
	struct strvec added; /* New entries, to go after its own. */
	struct strvec shortened; /* Needs that are paths, and are to be plain names. */
	bool relies_on_out;	 /* It finds a library by an entry that names /out. */
	bool as_runpath;
	bool removes_box_paths;
};

static void rpath_plan_clear(struct rpath_plan *plan)
{
	strvec_clear(&plan->own);
	strvec_clear(&plan->added);
	strvec_clear(&plan->shortened);
}

static bool fits_in_rpath(const struct relative_dir *way)
{
	return !strpbrk(linkage_after_origin(way->entry), ":$");
}

/* An entry that leads among the outputs, spelt from $ORIGIN. NULL for any other. */
static char *from_origin(const struct dynamic_files *outputs, const struct dynamic_file *binary,
			 const char *entry)
{
	if (strvec_has(&binary->removal.entries, entry))
		return NULL;
	if (linkage_after_origin(entry))
		return xstrdup(entry);
	auto_free char *folder = inside_out(outputs, entry);
	if (!folder)
		return NULL;
	auto_free char *dir = path_dir(binary->path);
	auto_clear(relative_dir) struct relative_dir way = relative_dir_between(dir, folder);
	return fits_in_rpath(&way) ? take_ptr(&way.entry) : NULL;
}

static void list_own_entries(const struct dynamic_files *outputs, const struct dynamic_file *binary,
			     struct strvec *entries)
{
	strvec_each (entry, &binary->linkage.rpath) {
		auto_free char *own = from_origin(outputs, binary, entry);
		if (own)
			strvec_push_new(entries, own);
	}
}

/* Whether its RPATH has an entry that still means something once the box is gone. */
static bool has_lasting_entry(const struct dynamic_files *outputs,
			      const struct dynamic_file *binary)
{
	strvec_each (entry, &binary->linkage.rpath) {
		if (strvec_has(&binary->removal.entries, entry))
			continue;
		auto_free char *folder = inside_out(outputs, entry);
		if (folder || !dynamic_files_is_build_dir(outputs, entry))
			return true;
	}
	return false;
}

/*
 * Whether the outputs hold a copy of a system runtime or of one of NVIDIA's libraries. Such a copy
 * needs an RPATH, not a RUNPATH: it is there to replace the host's, which LD_LIBRARY_PATH often
 * leads to. Also, NVIDIA's libraries cannot be changed, and go by the RPATH of what loads them.
 */
static bool is_shipped_runtime(const struct dynamic_files *outputs, const char *library)
{
	bool is_runtime =
		groups_find_nvidias(library) || soname_is_versioned(outputs->platform, library);
	return is_runtime && dynamic_files_nearest(outputs, ".", library);
}

/* A RUNPATH is preferred: LD_LIBRARY_PATH overrides it, as it did when the file had no path. */
static bool suits_runpath(const struct dynamic_files *outputs, const struct dynamic_file *binary)
{
	if (has_lasting_entry(outputs, binary))
		return binary->linkage.is_runpath;
	strvec_each (need, &binary->linkage.needs)
		if (is_shipped_runtime(outputs, path_name(need)))
			return false;
	if (binary->linkage.is_program)
		return true;
	/* With a RUNPATH, a library would no longer go by its program's RPATH. */
	array_each (other, &outputs->binaries)
		if (other->linkage.is_program && !other->linkage.is_runpath &&
		    has_lasting_entry(outputs, other))
			return false;
	return true;
}

/* Whether it has the name of a library of the box but other bytes, and is not in a lib folder. */
static bool may_be_mock(const struct dynamic_files *outputs, const struct file_name *library,
			const char *its_dir)
{
	if (same(path_name(its_dir), "lib") || same(path_name(its_dir), "lib64"))
		return false;
	auto_clear(lookup) struct lookup lookup = {.box = outputs->attempt->box};
	auto_free char *boxes = lookup_shared(&lookup, path_name(library->path));
	return boxes && !dynamic_files_have_same_bytes(outputs, library->path, boxes);
}

/*
 * Whether an RPATH may lead to the nearest library of a name. Where there are several, a launcher
 * may pick one through LD_LIBRARY_PATH, and that must go on working.
 */
static bool may_choose(const struct dynamic_files *outputs, const struct dynamic_file *binary,
		       const char *dir, const struct file_name *nearest,
		       const struct rpath_plan *plan)
{
	auto_free char *its_dir = path_dir(nearest->path);
	if (same(its_dir, dir))
		return true;
	if (may_be_mock(outputs, nearest, its_dir))
		return false;
	const struct file_name *rival = dynamic_files_rival(outputs, dir, nearest);
	if (!rival)
		return true;
	if (!plan->as_runpath || file_name_compare_distance(dir, rival, nearest) == 0)
		return false;
	step_runner_note(outputs->runner,
			 "%s loads %s, not %s, unless LD_LIBRARY_PATH says otherwise", binary->path,
			 nearest->path, rival->path);
	return true;
}

static int lead_to(const struct dynamic_files *outputs, const char *dir,
		   const struct file_name *library, struct rpath_plan *plan, struct error *err)
{
	/* Another glibc works only with its own loader, which the project must then be starting. */
	auto_free char *its_dir = path_dir(library->path);
	auto_free char *glibc = path_join(its_dir, "libc.so.6");
	if (dynamic_files_at(outputs, glibc))
		return 0;
	auto_clear(relative_dir) struct relative_dir way = relative_dir_to(dir, library);
	if (!fits_in_rpath(&way)) {
		fail_check(err, "an RPATH cannot name the folder /out/%s", its_dir);
		return fail_advise(err, "Install it in a folder with no ':' or '$' in its name.");
	}
	strvec_push_new(&plan->added, way.entry);
	return 0;
}

/* `dir` is what $ORIGIN stands for. */
static int plan_need(const struct dynamic_files *outputs, const struct dynamic_file *binary,
		     const char *dir, const char *need, struct rpath_plan *plan, struct error *err)
{
	const char *library = path_name(need);
	/* The driver must be the machine's own; the audit refuses a copy among the outputs. */
	if (linkage_after_origin(need) || soname_is_drivers(library))
		return 0;
	const struct file_name *named = find_named(outputs, need);
	const struct file_name *chosen =
		named ? named : dynamic_files_nearest(outputs, dir, library);
	if (!chosen)
		return left_behind_check(outputs, binary, library, err);

	const struct dynamic_file *own = found_by(outputs, dir, &plan->own, library);
	const struct dynamic_file *found =
		own ? own : found_by(outputs, dir, &plan->added, library);
	/* Its plain name would lead to another library than its path does. */
	if (named && found && found != &outputs->binaries.items[named->binary])
		return 0;
	if (!found && !named && !may_choose(outputs, binary, dir, chosen, plan))
		return 0;
	/* The linker records the very path that it was given for a library with no SONAME. */
	if (!same(library, need))
		strvec_push_new(&plan->shortened, need);
	if (own && own != found_by(outputs, dir, &binary->linkage.rpath, library))
		plan->relies_on_out = true;
	return found ? 0 : lead_to(outputs, dir, chosen, plan, err);
}

/* What it could open in the build tree, it can open where that was installed. */
static void plan_plugins(const struct dynamic_files *outputs, const struct dynamic_file *binary,
			 struct rpath_plan *plan)
{
	auto_free char *dir = path_dir(binary->path);
	strvec_each (name, &binary->removal.plugins) {
		const struct file_name *plugin = dynamic_files_nearest(outputs, dir, name);
		auto_free char *its_dir = path_dir(plugin->path);
		struct error unnameable = ERROR_INIT;
		if (!found_by(outputs, dir, &plan->own, name) &&
		    !may_be_mock(outputs, plugin, its_dir))
			lead_to(outputs, dir, plugin, plan, &unnameable);
	}
}

static bool is_summed(const struct dynamic_files *outputs, const struct dynamic_file *binary)
{
	return pathset_has(&outputs->summed, path_name(binary->path));
}

/* Whether its RPATH must change for it to find the libraries beside it. */
static bool needs_new_rpath(const struct rpath_plan *plan)
{
	return plan->added.count || plan->relies_on_out;
}

static void list_new_rpath(const struct dynamic_files *outputs, const struct dynamic_file *binary,
			   const struct rpath_plan *plan, struct strvec *rpath)
{
	if (needs_new_rpath(plan)) {
		strvec_extend(rpath, &plan->own);
		strvec_extend(rpath, &plan->added);
	}
	strvec_each (entry, &binary->linkage.rpath) {
		auto_free char *own = from_origin(outputs, binary, entry);
		if (plan->removes_box_paths) {
			if (!strvec_has(&binary->removal.entries, entry))
				strvec_push_new(rpath, own ? own : entry);
		} else if (!linkage_after_origin(entry) &&
			   !dynamic_files_is_build_dir(outputs, entry)) {
			strvec_push(rpath, entry);
		}
	}
}

static bool has_box_entry(const struct dynamic_files *outputs, const struct dynamic_file *binary)
{
	strvec_each (entry, &binary->linkage.rpath) {
		auto_free char *folder = inside_out(outputs, entry);
		if (folder)
			return true;
	}
	return binary->removal.entries.count;
}

static void note_kept(struct dynamic_files *outputs, const struct dynamic_file *binary,
		      bool misses_siblings)
{
	if (misses_siblings)
		step_runner_note(outputs->runner,
				 "%s gets no RPATH to the libraries beside it, since %s",
				 binary->path,
				 is_summed(outputs, binary) ? "its checksum is among the outputs"
							    : "it has data at its end");
	else if (is_summed(outputs, binary))
		strvec_push(&outputs->kept_for_sum, binary->path);
	else
		strvec_push(&outputs->kept_for_data, binary->path);
}

static int apply(struct dynamic_files *outputs, const struct dynamic_file *binary,
		 const struct rpath_plan *plan, json_t *box_rpaths, struct error *err)
{
	const struct removal *removal = &binary->removal;
	bool misses_siblings = needs_new_rpath(plan) || plan->shortened.count;
	bool loses_entries = plan->removes_box_paths && has_box_entry(outputs, binary);
	bool has_box_path = loses_entries || removal->needs.count;
	if (!misses_siblings && !has_box_path && !removal->has_dead_string)
		return 0;
	if (is_summed(outputs, binary) || binary->linkage.has_trailer) {
		if (misses_siblings || has_box_path)
			note_kept(outputs, binary, misses_siblings);
		return 0;
	}
	auto_clear(strvec) struct strvec rpath = STRVEC_INIT;
	auto_clear(strvec) struct strvec shortened = STRVEC_INIT;
	list_new_rpath(outputs, binary, plan, &rpath);
	strvec_extend(&shortened, &plan->shortened);
	strvec_extend(&shortened, &removal->needs);

	const struct relinking change = {
		.platform = outputs->platform,
		.rpath = needs_new_rpath(plan) || loses_entries ? &rpath : NULL,
		.shortened = &shortened,
		.as_runpath = plan->as_runpath,
		.erases = plan->removes_box_paths,
	};
	struct error problem = ERROR_INIT;
	if (relink(&outputs->tree, binary->path, &change, &problem) == 0) {
		if (removal->folders.count)
			json_put(box_rpaths, binary->path, json_texts(&removal->folders));
		return 0;
	}
	/* It works as it is, and the audit names the path that it keeps. */
	if (problem.status == EXIT_FAILED && !misses_siblings)
		return 0;
	*err = problem;
	fail_wrap(err, "/out/%s cannot be made to find the libraries beside it", binary->path);
	if (err->status == EXIT_FAILED)
		fail_advise(err, "Link it with an RPATH of its own, such as -Wl,-rpath,'%s'.",
			    rpath.count ? rpath.items[0] : "$ORIGIN");
	return -1;
}

static int plan_file(struct dynamic_files *outputs, size_t index, struct rpath_plan *plan,
		     struct error *err)
{
	const struct dynamic_file *binary = &outputs->binaries.items[index];
	list_own_entries(outputs, binary, &plan->own);
	plan->as_runpath = suits_runpath(outputs, binary);
	array_each (name, &outputs->names) {
		/* For a library $ORIGIN is the folder of the link that it was opened by. */
		bool is_origin = same(name->path, binary->path) ||
				 (name->binary == index &&
				  dynamic_files_is_needed(outputs, path_name(name->path)));
		if (!is_origin)
			continue;
		auto_free char *dir = path_dir(name->path);
		strvec_each (need, &binary->linkage.needs)
			if (plan_need(outputs, binary, dir, need, plan, err) < 0)
				return fail_wrap(err, "/out/%s cannot load %s", binary->path, need);
	}
	plan_plugins(outputs, binary, plan);
	return 0;
}

/* Plans are made before any file changes, since copies of a library are known by their bytes. */
static int plan_and_apply(struct dynamic_files *outputs, struct rpath_plan *plans,
			  json_t *box_rpaths, struct error *err)
{
	for (size_t i = 0; i < outputs->binaries.count; i++) {
		const struct dynamic_file *binary = &outputs->binaries.items[i];
		/*
		 * NVIDIA's libraries stay as they are. The RPATH of what loads them serves them
		 * too.
		 */
		const struct ini_section *nvidias = dynamic_file_nvidia_group(binary);
		if (nvidias && links_check_essentials(outputs, binary, nvidias, err) < 0)
			return -1;
		if (!nvidias && plan_file(outputs, i, &plans[i], err) < 0)
			return -1;
	}
	for (size_t i = 0; i < outputs->binaries.count; i++)
		if (apply(outputs, &outputs->binaries.items[i], &plans[i], box_rpaths, err) < 0)
			return -1;
	return 0;
}

int rpaths_fix(struct dynamic_files *outputs, const struct places *places, json_t *box_rpaths,
	       struct error *err)
{
	if (links_add(outputs, err) < 0)
		return -1;
	if (places)
		removals_plan(outputs, places);

	size_t count = outputs->binaries.count;
	auto_free struct rpath_plan *plans = xmalloc((count + 1) * sizeof(*plans));
	for (size_t i = 0; i < count; i++)
		plans[i].removes_box_paths =
			places && !dynamic_file_nvidia_group(&outputs->binaries.items[i]);
	int result = plan_and_apply(outputs, plans, box_rpaths, err);
	for (size_t i = 0; i < count; i++)
		rpath_plan_clear(&plans[i]);
	return result;
}
