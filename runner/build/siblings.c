#include "build/siblings.h"

#include <fcntl.h>

#include "build/checksums.h"
#include "build/relink.h"
#include "util/text.h"

/* A dynamic file among the outputs. */
struct binary {
	char *path;
	struct linkage linkage;
};

/* A path by which a library can be opened: its own, or a link's. */
struct name {
	char *path;
	size_t binary; /* An index. */
};

struct outputs {
	const struct attempt *attempt;
	struct journal *journal;
	char *dir; /* Absolute. */
	struct tree tree;
	struct {
		struct binary *items;
		size_t count;
	} binaries;
	struct {
		struct name *items;
		size_t count;
	} names;
	struct strvec links;
	struct pathset summed; /* The names of the files whose checksums are among the outputs. */
};

static void outputs_clear(struct outputs *outputs)
{
	array_each (binary, &outputs->binaries) {
		cleanup_free(&binary->path);
		linkage_clear(&binary->linkage);
	}
	array_each (name, &outputs->names)
		cleanup_free(&name->path);
	cleanup_free(&outputs->binaries.items);
	cleanup_free(&outputs->names.items);
	cleanup_free(&outputs->dir);
	strvec_clear(&outputs->links);
	pathset_clear(&outputs->summed);
	tree_clear(&outputs->tree);
}

static void add_name(struct outputs *outputs, const char *path, size_t binary)
{
	*array_push(&outputs->names) = (struct name){xstrdup(path), binary};
}

static int note_entry(const struct tree_entry *entry, void *context, struct error *err)
{
	struct outputs *outputs = context;
	if (S_ISLNK(entry->st.st_mode))
		strvec_push(&outputs->links, entry->path);
	if (!S_ISREG(entry->st.st_mode))
		return 0;
	auto_clear(mapping) struct bytes file = {0};
	struct linkage linkage;
	if (file_map_at(entry->dir_fd, entry->name, &file, err) < 0)
		return -1;
	if (!linkage_read(&linkage, file)) {
		checksums_add_names(&outputs->summed, file);
		return 0;
	}
	add_name(outputs, entry->path, outputs->binaries.count);
	*array_push(&outputs->binaries) = (struct binary){xstrdup(entry->path), linkage};
	return 0;
}

/* The binary that a path among the outputs leads to, through any links; or NULL. */
static const struct binary *binary_at(const struct outputs *outputs, const char *path)
{
	auto_free char *whole = xasprintf("%s/%s", outputs->dir, path);
	auto_free char *real = path_exists(whole) ? path_absolute(whole) : NULL;
	const char *inside = real ? path_below(real, outputs->dir) : NULL;
	array_each (binary, &outputs->binaries)
		if (same(binary->path, inside))
			return binary;
	return NULL;
}

/* What follows $ORIGIN in an entry of an RPATH, or NULL if it does not start with that. */
static const char *after_origin(const char *entry)
{
	const char *rest = text_after(entry, "$ORIGIN");
	return rest ? rest : text_after(entry, "${ORIGIN}");
}

/* Only a folder that is named from the file's own place holds wherever the outputs go. */
static const struct binary *found_by(const struct outputs *outputs, const char *dir,
				     const struct strvec *rpath, const char *library)
{
	strvec_each (entry, rpath) {
		const char *way = after_origin(entry);
		auto_free char *path = way ? xasprintf("%s%s/%s", dir, way, library) : NULL;
		const struct binary *found = path ? binary_at(outputs, path) : NULL;
		if (found)
			return found;
	}
	return NULL;
}

/* What a path of the box names among the outputs, with "." for /out itself; or NULL. */
static char *inside_out(const struct outputs *outputs, const char *path)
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

/* The way from one folder of the outputs to another. */
struct way {
	size_t ups, downs;
	char *entry; /* For an RPATH. */
};

static void way_clear(struct way *way)
{
	cleanup_free(&way->entry);
}

