#include "bundle/bare_root.h"

#include "util/file.h"

#define SCRIPT_FILE "script.sh"

const char *bare_root_work(const struct staging *staging)
{
	return staging->box->isolation->seen_at(staging->work, "/bundle");
}

char *bare_root_folder(const struct staging *staging)
{
	auto_free char *folder = path_absolute(staging->runner->attempt->folder);
	return xstrdup(staging->box->isolation->seen_at(folder, "/cell"));
}

static char *glibc_of(const struct box *box, const struct platform *platform)
{
	auto_free char *base = box_layer_prefix(box, LAYER_BASE);
	return xasprintf("%s/%s/lib64", base, platform->sysroot);
}

char *bare_root_glibc(const struct staging *staging)
{
	return glibc_of(staging->box, staging->box->cell->platform);
}

/* Without a baseline, stubs that have just its symbol versions serve a loader that runs nothing. */
static enum layer cxx_runtime_layer(const struct box *box)
{
	return box_has(box, LAYER_BASELINE) ? LAYER_BASELINE : LAYER_SUPPORT;
}

char *bare_root_cxx_runtime(const struct staging *staging)
{
	enum layer layer = cxx_runtime_layer(staging->box);
	auto_free char *prefix = box_layer_prefix(staging->box, layer);
	return path_join(prefix, layer == LAYER_BASELINE ? "lib" : "baseline");
}

void bare_root_add_word(struct strbuf *script, const char *word)
{
	auto_free char *quoted = text_quoted(word);
	strbuf_addf(script, " %s", quoted);
}

/* The programs of these layers find their libraries through RPATHs, which serve nothing else. */
static void plan_root(const struct staging *staging, struct sandbox_plan *plan)
{
	const struct box *box = staging->box;
	const enum layer layers[] = {LAYER_BASE, cxx_runtime_layer(box), LAYER_PATCHELF,
				     LAYER_EMULATOR};
	plan->paths_mode = !box->isolation->needs_namespaces;
	plan->anchor = path_join(staging->runner->attempt->work, "root");
	plan->cwd = xstrdup(bare_root_work(staging));
	for (size_t i = 0; i < COUNT(layers); i++) {
		if (!box_has(box, layers[i]))
			continue;
		auto_free char *dir = box_layer_dir(box, layers[i]);
		auto_free char *prefix = box_layer_prefix(box, layers[i]);
		sandbox_add(plan, MOUNT_READ_ONLY, dir, prefix);
	}
	auto_free char *glibc = glibc_of(box, box->cell->builder);
	auto_free char *folder = path_absolute(staging->runner->attempt->folder);
	auto_free char *seen_folder = bare_root_folder(staging);
	/* Programs for x86_64 name their loader in /lib64, and those for aarch64 in /lib. */
	sandbox_add(plan, MOUNT_SYMLINK, glibc, "/lib64");
	sandbox_add(plan, MOUNT_SYMLINK, glibc, "/lib");
	sandbox_add(plan, MOUNT_WRITABLE, staging->work, bare_root_work(staging));
	sandbox_add(plan, MOUNT_WRITABLE, folder, seen_folder);

	auto_free char *base = box_layer_prefix(box, LAYER_BASE);
	auto_free char *patchelf = box_layer_prefix(box, LAYER_PATCHELF);
	strvec_pushf(&plan->env, "PATH=%s/bin:%s/bin", base, patchelf);
	strvec_pushf(&plan->argv, "%s/bin/bash", base);
	strvec_pushl(&plan->argv, "-e", "-o", "pipefail", SCRIPT_FILE, NULL);
}

static int collect(const char *bytes, size_t length, void *output, struct error *err)
{
	(void)err;
	strbuf_add(output, bytes, length);
	return 0;
}

static int explain(const char *output, int status, struct error *err)
{
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	strvec_split(&lines, output, "\n");
	if (strstr(output, "No space left on device") || strstr(output, "Disk quota exceeded")) {
		error_set(err, EXIT_HOST, ENOSPC, "cannot write it");
		return fail_as(err, ERROR_DISK_FULL);
	}
	if (!lines.count)
		return fail_check(err, "a command ended with status %d", status);
	return fail_check(err, "%s", lines.items[lines.count - 1]);
}

int bare_root_run(const struct staging *staging, const char *script, struct strbuf *output,
		  struct error *err)
{
	auto_clear(sandbox_plan) struct sandbox_plan plan = SANDBOX_PLAN_INIT;
	auto_clear(tree) struct tree work = TREE_INIT;
	struct sandbox_result result;
	plan_root(staging, &plan);
	/* A script for thousands of files would be too long for an argument. */
	if (tree_open(&work, staging->work, err) < 0 ||
	    tree_put_text(&work, SCRIPT_FILE, script, err) < 0 ||
	    path_make_dirs(plan.anchor, err) < 0 ||
	    sandbox_capture(&plan, collect, output, &result, err) < 0)
		return -1;
	return result.status ? explain(output->data, result.status, err) : 0;
}
