#include "sandbox/mounts.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "util/file.h"
#include "util/text.h"

/* Below, the current folder is the new root, so a target is used without its first slash. */

static int make_target(const char *source, const char *target, struct error *err)
{
	if (path_exists(target))
		return 0;
	if (path_is_dir(source))
		return path_make_dirs(target, err);
	auto_free char *parent = path_dir(target);
	if (path_make_dirs(parent, err) < 0)
		return -1;
	return mknod(target, S_IFREG | 0644, 0) < 0 ? fail_errno(err, "make /%s", target) : 0;
}

/* A remount must repeat the flags of the host's mount: the kernel refuses to clear them. */
static int make_read_only(const char *target, struct error *err)
{
	static const unsigned long kept[][2] = {
		{ST_NODEV, MS_NODEV},	    {ST_NOEXEC, MS_NOEXEC},
		{ST_NOATIME, MS_NOATIME},   {ST_NODIRATIME, MS_NODIRATIME},
		{ST_RELATIME, MS_RELATIME},
	};
	struct statvfs fs;
	if (statvfs(target, &fs) < 0)
		return fail_errno(err, "examine /%s", target);
	unsigned long flags = MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NOSUID;
	for (size_t i = 0; i < COUNT(kept); i++)
		if (fs.f_flag & kept[i][0])
			flags |= kept[i][1];
	if (!(flags & (MS_NOATIME | MS_RELATIME)))
		flags |= MS_STRICTATIME;
	if (mount(NULL, target, NULL, flags, NULL) < 0)
		return fail_errno(err, "make /%s read-only", target);
	return 0;
}

/* A read-only bind is never recursive: mounts below it would stay writable. */
static int bind(const char *source, const char *target, bool writable, struct error *err)
{
	if (make_target(source, target, err) < 0)
		return -1;
	if (mount(source, target, NULL, MS_BIND | (writable ? MS_REC : 0), NULL) < 0)
		return fail_errno(err, "mount %s at /%s", source, target);
	return writable ? 0 : make_read_only(target, err);
}

/* A remount changes only one mount, so each mount below `source` is made read-only in turn. */
static int bind_system(const char *source, const char *target, struct error *err)
{
	auto_clear(strbuf) struct strbuf table = STRBUF_INIT;
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	if (file_read("/proc/self/mounts", 1 << 26, &table, err) < 0 ||
	    bind(source, target, true, err) < 0)
		return -1;
	strvec_split(&lines, table.data, "\n");
	strvec_each (line, &lines) {
		const char *start = line + strcspn(line, " ") + 1;
		auto_free char *point = xstrndup(start, strcspn(start, " "));
		const char *below = path_below(point, source);
		auto_free char *path = below ? path_join(target, below) : NULL;
		/* What we cannot reach, or another mount hides, the program cannot reach either. */
		if (path && make_read_only(path, err) < 0 && err->errnum != EACCES &&
		    err->errnum != ENOENT && err->errnum != EINVAL)
			return -1;
	}
	return make_read_only(target, err);
}

static int mount_new(const char *type, const char *target, unsigned long flags, const char *options,
		     struct error *err)
{
	if (path_make_dirs(target, err) < 0)
		return -1;
	if (mount(type, target, type, flags | MS_NOSUID, options) < 0)
		return fail_errno(err, "mount %s at /%s", type, target);
	return 0;
}

static int make_link(const char *source, const char *target, struct error *err)
{
	return symlink(source, target) < 0 ? fail_errno(err, "link /%s", target) : 0;
}

static int make_proc(bool own_pids, struct error *err)
{
	int result = own_pids ? mount_new("proc", "proc", MS_NODEV | MS_NOEXEC, NULL, err)
			      : bind("/proc", "proc", true, err);
	if (result < 0)
		return -1;
	/* If root runs us, the sandbox's user is the host's root, and could write to these. */
	static const char *const kernel_settings[] = {
		"/proc/sys", "/proc/sysrq-trigger", "/proc/irq",  "/proc/bus",
		"/proc/fs",  "/proc/acpi",	    "/proc/scsi", "/proc/driver"};
	for (size_t i = 0; i < COUNT(kernel_settings); i++) {
		const char *target = kernel_settings[i] + 1;
		if (access(target, F_OK) < 0)
			continue;
		result = own_pids ? bind(target, target, false, err)
				  : bind_system(kernel_settings[i], target, err);
		if (result < 0)
			return -1;
	}
	return 0;
}

