#include <fcntl.h>
#include <gnu/libc-version.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "box/cross.h"
#include "box/gpu.h"
#include "box/isolation.h"
#include "channel/channel.h"
#include "cli/command.h"
#include "config/platform.h"
#include "recipe/cpu.h"
#include "sandbox/cure.h"
#include "sandbox/landlock.h"
#include "sandbox/sandbox.h"
#include "store/download.h"
#include "util/console.h"
#include "util/file.h"
#include "util/machine.h"
#include "util/text.h"
#include "util/url.h"

#define ROOM_FOR_A_BOX (3 * 1000000000ULL)

enum { FILES_FOR_A_BOX = 100000 };

enum level { FINE, LIMITED, BROKEN };
static const struct {
	const char *word, *colour;
} levels[] = {[FINE] = {"ok", GREEN}, [LIMITED] = {"note", YELLOW}, [BROKEN] = {"FAILS", RED}};

struct check {
	const char *name;
	enum level level;
	char *text;
};

struct checks {
	struct check *items;
	size_t count;
};

static void checks_clear(struct checks *checks)
{
	array_each (check, checks)
		cleanup_free(&check->text);
	cleanup_free(&checks->items);
}

static void report(struct checks *checks, const char *name, enum level level, const char *format,
		   ...) PRINTF(4, 5);
static void report(struct checks *checks, const char *name, enum level level, const char *format,
		   ...)
{
	va_list args;
	va_start(args, format);
	char *text = xvasprintf(format, args);
	va_end(args);
	*array_push(checks) = (struct check){.name = name, .level = level, .text = text};
}

static void check_host(struct checks *checks)
{
	struct utsname host;
	uname(&host);
	struct machine machine = machine_measure();
	report(checks, "host", platform_find(host.machine) ? FINE : BROKEN,
	       "Linux %s on %s, glibc %s; %d cores and %s, so %d jobs", host.release, host.machine,
	       gnu_get_libc_version(), machine.cores, text_size(machine.memory).text,
	       machine_jobs(machine));
	const struct cpu_level *level = cpu_host_level();
	if (level)
		report(checks, "processor", FINE, "runs up to 'cpu = %s' (%s)", level->name,
		       level->known_for);
}

/* Returns whether a box can be made. */
static bool check_box(struct checks *checks, const struct settings *settings)
{
	static const char *const steps[] = {
		[SANDBOX_NAMESPACES] = "namespaces",
		[SANDBOX_IDS] = "user ids",
		[SANDBOX_LOOPBACK] = "loopback",
		[SANDBOX_ROOT] = "root",
		[SANDBOX_PROC] = "/proc",
		[SANDBOX_MOUNTS] = "mounts",
		[SANDBOX_FILTER] = "seccomp",
	};
	struct sandbox_result result = {0};
	struct error err = ERROR_INIT;
	bool needs_namespaces = isolation_of(settings)->needs_namespaces;
	bool works = sandbox_probe("/tmp", &result, &err) == 0;
	for (enum sandbox_step step = 0; step <= result.reached && step < COUNT(steps); step++) {
		if (step == result.reached)
			report(checks, steps[step], needs_namespaces ? BROKEN : LIMITED, "%s",
			       err.message);
		else if (works && step == SANDBOX_LOOPBACK && !result.net_namespace)
			report(checks, steps[step], LIMITED,
			       "no net namespace, so seccomp shuts the network, loopback "
			       "included.\n"
			       "To allow one: sudo sysctl -w user.max_net_namespaces=15000");
		else if (works && step == SANDBOX_PROC && !result.pid_namespace)
			report(checks, steps[step], LIMITED,
			       "no pid namespace, so a build can see and signal your other "
			       "processes.\n"
			       "To allow one: sudo sysctl -w user.max_pid_namespaces=15000; in "
			       "Docker, --security-opt systempaths=unconfined");
		else
			report(checks, steps[step], FINE, "%s", "");
	}
	if (!works || !needs_namespaces)
		report(checks, "landlock", landlock_is_there() ? FINE : LIMITED,
		       landlock_is_there()
			       ? "--isolation paths can hide the host's toolkits and headers"
			       : "--isolation paths cannot hide any of the host's files here");
	return works;
}

