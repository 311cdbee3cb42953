#include "install/choice.h"

#include <gnu/libc-version.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "box/gpu.h"
#include "init/versions.h"
#include "recipe/target.h"
#include "recipe/value.h"
#include "util/console.h"
#include "util/interrupt.h"

#define ARCH_EXAMPLES \
	"80 (A100), 86 (RTX 30), 89 (RTX 40, L40), 90 (H100), 100 (B200), 120 (RTX 50)"

/* A read alone would go on after Ctrl-C. */
static int read_line(char *line, int size, struct error *err)
{
	struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
	while (poll(&input, 1, INTERRUPT_POLL_MS) <= 0)
		if (interrupt_check(err) < 0)
			return -1;
	if (!fgets(line, size, stdin))
		*line = '\0';
	return 0;
}

/* The build is for this host's Python, so the recipe could not have another platform's arch. */
static int read_archs(struct strvec *archs, const char *text, struct error *err)
{
	if (value_archs(archs, text, err) < 0)
		return -1;
	strvec_each (arch, archs) {
		if (target_has_arch(platform_host(), arch))
			continue;
		fail_usage(err,
			   "%s is a Jetson's arch, and no %s machine has such a GPU; leave it out",
			   arch, platform_host()->name);
		strvec_clear(archs);
		return -1;
	}
	return 0;
}

static int ask_for_archs(struct strvec *archs, struct error *err)
{
	bool can_ask = isatty(STDIN_FILENO) && console_is_terminal();
	while (can_ask) {
		console_line("No GPU was found. Which are to run it? Name one or more, such "
			     "as\n" ARCH_EXAMPLES ":");
		char answer[256];
		if (read_line(answer, sizeof(answer), err) < 0)
			return -1;
		if (read_archs(archs, answer, err) < 0)
			console_line("%s", err->message);
		else if (archs->count)
			return 0;
		else
			can_ask = false;
	}
	return fail_usage(
		err,
		"no GPU was found: %s\nName those that are to run it, as in '--arch 90' or "
		"'--arch 80,90':\n" ARCH_EXAMPLES,
		gpu_probe()->absent);
}

int choice_of_archs(struct strvec *archs, const char *option, struct error *err)
{
	if (option && read_archs(archs, option, err) < 0)
		return fail_wrap(err, "--arch");
	if (option)
		return 0;
	if (!gpu_is_there())
		return ask_for_archs(archs, err);
	auto_clear(strbuf) struct strbuf list = STRBUF_INIT;
	array_each (card, gpu_probe())
		strbuf_addf(&list, "%d ", card->arch);
	return value_archs(archs, list.data, err);
}

static int check_torch(const char *name, const struct target *target, struct error *err)
{
	static const char cure[] = "Install a CUDA build of torch there first: cudabox never "
				   "chooses or changes it.";
	if (!target->torch)
		return fail_usage(err, "%s needs torch, and %s has none\n%s", name, target->prefix,
				  cure);
	if (*target->torch_cuda.text)
		return 0;
	return fail_usage(err, "%s needs torch, and the torch %s in %s is %s\n%s", name,
			  target->torch, target->prefix,
			  *target->torch_rocm.text ? "for ROCm" : "for the CPU only", cure);
}

int choice_check_project(const struct scan *scan, const char *name, const struct target *target,
			 struct error *err)
{
	const struct python_needs *needs = &scan->python;
	if (!python_range_allows(&needs->python_range, version_cut(target->python.text, 2).text)) {
		auto_free char *range = strvec_join(&needs->python_range, ",");
		return fail_usage(err,
				  "%s needs Python %s, and %s has %s\n"
				  "Name another environment with --python.",
				  name, range, target->prefix, target->python.text);
	}
	if (scan_has(scan, "torch") && check_torch(name, target, err) < 0)
		return -1;
	auto_free char *range = strvec_join(&needs->torch_range, ",");
	auto_free char *note = xasprintf("%s names torch%s; its build gets this environment's %s",
					 name, range, target->torch ? target->torch : "");
	if (target->torch &&
	    !python_range_allows(&needs->torch_range, version_cut(target->torch, 3).text))
		console_labelled("note", note);
	return 0;
}

static bool is_tied_to_torch(const struct scan *scan, const struct target *target)
{
	return *target->torch_cuda.text && scan_has(scan, "torch");
}

static bool has_archs(const char *version, const struct strvec *archs)
{
	struct toolkit toolkit;
	struct error ignored = ERROR_INIT;
	if (toolkit_find(&toolkit, version, &ignored) < 0)
		return false;
	strvec_each (item, archs) {
		auto_free char *arch = xstrndup(item, strcspn(item, "+"));
		if (!toolkit_has_arch(&toolkit, arch))
			return false;
	}
	return true;
}

/*
 * Of the major version of `wanted`: that one, else the nearest older one, else the nearest newer.
 * What an older toolkit builds is sure to load with the libraries of a newer one. "" if none fits.
 */