static struct way way_between(const char *from, const char *to)
{
	auto_clear(strvec) struct strvec here = STRVEC_INIT;
	auto_clear(strvec) struct strvec there = STRVEC_INIT;
	strvec_split(&here, same(from, ".") ? NULL : from, "/");
	strvec_split(&there, same(to, ".") ? NULL : to, "/");
	size_t shared = 0;
	while (shared < here.count && shared < there.count &&
	       same(here.items[shared], there.items[shared]))
		shared++;
	struct strbuf entry = STRBUF_INIT;
	strbuf_adds(&entry, "$ORIGIN");
	for (size_t i = shared; i < here.count; i++)
		strbuf_adds(&entry, "/..");
	for (size_t i = shared; i < there.count; i++)
		strbuf_addf(&entry, "/%s", there.items[i]);
	return (struct way){here.count - shared, there.count - shared, strbuf_take(&entry)};
}

static struct way way_to(const char *dir, const struct name *name)
{
	auto_free char *its_dir = path_dir(name->path);
	return way_between(dir, its_dir);
}

/* Below zero if the first is nearer to the folder. */
static int compare_distance(const char *dir, const struct name *first, const struct name *second)
{
	auto_clear(way) struct way one = way_to(dir, first);
	auto_clear(way) struct way other = way_to(dir, second);
	if (one.ups != other.ups)
		return one.ups < other.ups ? -1 : 1;
	return (one.downs > other.downs) - (one.downs < other.downs);
}

static bool have_same_bytes(const struct outputs *outputs, const struct name *first,
			    const struct name *second)
{
	struct sha256 one, other;
	struct error ignored = ERROR_INIT;
	return file_hash_at(outputs->tree.fd, first->path, &one, &ignored) == 0 &&
	       file_hash_at(outputs->tree.fd, second->path, &other, &ignored) == 0 &&
	       same(one.hex, other.hex);
}

/* Stubs are there to be linked against, not to be loaded. */
static bool can_serve_as(const struct name *name, const char *library)
{
	if (!same(path_name(name->path), library))
		return false;
	auto_free char *dir = path_dir(name->path);
	return !same(path_name(dir), "stubs");
}

/* The output of that name which is nearest to the folder, or NULL. */
static const struct name *find_nearest(const struct outputs *outputs, const char *dir,
				       const char *library)
{
	const struct name *nearest = NULL;
	array_each (name, &outputs->names)
		if (can_serve_as(name, library) &&
		    (!nearest || compare_distance(dir, name, nearest) < 0))
			nearest = name;
	return nearest;
}

/* The nearest other library of the same name as `chosen`, or NULL. */
static const struct name *find_rival(const struct outputs *outputs, const char *dir,
				     const struct name *chosen)
{
	const struct name *rival = NULL;
	array_each (name, &outputs->names)
		if (name->binary != chosen->binary && can_serve_as(name, path_name(chosen->path)) &&
		    (!rival || compare_distance(dir, name, rival) < 0) &&
		    !have_same_bytes(outputs, name, chosen))
			rival = name;
	return rival;
}

/* The output that a need such as /out/lib/libf.so names, or NULL. */
static const struct name *find_named(const struct outputs *outputs, const char *need)
{
	auto_free char *path = inside_out(outputs, need);
	array_each (name, &outputs->names)
		if (same(name->path, path))
			return name;
	return NULL;
}

static bool is_needed(const struct outputs *outputs, const char *library)
{
	array_each (binary, &outputs->binaries)
		if (strvec_has(&binary->linkage.needs, library))
			return true;
	return false;
}

/* The driver must be the machine's own; a copy among the outputs is the audit's to refuse. */
static bool is_drivers(const char *library)
{
	return profile_matches(profile("gpus", "driver"), "libraries", library);
}

static const struct ini_section *group_of(const struct binary *binary)
{
	return bundle_nvidia_group(path_name(binary->path));
}

/* Whether one of NVIDIA's libraries among the outputs opens that name at run time. */
static bool is_opened(const struct outputs *outputs, const char *library)
{
	if (!bundle_nvidia_group(library))
		return false;
	array_each (binary, &outputs->binaries)
		if (group_of(binary) && profile_matches(group_of(binary), "opens", library))
			return true;
	return false;
}

