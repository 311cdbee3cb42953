#include "box/cross.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "recipe/cpu.h"
#include "util/file.h"
#include "util/replace.h"

#define EMULATE "usr/builder/emulate"
/* qemu shows a program each file below this folder in place of the box's own. */
#define OVERLAY "usr/builder/overlay"
#define PRELOADED "/support/lib/libeveryone.so"

enum { LDD_MAX = 1 << 16 };

char *cross_emulator_command(const struct cell *cell)
{
	auto_free char *glibc = xasprintf(BOX_LAYERS "/emulator/%s/lib64", cell->builder->sysroot);
	return xasprintf("%s/%s --library-path %s " BOX_LAYERS "/emulator/bin/%s", glibc,
			 cell->builder->loader, glibc, platform_value(cell->platform, "emulator"));
}

static int put_program(struct assembly *root, const char *path, const char *text, struct error *err)
{
	const struct stat like = {.st_mode = S_IFREG | 0755, .st_mtim.tv_sec = TREE_EPOCH};
	return tree_put_bytes(&root->tree, path, text, strlen(text), &like, err);
}

/* By itself qemu has every feature, and a build that probes for them would then use them all. */
static int put_emulator(struct assembly *root, struct error *err)
{
	const struct cell *cell = root->box->cell;
	auto_free char *emulator = cross_emulator_command(cell);
	auto_free char *script = xasprintf(
		"#!/bin/sh\n"
		"# What the shim preloads, as for nvcc --run, is not for the target.\n"
		"case $LD_PRELOAD in *" BOX_LAYERS "/support/*) unset LD_PRELOAD ;; esac\n"
		"exec %s \\\n"
		"\t-cpu \"${QEMU_CPU:-%s}\" -L /" OVERLAY " -0 \"$2\" -- \"$1\" \"${@:3}\"\n",
		emulator, cpu_emulated_as(cell->platform, cell->cpu));
	return put_program(root, EMULATE, script, err);
}

/*
 * ldd asks a loader, with a variable. For the target's loader that must pass through qemu, or the
 * shell that starts qemu would answer for itself.
 */
static int mend_ldd(struct assembly *root, struct error *err)
{
	const struct cell *cell = root->box->cell;
	auto_free char *base = box_layer_dir(root->box, LAYER_BASE);
	auto_free char *file = xasprintf("%s/%s/usr/bin/ldd", base, cell->builder->sysroot);
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	if (file_read(file, LDD_MAX, &text, err) < 0)
		return -1;
	auto_free char *loaders = xasprintf("RTLDLIST=\"/lib/%s ", cell->platform->loader);
	auto_free char *asking =
		xasprintf("add_env=\"env \\$([ \\$RTLD != /lib/%s ] || echo QEMU_SET_ENV=)LD_TRACE",
			  cell->platform->loader);
	strbuf_replace(&text, "RTLDLIST=\"", loaders);
	strbuf_replace(&text, "add_env=\"LD_TRACE", asking);
	return put_program(root, "usr/bin/ldd", text.data, err);
}

/*
 * `packages` come first on PATH, and may bring the target's build of a program such as xz. The
 * builder's is faster, and needs no qemu.
 */
static int prefer_builders_programs(struct assembly *root, struct error *err)
{
	static const enum layer builders[] = {LAYER_BASE, LAYER_COMPILER};
	auto_free char *packages = box_layer_dir(root->box, LAYER_PACKAGES);
	auto_free char *bin = path_join(packages, "bin");
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	if (path_is_dir(bin) && path_list_at(AT_FDCWD, bin, &names, err) < 0)
		return -1;
	for (size_t i = 0; i < COUNT(builders); i++) {
		auto_free char *dir = box_layer_dir(root->box, builders[i]);
		strvec_each (name, &names) {
			auto_free char *own = xasprintf("%s/bin/%s", dir, name);
			auto_free char *link = path_join("usr/builder/bin", name);
			auto_free char *target = path_join("/usr/bin", name);
			if (box_shows(root->box, builders[i]) && path_exists(own) &&
			    tree_put_symlink(&root->tree, link, target, err) < 0)
				return -1;
		}
	}
	return 0;
}

