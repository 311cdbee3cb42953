#include "bundle/patching.h"

#include <fnmatch.h>

#include "bundle/bare_root.h"

/* The changes to one file. */
struct patch {
	const struct staging *staging;
	const struct dynamic_files *files;
	const struct dynamic_file *binary;
	struct strvec origins; /* The folders that $ORIGIN can stand for. */
	struct strvec rpath;
	struct strvec added; /* More needs. */
	struct pathset seen;
};

static void patch_clear(struct patch *patch)
{
	strvec_clear(&patch->origins);
	strvec_clear(&patch->rpath);
	strvec_clear(&patch->added);
	pathset_clear(&patch->seen);
}

bool patching_has_own_glibc(const struct dynamic_files *files, const struct dynamic_file *binary)
{
	auto_free char *dir = path_dir(binary->path);
	auto_free char *glibc = path_join(dir, "libc.so.6");
	return dynamic_files_at(files, glibc);
}

const char *patching_obstacle(const struct staging *staging, const struct dynamic_files *files,
			      const struct dynamic_file *binary)
{
	if (pathset_has(&staging->nvidias, binary->path))
		return "it is NVIDIA's";
	if (pathset_has(&files->summed, path_name(binary->path)))
		return "its checksum is among the outputs";
	if (binary->linkage.has_trailer)
		return "it has data at its end";
	return patching_has_own_glibc(files, binary) ? "it lies beside its own glibc" : NULL;
}

static bool is_from_box(const struct staging *staging, const struct dynamic_file *binary)
{
	auto_free char *dir = path_dir(binary->path);
	array_each (copy, &staging->copies)
		if (same(copy->path, binary->path) && same(dir, staging->lib_dir))
			return true;
	return pathset_has(&staging->carried, binary->path);
}

/* For a program $ORIGIN is its own folder; for a library, that of the link that it is opened by. */
static void list_origins(struct patch *patch)
{
	const struct dynamic_files *files = patch->files;
	strvec_push_owned(&patch->origins, path_dir(patch->binary->path));
	if (patch->binary->linkage.is_program)
		return;
	array_each (name, &files->names) {
		if (&files->binaries.items[name->binary] != patch->binary)
			continue;
		auto_free char *dir = path_dir(name->path);
		strvec_push_new(&patch->origins, dir);
	}
}

/* A library of the box has left the folders that its entries are about, but for those carried. */
static bool still_serves(const struct patch *patch, const char *entry, bool from_box)
{
	const char *way = text_after(entry, "$ORIGIN");
	if (!way)
		way = text_after(entry, "${ORIGIN}");
	if (!way)
		return false;
	strvec_each (origin, &patch->origins) {
		auto_free char *joined = xasprintf("%s%s", origin, way);
		auto_free char *dir = path_normalize(joined);
		if (from_box ? pathset_has(&patch->staging->carried, dir) : !path_below(dir, ".."))
			return true;
	}
	return false;
}

static void lead_to(struct patch *patch, const char *dir)
{
	strvec_each (origin, &patch->origins) {
		auto_clear(relative_dir) struct relative_dir way =
			relative_dir_between(origin, dir);
		strvec_push_new(&patch->rpath, way.entry);
	}
}

/* The staged library that is to serve a need, or NULL. */
static const struct file_name *provider_of(const struct patch *patch, const char *need)
{
	const struct staging *staging = patch->staging;
	const char *library = path_name(need);
	bool is_bundled = strvec_has(&staging->libraries, library);
	return dynamic_files_nearest(
		patch->files, is_bundled ? staging->lib_dir : patch->origins.items[0], library);
}

static void lead_to_provider(struct patch *patch, const struct file_name *provider)
{
	auto_free char *dir = path_dir(provider->path);
	lead_to(patch, dir);
}

/* Pushes the staged libraries that one of NVIDIA's opens at run time. */
static void list_opened(const struct patch *patch, const struct dynamic_file *opener,
			struct strvec *names)
{
	const struct ini_section *group = dynamic_file_nvidia_group(opener);
	array_each (binary, &patch->files->binaries) {
		const char *soname = binary->linkage.soname;
		/* NVSHMEM's plug-ins, which lack the "lib", are not made to be loaded together. */
		if (soname && text_after(soname, "lib") && profile_matches(group, "opens", soname))
			strvec_push(names, soname);
	}
}

/*
 * The loader does not look for a library that is loaded already under its file's name or its
 * SONAME. cuDNN asks for its parts by the first, and then by the second.
 */
static void load_early(struct patch *patch, const struct file_name *provider)
{
	const struct dynamic_file *library = &patch->files->binaries.items[provider->binary];
	const char *name = path_name(provider->path);
	if (library == patch->binary || strvec_has(&patch->binary->linkage.needs, name))
		return;
	auto_free char *dir = path_dir(provider->path);
	auto_free char *its_dir = path_dir(library->path);
	bool has_both_names = same(dir, its_dir) && same(library->linkage.soname, name);
	strvec_push_new(&patch->added, has_both_names ? path_name(library->path) : name);
	lead_to_provider(patch, provider);
}

/*
 * A library that cannot be patched goes by the RPATH of what loads it, unless it has a RUNPATH, as
 * many of NVIDIA's do. Then it would take its own libraries from LD_LIBRARY_PATH first, and pair
 * the bundle's cuBLAS with the host's cuBLASLt. So the patched file loads those itself.
 */