/* As ldconfig would: `cp libk.so /out` leaves no libk.so.1, which is what programs ask for. */
static int link_sonames(struct outputs *outputs, struct error *err)
{
	for (size_t i = 0; i < outputs->binaries.count; i++) {
		const struct binary *binary = &outputs->binaries.items[i];
		const char *soname = binary->linkage.soname;
		if (!soname || strchr(soname, '/') || is_drivers(soname))
			continue;
		if (!is_needed(outputs, soname) && !is_opened(outputs, soname))
			continue;
		auto_free char *dir = path_dir(binary->path);
		auto_free char *link = path_join(dir, soname);
		if (find_nearest(outputs, dir, soname) || tree_has(&outputs->tree, link))
			continue;
		if (tree_put_symlink(&outputs->tree, link, path_name(binary->path), err) < 0)
			return -1;
		add_name(outputs, link, i);
	}
	return 0;
}

/* Whether it is what another library of the group opens, as NVRTC does its builtins. */
static bool is_part(const struct binary *binary, const struct ini_section *group)
{
	const char *soname = binary->linkage.soname;
	return soname && !strchr(soname, '/') && bundle_nvidia_group(soname) == group &&
	       profile_matches(group, "opens", soname);
}

/* Whether the folder has that part under its SONAME, if only that of another release. */
static bool has_part(const struct outputs *outputs, const char *dir, const char *soname)
{
	size_t stem = strcspn(soname, ".") + strlen(".so");
	array_each (name, &outputs->names) {
		const char *its_soname = outputs->binaries.items[name->binary].linkage.soname;
		auto_free char *its_dir = path_dir(name->path);
		if (same(its_dir, dir) && same(path_name(name->path), its_soname) &&
		    strncmp(its_soname, soname, stem) == 0)
			return true;
	}
	return false;
}

static int link_part(struct outputs *outputs, const char *dir, size_t index, struct error *err)
{
	const struct binary *part = &outputs->binaries.items[index];
	auto_free char *link = path_join(dir, part->linkage.soname);
	if (binary_at(outputs, link) || has_part(outputs, dir, part->linkage.soname))
		return 0;
	if (tree_has(&outputs->tree, link)) {
		fail_check(err, "/out/%s is opened at run time, and is not a library", link);
		return fail_hint(err, "Install /out/%s under that name.", part->path);
	}
	auto_free char *from = path_join(outputs->dir, link);
	auto_free char *from_dir = path_dir(from);
	auto_free char *to = path_join(outputs->dir, part->path);
	auto_free char *target = path_relative(to, from_dir);
	if (tree_put_symlink(&outputs->tree, link, target, err) < 0)
		return -1;
	add_name(outputs, link, index);
	return 0;
}

/* NVIDIA's libraries look for their parts in the folder that they were opened in. */
static int link_parts(struct outputs *outputs, struct error *err)
{
	for (size_t i = 0, count = outputs->names.count; i < count; i++) {
		const char *path = outputs->names.items[i].path;
		const struct binary *opener =
			&outputs->binaries.items[outputs->names.items[i].binary];
		const struct ini_section *group = group_of(opener);
		if (!group || is_part(opener, group))
			continue;
		auto_free char *dir = path_dir(path);
		for (size_t part = 0; part < outputs->binaries.count; part++)
			if (is_part(&outputs->binaries.items[part], group) &&
			    link_part(outputs, dir, part, err) < 0)
				return -1;
	}
	return 0;
}

/* The box's folders are gone afterwards, and in a test would offer the build tree's copy. */
static bool is_of_the_build(const struct outputs *outputs, const char *entry)
{
	return path_below(entry, "/out") || path_below(entry, "/build") ||
	       path_below(entry, outputs->attempt->work);
}

struct search {
	const char *library;
	bool found;
};

static bool has_soname(const struct tree_entry *entry, const char *soname)
{
	struct error ignored = ERROR_INIT;
	auto_clear(mapping) struct bytes file = {0};
	auto_clear(linkage) struct linkage linkage = {0};
	return S_ISREG(entry->st.st_mode) && strstr(entry->name, ".so") &&
	       file_map_at(entry->dir_fd, entry->name, &file, &ignored) == 0 &&
	       linkage_read(&linkage, file) && same(linkage.soname, soname);
}

