/* On the files of tests/harness/arm_files.py, which are in `samples`. */
#include "unit.h"

#include <fcntl.h>
#include <stdlib.h>

#include "inspect/references.h"
#include "outputs/elf_image.h"
#include "outputs/relink.h"

enum { LARGEST_PAGE = 65536 };

static bool succeeds(const char *command)
{
	return system(command) == 0; /* NOLINT(cert-env33-c): the commands are the test's own. */
}

/* The kernel and the loader demand this of each segment, and no two may share a page. */
static void expect_fit_for_large_pages(const char *path)
{
	struct error err = ERROR_INIT;
	auto_clear(elf_image) struct elf_image image = {0};
	CU_ASSERT_FATAL(elf_image_map_at(&image, AT_FDCWD, path, &err) == 0 &&
			elf_image_find_tables(&image, platform_find("aarch64")));
	uint64_t next_page = 0;
	for (size_t i = 0; i < image.header->e_phnum; i++) {
		const Elf64_Phdr *segment = &image.segments[i];
		if (segment->p_type != PT_LOAD)
			continue;
		CU_ASSERT(segment->p_align == LARGEST_PAGE);
		CU_ASSERT(segment->p_vaddr % LARGEST_PAGE == segment->p_offset % LARGEST_PAGE);
		CU_ASSERT(segment->p_vaddr / LARGEST_PAGE >= next_page);
		next_page = (segment->p_vaddr + segment->p_memsz - 1) / LARGEST_PAGE + 1;
	}
}

TEST(arm_files_that_get_an_rpath_load_and_fit_pages_of_64_kb)
{
	static const char *const files[] = {"program", "pie", "lib/libanswer.so"};
	CU_ASSERT_FATAL(succeeds("cp -r samples/program samples/pie samples/lib ."));
	CU_ASSERT(!succeeds("qemu-aarch64 -L samples/root ./program 2>/dev/null"));

	struct error err = ERROR_INIT;
	auto_clear(tree) struct tree tree = TREE_INIT;
	auto_clear(strvec) struct strvec rpath = STRVEC_INIT;
	const struct strvec none = STRVEC_INIT;
	strvec_push(&rpath, "$ORIGIN/lib");
	const struct relinking change = {
		.platform = platform_find("aarch64"), .rpath = &rpath, .shortened = &none};
	CU_ASSERT_FATAL(tree_open(&tree, ".", &err) == 0);
	for (size_t i = 0; i < COUNT(files); i++) {
		CU_ASSERT(relink(&tree, files[i], &change, &err) == 0);
		expect_fit_for_large_pages(files[i]);
	}
	CU_ASSERT(succeeds("qemu-aarch64 -L samples/root ./program"));
	CU_ASSERT(succeeds("qemu-aarch64 -L samples/root ./pie"));
}

static void list_driver_names(const struct elf_file *elf, struct addresses *targets)
{
	struct section section;
	for (size_t index = 1; elf_section(elf, index, &section); index++) {
		struct span data = section.contents;
		if (!same(section.name, ".rodata"))
			continue;
		for (uint64_t at = span_find_text(data, 0, "libcuda.so"); at < data.length;
		     at = span_find_text(data, at + 1, "libcuda.so"))
			*array_push(targets) = section.header.sh_addr + at;
	}
}

static const char *use_in(const struct cudart *cudart, const char *path)
{
	struct error err = ERROR_INIT;
	struct span span;
	uint64_t start = 0;
	auto_clear(elf_file) struct elf_file elf = {0};
	auto_close int fd = span_open_at(&span, AT_FDCWD, path, &err);
	if (fd < 0 || elf_file_open(&elf, span, &err) < 0 || !references_can_read(&elf) ||
	    !cudart_locate(cudart, &elf, &start))
		return "no runtime";
	auto_clear(addresses) struct addresses targets = {0};
	list_driver_names(&elf, &targets);
	array_each (entry, &cudart->entries)
		*array_push(&targets) = start + *entry;
	return references_any(&elf, &targets, start, start + cudart->length) ? "used" : "idle";
}

TEST(stripped_arm_files_show_whether_they_use_the_static_runtime)
{
	static const char *const cases[][2] = {
		{"idle", "idle"}, {"calls", "used"}, {"points", "used"}, {"names", "used"}};
	struct error err = ERROR_INIT;
	auto_clear(cudart) struct cudart cudart = {0};
	CU_ASSERT_FATAL(cudart_read(&cudart, platform_find("aarch64"), "samples/libcudart_static.a",
				    ".", &err) == 0);
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_free char *fixed = xasprintf("samples/%s-no-pie", cases[i][0]);
		auto_free char *movable = xasprintf("samples/%s-pie", cases[i][0]);
		EXPECT_TEXT(use_in(&cudart, fixed), cases[i][1]);
		EXPECT_TEXT(use_in(&cudart, movable), cases[i][1]);
	}
	EXPECT_TEXT(use_in(&cudart, "samples/program"), "no runtime");
}