static void serve_unpatched(struct patch *patch, const struct file_name *provider)
{
	const struct dynamic_file *library = &patch->files->binaries.items[provider->binary];
	if (!patching_obstacle(patch->staging, patch->files, library) ||
	    pathset_has(&patch->seen, library->path))
		return;
	pathset_add(&patch->seen, library->path);
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	strvec_extend(&names, &library->linkage.needs);
	list_opened(patch, library, &names);
	strvec_each (name, &names) {
		const struct file_name *next = provider_of(patch, name);
		if (!next)
			continue;
		if (library->linkage.is_runpath)
			load_early(patch, next);
		else
			lead_to_provider(patch, next);
		serve_unpatched(patch, next);
	}
}

/* patchelf puts new needs first, and AddressSanitizer stops a program in which it is not first. */
static bool needs_sanitizer(const struct dynamic_file *binary)
{
	strvec_each (need, &binary->linkage.needs)
		if (fnmatch("libasan.so*", need, 0) == 0)
			return true;
	return false;
}

static void plan(struct patch *patch)
{
	const struct staging *staging = patch->staging;
	const struct linkage *linkage = &patch->binary->linkage;
	bool from_box = is_from_box(staging, patch->binary);
	list_origins(patch);
	strvec_each (entry, &linkage->rpath)
		if (still_serves(patch, entry, from_box))
			strvec_push_new(&patch->rpath, entry);
	/* Even a file that needs none of them may open one, or load the older libstdc++ first. */
	if (staging->libraries.count)
		lead_to(patch, staging->lib_dir);
	strvec_each (need, &linkage->needs) {
		const struct file_name *provider = provider_of(patch, need);
		if (!provider)
			continue;
		if (from_box)
			lead_to_provider(patch, provider);
		serve_unpatched(patch, provider);
	}
	if (needs_sanitizer(patch->binary))
		strvec_clear(&patch->added);
}

/* Adds options that turn the needs which are paths of the box into plain names. */
static void add_shortenings(const struct patch *patch, struct strbuf *options)
{
	strvec_each (need, &patch->binary->linkage.needs) {
		const char *name = path_name(need);
		bool is_settled = strvec_has(&patch->staging->libraries, name) ||
				  staging_excludes(patch->staging, name);
		if (same(name, need) || !is_settled)
			continue;
		strbuf_adds(options, " --replace-needed");
		bare_root_add_word(options, need);
		bare_root_add_word(options, name);
	}
}

/* patchelf changes a copy, one thing at a time, and that copy then replaces the staged file. */
static void add_commands(const struct patch *patch, struct strbuf *script)
{
	const struct linkage *linkage = &patch->binary->linkage;
	auto_free char *old_rpath = strvec_join(&linkage->rpath, ":");
	auto_free char *rpath = strvec_join(&patch->rpath, ":");
	auto_clear(strbuf) struct strbuf needs = STRBUF_INIT;
	add_shortenings(patch, &needs);
	strvec_each (name, &patch->added) {
		strbuf_adds(&needs, " --add-needed");
		bare_root_add_word(&needs, name);
	}
	if (same(rpath, old_rpath) && !linkage->is_runpath && !needs.len)
		return;

	auto_free char *path = xasprintf("staged/%s/%s", patch->staging->name, patch->binary->path);
	strbuf_adds(script, "begin");
	bare_root_add_word(script, path);
	if (*rpath) {
		strbuf_adds(script, "\nchange --force-rpath --set-rpath");
		bare_root_add_word(script, rpath);
	} else {
		strbuf_adds(script, "\nchange --remove-rpath");
	}
	if (needs.len)
		strbuf_addf(script, "\nchange%s", needs.data);
	strbuf_adds(script, "\nmv -f copy \"$file\"\n");
}

static const char functions[] =
	"begin() { file=$1; cp \"$file\" copy; chmod u+w copy; }\n"
	"change() {\n"
	"	said=$(patchelf \"$@\" copy 2>&1) && return\n"
	"	echo \"${file#*/*/} cannot be patched: ${said//$'\\n'/ }\"\n"
	"	exit 1\n"
	"}\n";

static void note_if_host_wins(const struct staging *staging, const struct dynamic_file *binary,
			      const char *obstacle)
{
	if (!binary->linkage.is_runpath || pathset_has(&staging->nvidias, binary->path))
		return;
	strvec_each (need, &binary->linkage.needs) {
		if (!strvec_has(&staging->libraries, need))
			continue;
		step_runner_note(staging->runner,
				 "%s is bundled as it is, since %s;\nit takes %s from "
				 "LD_LIBRARY_PATH if that has one",
				 binary->path, obstacle, need);
		return;
	}
}

int patching_run(const struct staging *staging, const struct dynamic_files *files,
		 struct error *err)
{
	auto_clear(strbuf) struct strbuf script = STRBUF_INIT;
	auto_clear(strbuf) struct strbuf output = STRBUF_INIT;
	strbuf_adds(&script, functions);
	array_each (binary, &files->binaries) {
		const char *obstacle = patching_obstacle(staging, files, binary);
		if (obstacle)
			note_if_host_wins(staging, binary, obstacle);
		/* A static program that is position-independent crashes if it has an RPATH. */
		bool is_static = !binary->linkage.needs.count && !binary->linkage.rpath.count;
		if (obstacle || is_static)
			continue;
		auto_clear(patch) struct patch patch = {
			.staging = staging, .files = files, .binary = binary};
		plan(&patch);
		add_commands(&patch, &script);
	}
	return bare_root_run(staging, script.data, &output, err);
}
