#include "unit.h"

#include <errno.h>

#include "sandbox/cure.h"

TEST(each_kind_of_host_gets_its_own_cure)
{
	static const struct {
		const char *file, *text;
		enum sandbox_step step;
		int errnum;
		const char *cure;
	} cases[] = {
		{"proc/sys/user/max_user_namespaces", "0\n", SANDBOX_NAMESPACES, EINVAL,
		 "user.max_user_namespaces=15000"},
		{"proc/sys/kernel/unprivileged_userns_clone", "0\n", SANDBOX_NAMESPACES, EPERM,
		 "unprivileged_userns_clone=1"},
		{"sys/module/user_namespace/parameters/enable", "N\n", SANDBOX_NAMESPACES, EPERM,
		 "grubby"},
		{"proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n", SANDBOX_IDS,
		 EACCES, "'/my bin/cudabox' doctor --apparmor"},
		{"proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n", SANDBOX_NAMESPACES,
		 EACCES, "doctor --apparmor"},
		{"proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n", SANDBOX_NAMESPACES,
		 EPERM, "chroot"},
		{".dockerenv", "", SANDBOX_ROOT, EACCES, "--security-opt apparmor=unconfined"},
		{"proc/sys/kernel/osrelease", "4.4.0-19041-Microsoft\n", SANDBOX_NAMESPACES, EINVAL,
		 "WSL 2"},
		{"nothing", "", SANDBOX_NAMESPACES, EPERM, "chroot"},
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_free char *root = xasprintf("host-%zu", i);
		auto_free char *path = xasprintf("%s/%s", root, cases[i].file);
		unit_write(path, cases[i].text);
		auto_free char *cure =
			cure_for(cases[i].step, cases[i].errnum, root, "/my bin/cudabox");
		EXPECT_PART(cure, cases[i].cure);
	}
	CU_ASSERT_PTR_NULL(cure_for(SANDBOX_MOUNTS, ENOENT, ".", "cudabox"));
}

TEST(a_container_on_a_host_with_apparmors_restriction_needs_more_than_its_options)
{
	unit_write("both/.dockerenv", "");
	unit_write("both/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n");
	auto_free char *cure = cure_for(SANDBOX_IDS, EACCES, "both", "cudabox");
	EXPECT_PART(cure, "--security-opt apparmor=unconfined");
	EXPECT_PART(cure, "kernel.apparmor_restrict_unprivileged_userns=0");
}
