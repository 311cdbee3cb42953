#include "init/scanner.h"

#include "config/profile.h"
#include "init/clues.h"
#include "init/cmake_scan.h"
#include "init/crates.h"
#include "init/folders.h"
#include "init/systems.h"
#include "source/git.h"
#include "source/source.h"
#include "util/file.h"

static bool has_main_cuda(const struct strvec *paths, const char *build_dir)
{
	strvec_each (path, paths) {
		if (!text_ends_with(path, ".cu"))
			continue;
		auto_free char *dir = path_dir(path);
		if (folder_is_main(folder_relative(dir, build_dir)))
			return true;
	}
	return false;
}

/* Whether the wheel compiles something, and leaves no CUDA code to a CMake project beside it. */
static bool wheel_has_the_cuda(const struct scan *scan, struct tree *tree)
{
	if (!scan_has(scan, "extension"))
		return false;
	bool reaches_cuda = scan_has(scan, "wheel compiles cuda") ||
			    (scan_has(scan, "wheel runs cmake") && !scan_has(scan, "cpu wheel"));
	return reaches_cuda || !cmake_scan_offers_cuda(scan, tree);
}

/*
 * Beside the programs that use CUDA, loose files often hold versions of them for other processors.
 * Those are dropped, unless no program would be left.
 */
static void keep_cuda_programs(struct scan *scan)
{
	auto_clear(strvec) struct strvec kept = STRVEC_INIT;
	strvec_each (program, &scan->programs) {
		auto_free char *dir = path_dir(program);
		if (text_ends_with(program, ".cu") ||
		    systems_count_cuda_files(&scan->other_sources, dir))
			strvec_push(&kept, program);
	}
	if (!kept.count)
		return;
	strvec_clear(&scan->programs);
	strvec_extend(&scan->programs, &kept);
}

static void sort_loose_files(struct scan *scan, const struct strvec *paths)
{
	strvec_each (path, paths)
		if (profile_matches(profile("clues", "main"), "files", path_name(path)) &&
		    !strvec_has(&scan->programs, path))
			strvec_push(&scan->other_sources, path);
	keep_cuda_programs(scan);
}

int scanner_read(struct scan *scan, const char *dir, const struct settings *settings,
		 struct error *err)
{
	auto_clear(source) struct source source = {0};
	auto_clear(tree) struct tree tree = TREE_INIT;
	if (source_list(&source, dir, false, settings, err) < 0 || tree_open(&tree, dir, err) < 0)
		return -1;
	const struct strvec *paths = &source.listing.paths;
	if (!scan->dir)
		scan->dir = systems_find_dir(&tree, paths);
	scan->is_checkout = git_is_checkout(source.dir);
	scan->has_main_cuda = has_main_cuda(paths, scan->dir);
	strvec_extend(&scan->empty_submodules, &source.listing.empty_submodules);

	/* The clues that hold for every system are looked for while there is none. */
	auto_free char *given_system = take_ptr(&scan->system);
	clues_find(scan, &tree, paths);
	if (wheel_has_the_cuda(scan, &tree))
		strvec_push(&scan->clues, "wheel has the cuda");
	scan->system = given_system ? take_ptr(&given_system)
				    : systems_choose(paths, scan->dir, &scan->clues);
	if (!scan->system)
		return 0;

	clues_find(scan, &tree, paths);
	python_needs_read(&scan->python, &tree, scan->dir);
	bool is_cmake = same(scan->system, "cmake");
	bool is_wheel = same(scan->system, "wheel");
	if (is_cmake)
		preset_choose(&scan->preset, &tree, scan->dir);
	if (is_cmake || (is_wheel && scan_has(scan, "wheel runs cmake")))
		cmake_scan(scan, &tree);
	/* A torch that the wheel only depends on is locked too, and must fit the toolkit. */
	if (is_wheel && scan->python.requires_torch)
		strvec_push_new(&scan->clues, "torch");
	if (same(scan->system, "cargo") || (is_wheel && strvec_has(&scan->tools, "rust")))
		crates_find(scan, &tree, paths);
	if (same(scan->system, "loose"))
		sort_loose_files(scan, paths);
	return 0;
}
