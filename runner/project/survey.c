#include "project/survey.h"

#include <fcntl.h>
#include <unistd.h>

#include "box/groups.h"
#include "box/uses.h"
#include "config/profile.h"
#include "inspect/elf.h"
#include "inspect/facts.h"
#include "inspect/format.h"
#include "inspect/needs.h"
#include "inspect/soname.h"
#include "recipe/fix.h"
#include "recipe/sections.h"
#include "util/console.h"
#include "util/file.h"
#include "util/interrupt.h"
#include "util/pathset.h"
#include "util/tree.h"

/* The file that needs the newest version of something. */
struct newest {
	char *file;
	struct short_text version;
};

struct survey {
	const struct cell *cell;
	const char *dir;
	struct newest library_glibc, program_glibc;
	char *newer_cxx;
	bool has_library;    /* A shared one for the cell's platform. */
	char *foreign;	     /* "PATH is for PROCESSOR", of the first one for another. */
	struct strvec needs; /* Of the libraries that a build can link to. */
	struct strvec holds;
	struct pathset names;  /* Of all its files and links. */
	struct strvec leaving; /* The links that lead out of it, as "PATH -> TARGET". */
};

static void survey_clear(struct survey *survey)
{
	cleanup_free(&survey->library_glibc.file);
	cleanup_free(&survey->program_glibc.file);
	cleanup_free(&survey->newer_cxx);
	cleanup_free(&survey->foreign);
	strvec_clear(&survey->needs);
	strvec_clear(&survey->holds);
	pathset_clear(&survey->names);
	strvec_clear(&survey->leaving);
}

static bool is_in_library_dir(const char *path)
{
	auto_free char *dir = path_dir(path);
	for (size_t i = 0; box_use_library_dirs[i]; i++)
		if (same(dir, box_use_library_dirs[i]))
			return true;
	return false;
}

/* What the file is a part of, if the box must have only its own of that; else NULL. */
static const char *rival_of(const struct tree_entry *entry)
{
	const char *name = entry->name;
	if (same(name, "nvcc") || same(name, "cuda_runtime.h"))
		return "a CUDA toolkit";
	auto_free char *as_program = path_join("bin", entry->path);
	if (profile_matches(profile("layers", "tools"), "drop", entry->path) ||
	    profile_matches(profile("layers", "tools"), "drop", as_program))
		return "a compiler";
	if (!is_in_library_dir(entry->path))
		return NULL;
	if (text_after(name, "libcudart.so"))
		return "a CUDA toolkit";
	if (soname_is_drivers(name))
		return "a driver";
	return same(name, "libc.so.6") ? "a glibc" : NULL;
}

static bool is_in_a_use(const struct cell *cell, const char *path)
{
	array_each (use, &cell->uses) {
		auto_free char *dir = use->kind == USE_FOLDER ? path_absolute(use->location) : NULL;
		if (dir && path_below(path, dir))
			return true;
	}
	return false;
}

static void note_link(struct survey *survey, const struct tree_entry *entry)
{
	auto_free char *path = path_join(survey->dir, entry->path);
	auto_free char *target = path_absolute(path);
	if (!is_in_a_use(survey->cell, target))
		strvec_pushf(&survey->leaving, "%s -> %s", entry->path, target);
}

static void raise_newest(struct newest *newest, const char *file, const char *version)
{
	if (version_compare(version, newest->version.text) <= 0)
		return;
	replace_text(&newest->file, xstrdup(file));
	newest->version = version_cut(version, 3);
}

static void note_cxx(struct survey *survey, const char *path, const json_t *facts)
{
	const struct ini_section *baseline = profile("glibc", survey->cell->glibc);
	for (const struct family *family = families; family < families + FAMILY_COUNT; family++) {
		const char *version = facts_version(facts, family->name);
		bool is_cxx_runtime = family->library && !family->is_optional;
		if (is_cxx_runtime && !survey->newer_cxx &&
		    version_compare(version, profile_value(baseline, family->name)) > 0)
			survey->newer_cxx =
				xasprintf("%s needs %s_%s", path, family->name, version);
	}
}

/* A file that cannot be read as a binary of this platform is one that no build can load. */
static void read_binary(struct survey *survey, const struct tree_entry *entry)
{
	struct error ignored = ERROR_INIT;
	struct span span;
	auto_close int fd = span_open_at(&span, entry->dir_fd, entry->name, &ignored);
	if (fd < 0 || !span_has_at(span, 0, ELFMAG))
		return;
	const struct platform *platform = survey->cell->platform;
	const char *processor = format_foreign_platform(platform, span);
	bool is_library = strstr(entry->name, ".so") && is_in_library_dir(entry->path);
	if (is_library && !processor)
		survey->has_library = true;
	if (is_library && processor && !survey->foreign)
		survey->foreign = xasprintf("%s is for %s", entry->path, processor);
	if (format_of(platform, entry->name, span) != FORMAT_ELF)
		return;
	auto_clear(elf_file) struct elf_file elf = {0};
	auto_json json_t *facts = json_object();
	if (elf_file_open(&elf, span, &ignored) < 0 || needs_read(&elf, facts, &ignored) < 0)
		return;
	GElf_Phdr interpreter;
	bool is_program = elf_find_segment(&elf, PT_INTERP, &interpreter) &&
			  !facts_has_text(facts, FACT_SONAME);
	raise_newest(is_program ? &survey->program_glibc : &survey->library_glibc, entry->path,
		     facts_version(facts, "GLIBC"));
	if (is_program)
		return;
	note_cxx(survey, entry->path, facts);
	if (is_in_library_dir(entry->path))
		facts_list(facts, FACT_NEEDS, &survey->needs);
}