/* Says nothing of a platform that this host cannot build for. */
static void check_emulation(struct checks *checks, const struct settings *settings)
{
	array_each (section, profile_file("platforms")) {
		if (!profile_matches(section, "cross_from", platform_host()->name))
			continue;
		const char *name = section->name;
		if (!isolation_of(settings)->can_mount)
			report(checks, name, LIMITED, "--isolation paths cannot build for it");
		else if (sandbox_can_interpret())
			report(checks, name, FINE, "a box can run its programs, under qemu");
		else
			report(checks, name, LIMITED,
			       "a box cannot run its programs, so the tests of its cells are "
			       "skipped:\n" CROSS_NO_EMULATION);
	}
}

static const char *file_system_of(const char *dir)
{
	static const struct {
		unsigned long magic;
		const char *name;
	} known[] = {{0xef53, "ext4"},	  {0x58465342, "XFS"},	  {0x9123683e, "Btrfs"},
		     {0x2fc12fc1, "ZFS"}, {0x01021994, "tmpfs"},  {0x794c7630, "overlayfs"},
		     {0x6969, "NFS"},	  {0x0bd00bd0, "Lustre"}, {0x47504653, "GPFS"},
		     {0x65735546, "FUSE"}};
	struct statfs fs;
	if (statfs(dir, &fs) == 0)
		for (size_t i = 0; i < COUNT(known); i++)
			if ((uint32_t)fs.f_type == known[i].magic)
				return known[i].name;
	return "its file system";
}

static int try_folder(const char *dir, struct scratch *scratch, struct statvfs *fs,
		      struct error *err)
{
	if (scratch_open(scratch, dir, NULL, err) < 0)
		return -1;
	if (statvfs(dir, fs) < 0)
		return fail_errno(err, "%s", dir);
	return 0;
}

