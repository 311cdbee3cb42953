#include "unit.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/file.h"
#include "util/machine.h"
#include "util/replace.h"
#include "util/tree.h"

TEST(printable_text_cannot_steer_a_terminal)
{
	static const char *const cases[][2] = {
		{"\033[31mred\033[0m", "red"},	     {"a\033]0;title\007b", "a\\x1b]0;title\\x07b"},
		{"\xc3\xa9\t\n", "\xc3\xa9\t\n"},    {"\xff\x01", "\\xff\\x01"},
		{"\xed\xa0\x80", "\\xed\\xa0\\x80"},
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_free char *text = text_printable(cases[i][0], strlen(cases[i][0]));
		EXPECT_TEXT(text, cases[i][1]);
	}
}

TEST(versions_are_ordered_by_their_numbers)
{
	CU_ASSERT(version_compare("12.10", "12.9") > 0);
	CU_ASSERT(version_compare("2.17", "2.2.5") > 0);
	CU_ASSERT(version_compare("11.8", "11.8") == 0);
	CU_ASSERT(version_in("12.6.3", "12.6") && !version_in("12.6", "1"));
	CU_ASSERT(!version_is_valid("12.", 1, 3) && !version_is_valid("1..2", 1, 3));
}

TEST(sha256_matches_the_standards_example)
{
	EXPECT_TEXT(digest_of("abc", 3).hex,
		    "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

TEST(a_tree_refuses_every_way_out)
{
	struct error err = ERROR_INIT;
	auto_clear(tree) struct tree tree = TREE_INIT;
	unit_write("outside/file", "kept");
	CU_ASSERT(tree_create(&tree, "tree", &err) == 0);
	CU_ASSERT(tree_put_symlink(&tree, "dir", "../outside", &err) == 0);
	CU_ASSERT(tree_put_symlink(&tree, "link", "../outside/file", &err) == 0);
	static const char *const paths[] = {"../outside/file", "/file", "a/../../file", "dir/file"};
	for (size_t i = 0; i < COUNT(paths); i++) {
		CU_ASSERT(tree_put_text(&tree, paths[i], "lost", &err) < 0);
		EXPECT_PART(err.message, paths[i]);
	}
	CU_ASSERT(tree_put_text(&tree, "link", "replaces the link", &err) == 0);
	CU_ASSERT(tree_remove("tree", &err) == 0 && !path_exists("tree"));
	CU_ASSERT(file_starts_with_at(AT_FDCWD, "outside/file", "kept"));
}

TEST(removal_gets_through_any_depth_and_mode)
{
	struct error err = ERROR_INIT;
	auto_close int top = open(".", O_RDONLY | O_CLOEXEC);
	for (int depth = 0; depth < 3000; depth++)
		CU_ASSERT(mkdir("deep", 0700) == 0 && chdir("deep") == 0);
	CU_ASSERT(mkdir("shut", 0) == 0 && fchdir(top) == 0);
	CU_ASSERT(tree_remove("deep", &err) == 0 && !path_exists("deep"));
}

TEST(the_next_write_sweeps_up_after_a_killed_one)
{
	struct error err = ERROR_INIT;
	if (fork() == 0) {
		struct replacement replacement = REPLACEMENT_INIT;
		_exit(replacement_open(&replacement, "large", &err) < 0 ||
		      file_write_fd(replacement.fd, "half", 4, &err) < 0);
	}
	int status;
	CU_ASSERT(wait(&status) > 0 && status == 0);
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	CU_ASSERT(file_replace("other", "", 0, &err) == 0);
	CU_ASSERT(path_list_at(AT_FDCWD, ".", &names, &err) == 0 && names.count == 1);
}

static int replace_often(void)
{
	struct error err = ERROR_INIT;
	for (int i = 0; i < 300; i++)
		if (file_replace("file", "whole", 5, &err) < 0)
			return 1;
	return 0;
}

TEST(writers_that_sweep_one_folder_do_not_fail_each_other)
{
	enum { WRITERS = 4 };
	for (int i = 0; i < WRITERS; i++)
		if (fork() == 0)
			_exit(replace_often());
	for (int i = 0, status; i < WRITERS; i++)
		CU_ASSERT(wait(&status) > 0 && status == 0);
	struct error err = ERROR_INIT;
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	CU_ASSERT(path_list_at(AT_FDCWD, ".", &names, &err) == 0 && names.count == 1);
	CU_ASSERT(file_starts_with_at(AT_FDCWD, "file", "whole"));
}

TEST(the_cgroup_with_the_lowest_memory_limit_is_found)
{
	unit_write("v2/job/memory.max", "1000\n");
	unit_write("v2/job/step/memory.max", "2000\n");
	unit_write("v2/job/step/task/memory.max", "max\n");
	auto_free char *job = machine_tightest_cgroup(5000, "v2", "0::/job/step/task\n");
	CU_ASSERT(same(job, "v2//job"));
	auto_free char *none = machine_tightest_cgroup(500, "v2", "0::/job/step/task\n");
	CU_ASSERT(!none);
}

TEST(cgroup_limits_lower_the_jobs)
{
	const struct machine large = {64, 512ULL << 30};
	unit_write("v2/job/cpu.max", "350000 100000\n");
	unit_write("v2/job/step/cpu.max", "max 100000\n");
	unit_write("v2/job/step/memory.max", "4294967296\n");
	struct machine machine = large;
	machine_apply_cgroups(&machine, "v2", "0::/job/step\n");
	CU_ASSERT(machine.cores == 4 && machine.memory == 4ULL << 30);
	CU_ASSERT(machine_jobs(machine) == 2);

	unit_write("v1/cpu,cpuacct/job/cpu.cfs_quota_us", "200000\n");
	unit_write("v1/cpu,cpuacct/job/cpu.cfs_period_us", "100000\n");
	unit_write("v1/memory/job/memory.limit_in_bytes", "1000000\n");
	machine = large;
	machine_apply_cgroups(&machine, "v1", "4:cpu,cpuacct:/job\n3:memory:/job\n");
	CU_ASSERT(machine.cores == 2 && machine_jobs(machine) == 1);
	CU_ASSERT(machine_jobs(large) == 64);
}
