#include "sandbox/landlock.h"

#include <fcntl.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "util/file.h"

/* The headers of the oldest systems that we build on lack all of these. */
enum {
	CALL_CREATE = 444,
	CALL_ADD_RULE = 445,
	CALL_RESTRICT = 446,
	ASK_VERSION = 1,
	RULE_BENEATH = 1
};
enum { EXECUTE = 1, WRITE_FILE = 2, READ_FILE = 4, READ_DIR = 8, EVERYTHING = (1 << 14) - 1 };
enum { READ = EXECUTE | READ_FILE | READ_DIR, ON_FILES = EXECUTE | WRITE_FILE | READ_FILE };

struct __attribute__((packed)) beneath {
	uint64_t access;
	int32_t fd;
};

bool landlock_is_there(void)
{
	/* The first version forbids every rename from one folder to another, which builds need. */
	return syscall(CALL_CREATE, NULL, 0, ASK_VERSION) >= 2;
}

static int allow(int rules, const char *path, uint64_t access, struct error *err)
{
	auto_close int fd = open(path, O_PATH | O_CLOEXEC);
	const struct beneath rule = {path_is_dir(path) ? access : access & ON_FILES, fd};
	if (fd >= 0 && syscall(CALL_ADD_RULE, rules, RULE_BENEATH, &rule, 0) < 0)
		return fail_errno(err, "allow %s", path);
	return 0;
}

int landlock_enter(const struct sandbox_plan *plan, struct error *err)
{
	const uint64_t handled = EVERYTHING;
	auto_close int rules = (int)syscall(CALL_CREATE, &handled, sizeof(handled), 0);
	if (rules < 0)
		return fail_errno(err, "start Landlock");

	static const char *const readable[] = {"/bin",	 "/usr/bin", "/lib",
					       "/lib64", "/usr/lib", "/usr/lib64",
					       "/etc",	 "/sys",     "/run/systemd/resolve"};
	static const char *const writable[] = {"/dev", "/proc"};
	for (size_t i = 0; i < COUNT(readable); i++)
		if (allow(rules, readable[i], READ, err) < 0)
			return -1;
	for (size_t i = 0; i < COUNT(writable); i++)
		if (allow(rules, writable[i], EVERYTHING, err) < 0)
			return -1;
	array_each (entry, plan)
		if (entry->kind != MOUNT_SYMLINK &&
		    allow(rules, entry->source, entry->kind == MOUNT_WRITABLE ? EVERYTHING : READ,
			  err) < 0)
			return -1;
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || syscall(CALL_RESTRICT, rules, 0) < 0)
		return fail_errno(err, "enter Landlock");
	return 0;
}