/* glibc's linker scripts name its libraries in /lib64, which is the builder's. */
static int mend_linker_scripts(struct assembly *root, struct error *err)
{
	static const char *const names[] = {"libc.so", "libm.so", "libpthread.so"};
	auto_free char *base = box_layer_dir(root->box, LAYER_BASE);
	for (size_t i = 0; i < COUNT(names); i++) {
		auto_free char *path = path_join("usr/lib64", names[i]);
		auto_free char *file =
			xasprintf("%s/%s/%s", base, root->box->cell->platform->sysroot, path);
		auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
		struct error no_script = ERROR_INIT;
		if (file_read(file, 4096, &text, &no_script) < 0 || !text_after(text.data, "/*"))
			continue;
		strbuf_replace(&text, " /lib64/", " /usr/lib64/");
		if (tree_put_text(&root->tree, path, text.data, err) < 0)
			return -1;
	}
	return 0;
}

int cross_add_to_root(struct assembly *root, struct error *err)
{
	const struct box *box = root->box;
	if (cell_is_cross(box->cell) && !box->clean && mend_linker_scripts(root, err) < 0)
		return -1;
	if (!box_has(box, LAYER_EMULATOR))
		return 0;
	auto_free char *sysroot = box_sysroot(box);
	auto_free char *gconv = path_join(sysroot, "usr/lib64/gconv");
	if (put_emulator(root, err) < 0 || mend_ldd(root, err) < 0 ||
	    tree_put_symlink(&root->tree, OVERLAY "/usr/lib64/gconv", gconv, err) < 0)
		return -1;
	if (box_has(box, LAYER_SUPPORT) &&
	    tree_put_symlink(&root->tree, OVERLAY BOX_LAYERS PRELOADED,
			     BOX_LAYERS "/support/target/libeveryone.so", err) < 0)
		return -1;
	return box_has(box, LAYER_PACKAGES) ? prefer_builders_programs(root, err) : 0;
}

/* Builds count the processors there, and read which instructions to use. */
static int write_cpuinfo(const struct cell *cell, const char *path, struct error *err)
{
	auto_clear(strvec) struct strvec features = STRVEC_INIT;
	cpu_list_features(cpu_level(cell->platform, cell->cpu), &features);
	auto_free char *list = strvec_join(&features, " ");
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	for (long i = 0; i < sysconf(_SC_NPROCESSORS_ONLN); i++)
		strbuf_addf(&text, "processor\t: %ld\nFeatures\t: fp %s\nCPU architecture: 8\n\n",
			    i, list);
	return file_replace(path, text.data, text.len, err);
}

int cross_plan(const struct box *box, const char *work, struct sandbox_plan *plan,
	       struct error *err)
{
	if (!box_has(box, LAYER_EMULATOR))
		return 0;
	if (sandbox_can_interpret()) {
		plan->foreign_machine = box->cell->platform->elf_machine;
		plan->interpreter = "/" EMULATE;
	}
	auto_free char *cpuinfo = path_join(work, ".cudabox-cpuinfo");
	sandbox_add(plan, MOUNT_READ_ONLY, cpuinfo, "/proc/cpuinfo");
	return write_cpuinfo(box->cell, cpuinfo, err);
}

bool cross_skips_test(const struct cell *cell)
{
	if (cell->platform == platform_host() || cell->test_gpu == GPU_NEEDED)
		return false;
	return cell->test_gpu == GPU_IF_THERE || !cross_can_run(cell);
}

bool cross_can_run(const struct cell *cell)
{
	return cell->platform == platform_host() || sandbox_can_interpret();
}