static void check_folder(struct checks *checks, const char *name, const char *dir,
			 const char *variable)
{
	struct error err = ERROR_INIT;
	auto_clear(scratch) struct scratch scratch = SCRATCH_INIT;
	struct statvfs fs;
	if (try_folder(dir, &scratch, &fs, &err) < 0) {
		report(checks, name, BROKEN, "%s\nSet %s to a folder that you may write.",
		       err.message, variable);
		return;
	}
	auto_free char *file = path_join(scratch.path, "file");
	auto_free char *second = path_join(scratch.path, "link");
	auto_close int fd = open(file, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	uint64_t room = (uint64_t)fs.f_bavail * fs.f_frsize;
	auto_clear(strbuf) struct strbuf remarks = STRBUF_INIT;
	if (fs.f_flag & ST_NOEXEC)
		strbuf_addf(&remarks,
			    "\nIt is mounted noexec, so nothing can run from it. Set %s to another "
			    "folder.",
			    variable);
	if (room < ROOM_FOR_A_BOX || (fs.f_files && fs.f_favail < FILES_FOR_A_BOX))
		strbuf_addf(&remarks,
			    "\nA box takes about 2 GB and 30,000 files. Run 'cudabox store gc', or "
			    "set %s.",
			    variable);
	if (link(file, second) < 0)
		strbuf_adds(&remarks,
			    "\nIt has no hard links, so layers are copies and take more room.");
	if (flock(fd, LOCK_EX | LOCK_NB) < 0)
		strbuf_adds(&remarks, "\nIt has no locks, so what a killed run leaves is swept "
				      "only after two weeks.");
	enum level level = remarks.len ? LIMITED : FINE;
	if (fs.f_flag & ST_NOEXEC)
		level = BROKEN;
	report(checks, name, level, "%s, with %s free on %s%s", dir, text_size(room).text,
	       file_system_of(dir), remarks.data);
}

static void check_gpu(struct checks *checks)
{
	const struct gpus *gpus = gpu_probe();
	if (!gpus->count)
		report(checks, "GPU", LIMITED, "%s; builds need none", gpus->absent);
	array_each (card, gpus)
		report(checks, "GPU", FINE, "%s (sm_%d), driver %s for CUDA %s", card->name,
		       card->arch, gpus->driver, gpus->cuda);
}

/* Shows the channels as they are configured, and contacts none of them. */
static void check_channels(struct checks *checks, const struct store *store)
{
	const struct settings *settings = store->settings;
	auto_free char *mirror = url_shown(settings->mirror ? settings->mirror : "");
	auto_free char *nvidia = url_shown(settings->nvidia_url);
	const char *conda_url = channel_conda.base_url(store);
	auto_free char *conda = conda_url ? url_shown(conda_url) : path_find_program("micromamba");
	auto_free char *cuda_from = strvec_join(&settings->cuda_from, ", then ");
	auto_free char *git = path_find_program("git");
	if (settings->shared)
		report(checks, "shared", FINE, "%s, read-only", settings->shared);
	if (settings->mirror) {
		report(checks, "mirror", FINE, "%s, and nothing else", mirror);
	} else {
		report(checks, "CUDA from", FINE, "%s", cuda_from);
		report(checks, "nvidia", FINE, "%s", nvidia);
		report(checks, "conda-forge", FINE, "%s%s", conda_url ? "" : "as configured for ",
		       conda);
	}
	report(checks, "certificates", download_certificates() ? FINE : LIMITED, "%s",
	       download_certificates() ? download_certificates()
				       : "none found; name a bundle in SSL_CERT_FILE");
	report(checks, "git", git ? FINE : LIMITED, "%s",
	       git ? git : "not on PATH; checkouts and git sources need it");
}

static void print_check(const struct check *check)
{
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	strbuf_adds(&text, check->text);
	strbuf_replace(&text, "\n", "\n                    ");
	console_result("%s%-5s" PLAIN " %-*s%s", levels[check->level].colour,
		       levels[check->level].word, text.len ? 14 : 0, check->name, text.data);
}

static void print_json(const struct checks *checks)
{
	auto_json json_t *json = json_array();
	array_each (check, checks)
		json_array_append_new(json, json_pack("{s:s, s:s, s:o}", "check", check->name,
						      "state", levels[check->level].word, "text",
						      json_text(check->text)));
	json_print(json);
}

static int run(const struct invocation *invocation, struct error *err)
{
	(void)err;
	if (given(invocation, OPTION_APPARMOR)) {
		auto_free char *self = path_absolute("/proc/self/exe");
		auto_free char *profile = cure_apparmor_profile(self);
		fputs(profile, stdout);
		return EXIT_DONE;
	}
	const struct settings *settings = invocation->store->settings;
	auto_clear(checks) struct checks checks = {0};
	check_host(&checks);
	if (check_box(&checks, settings))
		check_emulation(&checks, settings);
	struct error ignored = ERROR_INIT;
	store_begin(invocation->store, &ignored);
	check_folder(&checks, "store", settings->store, "CUDABOX_STORE");
	if (!path_below(settings->work, settings->store))
		check_folder(&checks, "work", settings->work, "CUDABOX_WORK");
	check_gpu(&checks);
	check_channels(&checks, invocation->store);

	if (given(invocation, OPTION_JSON)) {
		print_json(&checks);
	} else {
		array_each (check, &checks)
			print_check(check);
	}
	array_each (check, &checks)
		if (check->level == BROKEN)
			return EXIT_HOST;
	return EXIT_DONE;
}

const struct command command_doctor = {
	.name = "doctor",
	.operands = "",
	.summary = "Show what this host can do, and the cure for what it cannot",
	.details = "Tries each step of making a box, and looks at the store, the GPU and the "
		   "configured\n"
		   "sources. It contacts no server. Exits with 3 if cudabox cannot build here.",
	.options = TAKES(APPARMOR) | TAKES(ISOLATION) | TAKES(JSON),
	.run = run,
};