static int look_for_built(const struct tree_entry *entry, void *context, struct error *err)
{
	(void)err;
	struct search *search = context;
	/* A prebuilt one has the source's time, and may stand for what the user's machine has. */
	if (entry->st.st_mtime > TREE_EPOCH &&
	    (same(entry->name, search->library) || has_soname(entry, search->library)))
		search->found = true;
	return search->found ? TREE_SKIP : 0;
}

static bool box_has_library(const struct box *box, const char *library)
{
	auto_free char *root = box_layer_dir(box, LAYER_ROOT);
	auto_free char *base = box_layer_dir(box, LAYER_BASE);
	auto_free char *planted = xasprintf("%s/usr/lib64/%s", root, library);
	auto_free char *glibcs = xasprintf("%s/" BOX_SYSROOT "/lib64/%s", base, library);
	struct stat st;
	return lstat(planted, &st) == 0 || lstat(glibcs, &st) == 0;
}

/* For a library that is not among the outputs. A plugin may count on its host to have loaded it. */
static int check_left_behind(const struct outputs *outputs, const struct binary *binary,
			     const char *library, struct error *err)
{
	const char *own_name =
		binary->linkage.soname ? binary->linkage.soname : path_name(binary->path);
	bool is_plugin = !binary->linkage.is_program && !is_needed(outputs, own_name);
	if (is_plugin || box_has_library(outputs->attempt->box, library))
		return 0;
	/* An RPATH to some other place says where the project means to put it. */
	strvec_each (entry, &binary->linkage.rpath)
		if (*entry == '/' && !is_of_the_build(outputs, entry) &&
		    !path_below(entry, BOX_LAYERS) && !text_after(entry, BOX_CUDA))
			return 0;

	struct search search = {.library = library};
	struct error unreadable = ERROR_INIT;
	auto_free char *build = path_join(outputs->attempt->work, "build");
	tree_walk(build, look_for_built, &search, &unreadable);
	if (!search.found)
		return 0;
	fail_check(err, "the build made it, and did not install it");
	return fail_hint(err, "Copy %s to /out too, or to /out/lib; or link it statically.",
			 library);
}

/* What one binary is to get. */
struct mending {
	struct strvec own;   /* Its own entries that lead among the outputs, all from $ORIGIN. */
	struct strvec added; /* Entries to put after those. */
	struct strvec shortened;
	bool relies_on_out; /* It finds a library by an entry that names /out. */
	bool as_runpath;
};

static void mending_clear(struct mending *mending)
{
	strvec_clear(&mending->own);
	strvec_clear(&mending->added);
	strvec_clear(&mending->shortened);
}

static bool fits_in_rpath(const struct way *way)
{
	return !strpbrk(after_origin(way->entry), ":$");
}

static void list_own_entries(const struct outputs *outputs, const struct binary *binary,
			     struct strvec *entries)
{
	auto_free char *dir = path_dir(binary->path);
	strvec_each (entry, &binary->linkage.rpath) {
		auto_free char *folder = inside_out(outputs, entry);
		auto_clear(way) struct way way =
			folder ? way_between(dir, folder) : (struct way){0};
		if (after_origin(entry))
			strvec_push_new(entries, entry);
		else if (folder && fits_in_rpath(&way))
			strvec_push_new(entries, way.entry);
	}
}

static bool has_lasting_entry(const struct outputs *outputs, const struct binary *binary)
{
	strvec_each (entry, &binary->linkage.rpath) {
		auto_free char *folder = inside_out(outputs, entry);
		if (folder || !is_of_the_build(outputs, entry))
			return true;
	}
	return false;
}