static int visit(const struct tree_entry *entry, void *context, struct error *err)
{
	struct survey *survey = context;
	if (S_ISDIR(entry->st.st_mode))
		return faccessat(entry->dir_fd, entry->name, R_OK | X_OK, 0) == 0 ? 0 : TREE_SKIP;
	const char *rival = rival_of(entry);
	if (rival)
		return fail_usage(
			err,
			"it holds %s, a part of %s, and the box must have only the recipe's.\n"
			"Name a folder without that. An installed toolkit goes in 'from' in "
			"[cuda].",
			entry->path, rival);
	pathset_add(&survey->names, entry->name);
	const struct ini_section *signs = profile("layers", "use");
	array_each (package, signs)
		if (profile_matches(signs, package->key, entry->name))
			strvec_push_new(&survey->holds, package->key);
	if (S_ISLNK(entry->st.st_mode))
		note_link(survey, entry);
	else if (S_ISREG(entry->st.st_mode))
		read_binary(survey, entry);
	return interrupt_check(err);
}

static int check_glibc(const struct survey *survey, struct error *err)
{
	const struct cell *cell = survey->cell;
	const struct newest *newest = &survey->library_glibc;
	if (version_compare(newest->version.text, cell->glibc) <= 0)
		return 0;
	fail_usage(err, "%s needs GLIBC_%s, and the cell has glibc %s.", newest->file,
		   newest->version.text, cell->glibc);
	static const char otherwise[] = "a build of it for an older system, build it with a recipe "
					"and use that,\nor take it from 'packages'.";
	array_each (known, profile_file("glibc")) {
		if (version_compare(known->name, newest->version.text) < 0)
			continue;
		auto_free char *heading =
			sections_heading_to_set(cell->user ? cell->user : cell, KEY_GLIBC);
		fix_offer(err, "[host] glibc = %s", known->name);
		return fail_advise(err,
				   "Set 'glibc = %s' in [%s]; the outputs then need that too.\n"
				   "Or name %s",
				   known->name, heading, otherwise);
	}
	return fail_advise(err, "No 'glibc' that cudabox has is so new.\nName %s", otherwise);
}

/* Every box has these. It has gfortran's library only with 'languages = fortran'. */
static bool is_in_every_box(const struct cell *cell, const char *library)
{
	return soname_is_versioned(cell->platform, library) && !text_after(library, "libgfortran");
}

static void list_outside_needs(const struct survey *survey, struct strvec *needs)
{
	strvec_each (library, &survey->needs)
		if (!pathset_has(&survey->names, library) &&
		    !is_in_every_box(survey->cell, library))
			strvec_push_new(needs, library);
	strvec_sort(needs);
}

PRINTF(2, 3)
static void note(const struct use *use, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	auto_free char *text = xvasprintf(format, args);
	va_end(args);
	auto_free char *whole = xasprintf("[use %s]: %s", use->name, text);
	console_labelled("note", whole);
}

static void tell_what_lacks(const struct survey *survey, const struct use *use,
			    const struct strvec *needs)
{
	auto_clear(strvec) struct strvec of_host = STRVEC_INIT;
	strvec_each (library, needs)
		if (!soname_is_drivers(library) && !groups_find_nvidias(library))
			strvec_push(&of_host, library);
	auto_free char *list = strvec_join(&of_host, ", ");
	if (of_host.count)
		note(use,
		     "it needs %s from outside its folder.\nA build links without that. For a "
		     "step to load it, add it to 'packages' or with another [use]",
		     list);
	/* No error, since a cross cell may use the folder for its programs or its headers. */
	const char *platform = survey->cell->platform->name;
	if (survey->foreign && !survey->has_library)
		note(use,
		     "%s, and a cell for %s cannot link to it.\nIf it must, give that cell a "
		     "folder with libraries for %s",
		     survey->foreign, platform, platform);
	if (survey->leaving.count)
		note(use,
		     "%zu link%s out of its folder, such as %s.\nThe box lacks what is there, and "
		     "the lock does not pin it, unless another [use] names that folder",
		     survey->leaving.count, survey->leaving.count == 1 ? " leads" : "s lead",
		     survey->leaving.items[0]);
	const struct newest *program = &survey->program_glibc;
	if (version_compare(program->version.text, survey->cell->glibc) > 0)
		note(use, "%s needs GLIBC_%s, so it cannot run in a box with glibc %s",
		     program->file, program->version.text, survey->cell->glibc);
}

int survey_folder(const struct use *use, const struct cell *cell, struct pinset *set,
		  struct error *err)
{
	auto_free char *dir = path_absolute(use->location);
	auto_clear(survey) struct survey survey = {.cell = cell, .dir = dir};
	if (tree_walk(dir, visit, &survey, err) < 0 || check_glibc(&survey, err) < 0)
		return fail_wrap(err, "[use %s]: %s", use->name, use->location);
	set->newer_cxx = take_ptr(&survey.newer_cxx);
	strvec_extend(&set->holds, &survey.holds);
	list_outside_needs(&survey, &set->needs);
	tell_what_lacks(&survey, use, &set->needs);
	return 0;
}