static struct short_text nearest_in_major(const char *wanted, const struct scan *scan,
					  const struct strvec *archs)
{
	auto_clear(strvec) struct strvec minors = STRVEC_INIT;
	toolkit_minors(&minors);
	strvec_push_new(&minors, wanted);
	struct short_text least = version_cut(scan->least_cuda ? scan->least_cuda : "0", 2);
	struct short_text best = {""};
	strvec_each (minor, &minors) {
		bool fits = version_in(minor, version_cut(wanted, 1).text) &&
			    version_compare(minor, least.text) >= 0 && has_archs(minor, archs);
		bool is_nearer = version_compare(minor, wanted) <= 0 &&
				 version_compare(minor, best.text) > 0;
		if (fits && (!*best.text || is_nearer))
			best = version_cut(minor, 2);
	}
	return best;
}

static int take_option(struct short_text *cuda, const char *option, const struct scan *scan,
		       const struct target *target, struct error *err)
{
	struct toolkit toolkit;
	if (!version_is_valid(option, 2, 3))
		return fail_usage(err, "--cuda takes one version, such as 12.6, not '%s'", option);
	if (toolkit_find(&toolkit, option, err) < 0)
		return fail_wrap(err, "--cuda");
	const char *torchs = target->torch_cuda.text;
	if (is_tied_to_torch(scan, target) && !version_in(option, version_cut(torchs, 1).text))
		return fail_usage(
			err,
			"torch %s is built with CUDA %s, and refuses extensions from CUDA "
			"%s\nLeave --cuda out, or name a CUDA %s.",
			target->torch, torchs, option, version_cut(torchs, 1).text);
	*cuda = version_cut(option, 3);
	return 0;
}

static bool driver_runs(const char *cuda)
{
	const char *newest = gpu_probe()->cuda;
	return !*newest ||
	       version_compare(version_cut(cuda, 1).text, version_cut(newest, 1).text) <= 0;
}

static int choose_cuda(struct short_text *cuda, const struct scan *scan, const struct strvec *archs,
		       const struct target *target, struct error *err)
{
	/* Even a project without torch is to load the CUDA libraries that the environment has. */
	const char *in_use =
		*target->torch_cuda.text ? target->torch_cuda.text : target->runtime_cuda.text;
	bool is_tied = is_tied_to_torch(scan, target);
	*cuda = (struct short_text){""};
	if (is_tied || (*in_use && driver_runs(in_use)))
		*cuda = nearest_in_major(in_use, scan, archs);
	if (*cuda->text)
		return 0;
	if (!is_tied) {
		auto_clear(strvec) struct strvec plain = STRVEC_INIT;
		strvec_each (arch, archs)
			strvec_push_owned(&plain, xstrndup(arch, strcspn(arch, "+")));
		*cuda = versions_choose(scan, &plain, gpu_probe()->cuda).cuda;
		return 0;
	}
	auto_free char *list = strvec_join(archs, ", ");
	return fail_usage(err,
			  "torch %s is built with CUDA %s, and no CUDA %s%s%s builds for arch %s\n"
			  "Install a torch for another CUDA, or name other GPUs with --arch. "
			  "'cudabox toolkits' lists the archs of each.",
			  target->torch, in_use, version_cut(in_use, 1).text,
			  scan->least_cuda ? " from the project's least version, " : "",
			  scan->least_cuda ? scan->least_cuda : "", list);
}

int choice_of_cuda(struct short_text *cuda, const char *option, const struct scan *scan,
		   const struct strvec *archs, const struct target *target, struct error *err)
{
	if (option && take_option(cuda, option, scan, target, err) < 0)
		return -1;
	if (!option && choose_cuda(cuda, scan, archs, target, err) < 0)
		return -1;
	auto_free char *note = xasprintf("this host's driver is for CUDA %s, and cannot run what "
					 "CUDA %s builds",
					 gpu_probe()->cuda, cuda->text);
	if (!driver_runs(cuda->text))
		console_labelled("note", note);
	return 0;
}

const char *choice_of_glibc(const struct target *target)
{
	const char *chosen = NULL;
	bool is_past_default = false;
	array_each (baseline, profile_file("glibc")) {
		bool is_enough =
			is_past_default && version_compare(chosen, target->glibc.text) >= 0;
		if (is_enough ||
		    (chosen && version_compare(baseline->name, gnu_get_libc_version()) > 0))
			break;
		chosen = baseline->name;
		if (profile_value(baseline, "default"))
			is_past_default = true;
	}
	return chosen;
}

const char *choice_objection(const struct cell *cell, const struct scan *scan,
			     const struct target *target)
{
	if (!cell->wheel.dir)
		return "makes no wheel";
	if (!same(cell->python, target->python.text))
		return "has another Python than the environment";
	if (cell->cuda && is_tied_to_torch(scan, target) &&
	    !version_in(cell->cuda, version_cut(target->torch_cuda.text, 1).text))
		return "has another major version of CUDA than the environment's torch";
	return NULL;
}