/* A RUNPATH leaves LD_LIBRARY_PATH to the user, as a file that had no path at all did. */
static bool suits_runpath(const struct outputs *outputs, const struct binary *binary)
{
	if (has_lasting_entry(outputs, binary))
		return binary->linkage.is_runpath;
	/* NVIDIA's libraries cannot be changed, and go by the RPATH of what loads them. */
	strvec_each (need, &binary->linkage.needs)
		if (bundle_nvidia_group(path_name(need)) &&
		    find_nearest(outputs, ".", path_name(need)))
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

/* With several of one name, a launcher may pick one through LD_LIBRARY_PATH, and must still. */
static bool may_choose(const struct outputs *outputs, const struct binary *binary, const char *dir,
		       const struct name *nearest, const struct mending *mending)
{
	const struct name *rival = find_rival(outputs, dir, nearest);
	auto_free char *its_dir = path_dir(nearest->path);
	if (!rival || same(its_dir, dir))
		return true;
	if (!mending->as_runpath || compare_distance(dir, rival, nearest) == 0)
		return false;
	journal_note(outputs->journal, "%s loads %s, not %s, unless LD_LIBRARY_PATH says otherwise",
		     binary->path, nearest->path, rival->path);
	return true;
}

static int lead_to(const struct outputs *outputs, const char *dir, const struct name *library,
		   struct mending *mending, struct error *err)
{
	/* Another glibc works only with its own loader, which the project must then be starting. */
	auto_free char *its_dir = path_dir(library->path);
	auto_free char *glibc = path_join(its_dir, "libc.so.6");
	if (binary_at(outputs, glibc))
		return 0;
	auto_clear(way) struct way way = way_to(dir, library);
	if (!fits_in_rpath(&way)) {
		fail_check(err, "an RPATH cannot name the folder /out/%s", its_dir);
		return fail_hint(err, "Install it in a folder with no ':' or '$' in its name.");
	}
	strvec_push_new(&mending->added, way.entry);
	return 0;
}

/* `dir` is what $ORIGIN stands for. */
static int mend_need(const struct outputs *outputs, const struct binary *binary, const char *dir,
		     const char *need, struct mending *mending, struct error *err)
{
	const char *library = path_name(need);
	if (after_origin(need) || is_drivers(library))
		return 0;
	const struct name *named = find_named(outputs, need);
	const struct name *chosen = named ? named : find_nearest(outputs, dir, library);
	if (!chosen)
		return check_left_behind(outputs, binary, library, err);

	const struct binary *own = found_by(outputs, dir, &mending->own, library);
	const struct binary *found = own ? own : found_by(outputs, dir, &mending->added, library);
	/* Its plain name would lead to another library than its path does. */
	if (named && found && found != &outputs->binaries.items[named->binary])
		return 0;
	if (!found && !named && !may_choose(outputs, binary, dir, chosen, mending))
		return 0;
	/* The linker records the very path that it was given for a library with no SONAME. */
	if (library != need)
		strvec_push_new(&mending->shortened, need);
	if (own && own != found_by(outputs, dir, &binary->linkage.rpath, library))
		mending->relies_on_out = true;
	return found ? 0 : lead_to(outputs, dir, chosen, mending, err);
}

static int apply(struct outputs *outputs, const struct binary *binary,
		 const struct mending *mending, struct error *err)
{
	bool sets_rpath = mending->added.count || mending->relies_on_out;
	if (!sets_rpath && !mending->shortened.count)
		return 0;
	if (pathset_has(&outputs->summed, path_name(binary->path))) {
		journal_note(outputs->journal,
			     "%s gets no RPATH to the libraries beside it, since its checksum is "
			     "among the outputs",
			     binary->path);
		return 0;
	}
	auto_clear(strvec) struct strvec rpath = STRVEC_INIT;
	strvec_extend(&rpath, &mending->own);
	strvec_extend(&rpath, &mending->added);
	strvec_each (entry, &binary->linkage.rpath)
		if (!after_origin(entry) && !is_of_the_build(outputs, entry))
			strvec_push(&rpath, entry);

	const struct relinking change = {.rpath = sets_rpath ? &rpath : NULL,
					 .shortened = &mending->shortened,
					 .as_runpath = mending->as_runpath};
	if (relink(&outputs->tree, binary->path, &change, err) == 0)
		return 0;
	fail_wrap(err, "/out/%s cannot be made to find the libraries beside it", binary->path);
	if (err->status == EXIT_FAILED)
		fail_hint(err, "Link it with an RPATH of its own, such as -Wl,-rpath,'%s'.",
			  rpath.count ? rpath.items[0] : "$ORIGIN");
	return -1;
}

static int mend(struct outputs *outputs, size_t index, struct mending *mending, struct error *err)
{
	const struct binary *binary = &outputs->binaries.items[index];
	list_own_entries(outputs, binary, &mending->own);
	mending->as_runpath = suits_runpath(outputs, binary);
	array_each (name, &outputs->names) {
		/* For a library $ORIGIN is the folder of the link that it was opened by. */
		bool is_origin =
			same(name->path, binary->path) ||
			(name->binary == index && is_needed(outputs, path_name(name->path)));
		if (!is_origin)
			continue;
		auto_free char *dir = path_dir(name->path);
		strvec_each (need, &binary->linkage.needs)
			if (mend_need(outputs, binary, dir, need, mending, err) < 0)
				return fail_wrap(err, "/out/%s cannot load %s", binary->path, need);
	}
	return 0;
}

/* No ELF header says that NVRTC opens its builtins, so whoever copies it easily misses them. */
static int check_essentials(const struct outputs *outputs, const struct binary *binary,
			    const struct ini_section *group, struct error *err)
{
	const struct box *box = outputs->attempt->box;
	if (!profile_value(group, "essential") || !box_has(box, LAYER_CUDA))
		return 0;
	array_each (name, &outputs->names)
		if (profile_matches(group, "essential", path_name(name->path)))
			return 0;
	auto_free char *toolkit = box_layer_dir(box, LAYER_CUDA);
	auto_free char *dir = path_join(toolkit, "lib64");
	auto_clear(strvec) struct strvec files = STRVEC_INIT;
	if (path_list_at(AT_FDCWD, dir, &files, err) < 0)
		return -1;
	strvec_each (file, &files) {
		if (!profile_matches(group, "essential", file))
			continue;
		fail_check(err, "/out/%s opens %s at run time, which is not among the outputs",
			   binary->path, file);
		return fail_hint(err, "Copy all of its parts beside it, from $CUDA_HOME/lib64.");
	}
	return 0;
}

/* All is decided before any file changes, since equal copies of a library are told by their bytes.
 */
static int mend_all(struct outputs *outputs, struct mending *mendings, struct error *err)
{
	for (size_t i = 0; i < outputs->binaries.count; i++) {
		const struct binary *binary = &outputs->binaries.items[i];
		/* NVIDIA's stay as they are. The RPATH of what loads them serves them too. */
		const struct ini_section *nvidias = group_of(binary);
		if (nvidias && check_essentials(outputs, binary, nvidias, err) < 0)
			return -1;
		if (!nvidias && mend(outputs, i, &mendings[i], err) < 0)
			return -1;
	}
	for (size_t i = 0; i < outputs->binaries.count; i++)
		if (apply(outputs, &outputs->binaries.items[i], &mendings[i], err) < 0)
			return -1;
	return 0;
}

int siblings_join(struct journal *journal, const char *out, struct error *err)
{
	auto_clear(outputs) struct outputs outputs = {.attempt = journal->attempt,
						      .journal = journal,
						      .dir = path_absolute(out),
						      .tree = TREE_INIT};
	if (tree_open(&outputs.tree, out, err) < 0 || tree_walk(out, note_entry, &outputs, err) < 0)
		return -1;
	strvec_each (link, &outputs.links) {
		const struct binary *binary = binary_at(&outputs, link);
		if (binary)
			add_name(&outputs, link, binary - outputs.binaries.items);
	}
	if (link_sonames(&outputs, err) < 0 || link_parts(&outputs, err) < 0)
		return -1;

	auto_free struct mending *mendings =
		xmalloc((outputs.binaries.count + 1) * sizeof(*mendings));
	int result = mend_all(&outputs, mendings, err);
	for (size_t i = 0; i < outputs.binaries.count; i++)
		mending_clear(&mendings[i]);
	return result;
}