static int make_dev(struct error *err)
{
	/* Read-only guards their modes; the devices can still be written. */
	static const char *const devices[] = {"/dev/null",   "/dev/zero",    "/dev/full",
					      "/dev/random", "/dev/urandom", "/dev/tty"};
	for (size_t i = 0; i < COUNT(devices); i++)
		if (bind(devices[i], devices[i] + 1, false, err) < 0)
			return -1;
	static const char *const links[][2] = {
		{"/proc/self/fd", "dev/fd"},	   {"/proc/self/fd/0", "dev/stdin"},
		{"/proc/self/fd/1", "dev/stdout"}, {"/proc/self/fd/2", "dev/stderr"},
		{"pts/ptmx", "dev/ptmx"},
	};
	for (size_t i = 0; i < COUNT(links); i++)
		if (make_link(links[i][0], links[i][1], err) < 0)
			return -1;
	/* A new instance holds none of the user's other terminals. */
	if (mount_new("devpts", "dev/pts", MS_NOEXEC, "newinstance,ptmxmode=0666,mode=620", err) <
	    0)
		return -1;
	return mount_new("tmpfs", "dev/shm", MS_NODEV, "mode=1777", err);
}

/* The rule holds for this user namespace and those within it, while the mount lasts. */
static int register_interpreter(const struct sandbox_plan *plan, struct error *err)
{
	static const char folder[] = "run/binfmt_misc";
	if (mount_new("binfmt_misc", folder, MS_NODEV | MS_NOEXEC, NULL, err) < 0)
		return -1;
	/* The start of a 64-bit ELF header. The mask lets any OS ABI pass, and ET_EXEC or ET_DYN.
	 */
	auto_free char *rule = xasprintf(
		":foreign:M::\\x7fELF\\x02\\x01..........\\x02\\x00\\x%02x\\x%02x:"
		"\\xff\\xff\\xff\\xff\\xff\\xff\\x00\\x00\\x00\\x00\\x00\\x00\\x00\\x00\\x00\\x00"
		"\\xfe\\xff\\xff\\xff:%s:P",
		plan->foreign_machine & 0xff, plan->foreign_machine >> 8, plan->interpreter);
	auto_free char *path = path_join(folder, "register");
	auto_close int fd = open(path, O_WRONLY | O_CLOEXEC);
	if (fd < 0 || write(fd, rule, strlen(rule)) < 0)
		return fail_errno(err, "register %s", plan->interpreter);
	cleanup_close(&fd);
	return make_read_only(folder, err);
}

static int add_entry(const struct sandbox_mount *entry, struct error *err)
{
	const char *target = entry->target + 1;
	if (entry->kind == MOUNT_SYMLINK)
		return make_link(entry->source, target, err);
	if (entry->kind == MOUNT_SYSTEM)
		return bind_system(entry->source, target, err);
	return bind(entry->source, target, entry->kind == MOUNT_WRITABLE, err);
}

int mounts_enter(const struct sandbox_plan *plan, bool own_pids, enum sandbox_step *step,
		 struct error *err)
{
	*step = SANDBOX_ROOT;
	/* Nothing that is mounted here may show on the host, nor the other way round. */
	if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
		return fail_errno(err, "make mounts private");
	if (mount("tmpfs", plan->anchor, "tmpfs", MS_NOSUID | MS_NODEV, "mode=755") < 0 ||
	    chdir(plan->anchor) < 0)
		return fail_errno(err, "mount the root");
	*step = SANDBOX_PROC;
	if (make_proc(own_pids, err) < 0)
		return -1;
	*step = SANDBOX_MOUNTS;
	/* /sys tells nothing of the host. MPI's transports take a missing list for an error. */
	if (make_dev(err) < 0 || path_make_dirs("sys/class/net", err) < 0)
		return -1;
	/* For the shim's locks: /tmp may be on NFS, and /dev/shm may be the host's. */
	if (mount_new("tmpfs", "run/lock", MS_NODEV | MS_NOEXEC, "mode=1777", err) < 0)
		return -1;
	if (plan->foreign_machine && register_interpreter(plan, err) < 0)
		return -1;
	array_each (entry, plan)
		if (add_entry(entry, err) < 0)
			return -1;

	/* The old root ends up on top of the new one, from where it is taken off for good. */
	if (syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0 || chdir("/") < 0)
		return fail_errno(err, "change the root");
	return make_read_only(".", err);
}
