#include "build/siblings.h"

#include <fcntl.h>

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
	if (!linkage_read(&linkage, file))
		return 0;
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
static bool finds(const struct outputs *outputs, const char *dir, const struct strvec *rpath,
		  const char *library)
{
	strvec_each (entry, rpath) {
		const char *way = after_origin(entry);
		auto_free char *path = way ? xasprintf("%s%s/%s", dir, way, library) : NULL;
		if (path && binary_at(outputs, path))
			return true;
	}
	return false;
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

/* The output of that name which is nearest to the folder, or NULL. */
static const struct name *find_nearest(const struct outputs *outputs, const char *dir,
				       const char *library)
{
	const struct name *nearest = NULL;
	array_each (name, &outputs->names)
		if (same(path_name(name->path), library) &&
		    (!nearest || compare_distance(dir, name, nearest) < 0))
			nearest = name;
	return nearest;
}

/* Fails if another library of that name is just as near. */
static int check_no_rival(const struct outputs *outputs, const char *dir,
			  const struct name *nearest, struct error *err)
{
	array_each (name, &outputs->names) {
		bool is_rival = name->binary != nearest->binary &&
				same(path_name(name->path), path_name(nearest->path)) &&
				compare_distance(dir, name, nearest) == 0;
		if (!is_rival || have_same_bytes(outputs, name, nearest))
			continue;
		fail_check(err, "it could be /out/%s or /out/%s", nearest->path, name->path);
		return fail_hint(err, "Install only one of them, or link it with an RPATH of its "
				      "own, such as\n-Wl,-rpath,'$ORIGIN/../lib'.");
	}
	return 0;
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

static int look_for_built(const struct tree_entry *entry, void *context, struct error *err)
{
	(void)err;
	struct search *search = context;
	/* A prebuilt one has the source's time, and may stand for what the user's machine has. */
	if (same(entry->name, search->library) && entry->st.st_mtime > TREE_EPOCH)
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
	struct strvec rpath; /* The entries to add. */
	struct strvec shortened;
};

static void mending_clear(struct mending *mending)
{
	strvec_clear(&mending->rpath);
	strvec_clear(&mending->shortened);
}

/* `dir` is what $ORIGIN stands for. */
static int mend_need(const struct outputs *outputs, const struct binary *binary, const char *dir,
		     const char *need, struct mending *mending, struct error *err)
{
	const char *library = path_name(need);
	if (after_origin(need) || is_drivers(library))
		return 0;
	const struct name *nearest = find_nearest(outputs, dir, library);
	if (!nearest)
		return check_left_behind(outputs, binary, library, err);
	/* The linker records the very path that it was given for a library with no SONAME. */
	if (library != need)
		strvec_push_new(&mending->shortened, need);
	if (finds(outputs, dir, &binary->linkage.rpath, library) ||
	    finds(outputs, dir, &mending->rpath, library))
		return 0;

	if (check_no_rival(outputs, dir, nearest, err) < 0)
		return -1;
	/* Another glibc works only with its own loader, which the project must then be starting. */
	auto_free char *its_dir = path_dir(nearest->path);
	auto_free char *glibc = path_join(its_dir, "libc.so.6");
	if (binary_at(outputs, glibc))
		return 0;
	auto_clear(way) struct way way = way_to(dir, nearest);
	if (strpbrk(after_origin(way.entry), ":$")) {
		fail_check(err, "an RPATH cannot name the folder /out/%s", its_dir);
		return fail_hint(err, "Install it in a folder with no ':' or '$' in its name.");
	}
	strvec_push_new(&mending->rpath, way.entry);
	return 0;
}

static int apply(struct outputs *outputs, const struct binary *binary,
		 const struct mending *mending, struct error *err)
{
	auto_clear(strvec) struct strvec rpath = STRVEC_INIT;
	strvec_each (entry, &binary->linkage.rpath)
		if (after_origin(entry))
			strvec_push(&rpath, entry);
	strvec_extend(&rpath, &mending->rpath);
	strvec_each (entry, &binary->linkage.rpath)
		if (!after_origin(entry) && !is_of_the_build(outputs, entry))
			strvec_push(&rpath, entry);

	const struct relinking change = {.rpath = mending->rpath.count ? &rpath : NULL,
					 .shortened = &mending->shortened};
	if (relink(&outputs->tree, binary->path, &change, err) == 0)
		return 0;
	fail_wrap(err, "/out/%s cannot be made to find the libraries beside it", binary->path);
	if (err->status == EXIT_FAILED)
		fail_hint(err, "Link it with an RPATH of its own, such as -Wl,-rpath,'%s'.",
			  mending->rpath.count ? mending->rpath.items[0] : "$ORIGIN");
	return -1;
}

static int mend(struct outputs *outputs, size_t index, struct mending *mending, struct error *err)
{
	const struct binary *binary = &outputs->binaries.items[index];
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
	for (size_t i = 0; i < outputs->binaries.count; i++) {
		bool changes = mendings[i].rpath.count || mendings[i].shortened.count;
		if (changes && apply(outputs, &outputs->binaries.items[i], &mendings[i], err) < 0)
			return -1;
	}
	return 0;
}

int siblings_join(const struct attempt *attempt, const char *out, struct error *err)
{
	auto_clear(outputs) struct outputs outputs = {
		.attempt = attempt, .dir = path_absolute(out), .tree = TREE_INIT};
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
