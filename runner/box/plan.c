#include "box/plan.h"

#include <stdlib.h>
#include <string.h>

#include "box/aliases.h"
#include "box/cross.h"
#include "box/distribution.h"
#include "box/downloads.h"
#include "box/driver.h"
#include "box/gpu.h"
#include "box/jobs.h"
#include "box/pipes.h"
#include "box/stand_ins.h"
#include "box/translate.h"
#include "box/uses.h"
#include "box/variables.h"
#include "recipe/env.h"
#include "store/download.h"
#include "util/file.h"

#define BOX_CERTIFICATES "/etc/ssl/cert.pem"

/* The writable folders of a box, each kept under its name in the visit's `work`. */
static const struct work_folder {
	const char *name, *mount_point;
	bool needs_prefetch; /* Only a cell with a prefetch step has it. */
} work_folders[] = {
	{.name = "build", .mount_point = "/build"},
	{.name = "tmp", .mount_point = "/tmp"},
	{.name = "home", .mount_point = "/home/builder"},
	{.name = "deps", .mount_point = "/deps", .needs_prefetch = true},
};

static void add_part(struct sandbox_plan *plan, const char *dir, const char *part,
		     const char *target)
{
	auto_free char *source = path_join(dir, part);
	sandbox_add(plan, MOUNT_READ_ONLY, source, target);
}

static void plan_layers(const struct box *box, const char *other_root, struct sandbox_plan *plan)
{
	auto_free char *root = other_root ? xstrdup(other_root) : box_layer_dir(box, LAYER_ROOT);
	add_part(plan, root, "usr", "/usr");
	add_part(plan, root, "etc", "/etc");
	add_part(plan, root, "var", "/var");
	bool is_mixed = box_machine(box) != box->cell->platform;
	const char *const links[][2] = {
		{"usr/bin", "/bin"},
		{"usr/bin", "/sbin"},
		{"usr/lib", "/lib"},
		{is_mixed ? CROSS_BUILDER_LIBRARIES : "usr/lib64", "/lib64"}};
	for (size_t i = 0; i < COUNT(links); i++)
		sandbox_add(plan, MOUNT_SYMLINK, links[i][0], links[i][1]);

	array_each (row, &all_layers) {
		if (row->mount == MOUNTED_AS_ROOT || !box_shows(box, row->layer))
			continue;
		auto_free char *dir = box_layer_dir(box, row->layer);
		auto_free char *prefix = box_layer_prefix(box, row->layer);
		sandbox_add(plan, MOUNT_READ_ONLY, dir, prefix);
		if (row->layer == LAYER_BASE && !box->clean && !distribution_has_headers(box)) {
			auto_free char *sysroot = path_join(dir, box->cell->platform->sysroot);
			add_part(plan, sysroot, "usr/include", "/usr/include");
		}
	}
	aliases_plan(box, plan);
	/* The shim is mounted, not linked: build systems find the toolkit from nvcc's real path. */
	if (box_shows(box, LAYER_SUPPORT) && box_has(box, LAYER_CUDA)) {
		auto_free char *support = box_layer_dir(box, LAYER_SUPPORT);
		add_part(plan, support, "bin/shim", BOX_CUDA "/bin/nvcc");
	}
}

char *box_plan_translate(const struct box *box, const struct box_visit *visit, const char *text)
{
	auto_clear(strvec) struct strvec folders = STRVEC_INIT;
	if (visit->source)
		strvec_set(&folders, BOX_SOURCE, visit->source);
	if (visit->root)
		strvec_pushf(&folders, "/usr/bin=%s/usr/bin", visit->root);
	strvec_set(&folders, "/out", visit->out);
	for (size_t i = 0; i < COUNT(work_folders); i++)
		strvec_pushf(&folders, "%s=%s/%s", work_folders[i].mount_point, visit->work,
			     work_folders[i].name);
	return translate_paths_with(box, &folders, text);
}

void box_plan_variable(const struct box *box, const struct box_visit *visit, const char *name,
		       const char *value, struct sandbox_plan *plan)
{
	auto_free char *real = box_plan_translate(box, visit, value);
	strvec_set(&plan->env, name, real);
}

void box_plan_script(const struct box *box, const struct box_visit *visit, const char *script,
		     const char *name, struct sandbox_plan *plan)
{
	strvec_push_owned(&plan->argv, box_plan_translate(box, visit, "/usr/bin/bash"));
	strvec_pushl(&plan->argv, "-e", "-o", "pipefail", "-c", "--", NULL);
	auto_free char *wrapped = pipes_wrap(script);
	strvec_push_owned(&plan->argv, box_plan_translate(box, visit, wrapped));
	strvec_push(&plan->argv, name);
}

static void plan_network(const struct box *box, struct sandbox_plan *plan)
{
	static const char *const files[] = {"/etc/resolv.conf", "/etc/hosts"};
	static const char *const proxies[] = {"http_proxy", "https_proxy", "all_proxy", "no_proxy",
					      "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"};
	static const char *const certificate_variables[] = {
		"SSL_CERT_FILE", "CURL_CA_BUNDLE",	 "GIT_SSL_CAINFO",     "REQUESTS_CA_BUNDLE",
		"PIP_CERT",	 "GIT_PROXY_SSL_CAINFO", "NODE_EXTRA_CA_CERTS"};
	plan->network = true;
	for (size_t i = 0; i < COUNT(files); i++)
		if (path_exists(files[i]))
			sandbox_add(plan, MOUNT_READ_ONLY, files[i], files[i]);
	for (size_t i = 0; i < COUNT(proxies); i++)
		if (getenv(proxies[i]) && !strvec_get(&plan->env, proxies[i]))
			strvec_set(&plan->env, proxies[i], getenv(proxies[i]));

	auto_free char *bundle =
		download_certificates() ? path_absolute(download_certificates()) : NULL;
	if (!bundle || !path_exists(bundle))
		return;
	sandbox_add(plan, MOUNT_READ_ONLY, bundle, BOX_CERTIFICATES);
	const char *seen = box->isolation->seen_at(bundle, BOX_CERTIFICATES);
	for (size_t i = 0; i < COUNT(certificate_variables); i++)
		if (!strvec_get(&plan->env, certificate_variables[i]))
			strvec_set(&plan->env, certificate_variables[i], seen);
}

static int plan_folders(const struct box *box, const struct box_visit *visit,
			struct sandbox_plan *plan, struct error *err)
{
	for (size_t i = 0; i < COUNT(work_folders); i++) {
		const struct work_folder *folder = &work_folders[i];
		if (folder->needs_prefetch && !box->cell->scripts[STEP_PREFETCH])
			continue;
		auto_free char *dir = path_join(visit->work, folder->name);
		if (path_make_dirs(dir, err) < 0)
			return -1;
		sandbox_add(plan, MOUNT_WRITABLE, dir, folder->mount_point);
	}
	if (visit->source)
		sandbox_add(plan, MOUNT_WRITABLE, visit->source, BOX_SOURCE);
	sandbox_add(plan, visit->out_read_only ? MOUNT_READ_ONLY : MOUNT_WRITABLE, visit->out,
		    "/out");
	if (visit->cache)
		sandbox_add(plan, MOUNT_WRITABLE, visit->cache, "/var/cache/cudabox");
	plan->cwd = box_plan_translate(box, visit, BOX_SOURCE);
	plan->anchor = path_join(visit->work, "root");
	if (path_make_dirs(plan->anchor, err) < 0 || path_make_dirs(visit->out, err) < 0)
		return -1;
	return visit->cache ? path_make_dirs(visit->cache, err) : 0;
}

/* A visit that is no part of a run of cells has all its jobs to itself. */
static int plan_jobs(const struct box *box, const struct box_visit *visit,
		     struct sandbox_plan *plan, struct error *err)
{
	if (visit->run_dir) {
		jobs_show(box->isolation, visit->run_dir, plan);
		return 0;
	}
	if (!visit->builds && !visit->is_shell)
		return 0;
	auto_free char *own = path_join(visit->work, ".cudabox-run");
	jobs_show(box->isolation, own, plan);
	return path_make_dirs(own, err) < 0 ? -1 : jobs_set_budget(own, visit->jobs, err);
}

int box_plan(const struct box *box, const struct box_visit *visit, struct sandbox_plan *plan,
	     struct error *err)
{
	plan->paths_mode = !box->isolation->needs_namespaces;
	plan->stops_gently = visit->stops_gently;
	plan_layers(box, visit->root, plan);
	if (plan_folders(box, visit, plan, err) < 0 || box_uses_plan(box, plan, err) < 0 ||
	    cross_plan(box, visit->work, plan, err) < 0)
		return -1;
	downloads_show(box, visit->network, plan);

	auto_free char *jobs = xasprintf("%d", visit->jobs);
	auto_clear(strvec) struct strvec env = STRVEC_INIT;
	if (variables_for_step(box, jobs, visit->network, &env, err) < 0)
		return -1;
	strvec_each (variable, &env)
		strvec_push_owned(&plan->env, box_plan_translate(box, visit, variable));
	if (visit->network)
		plan_network(box, plan);
	env_unset(&plan->env, &box->cell->unset);
	if (plan_jobs(box, visit, plan, err) < 0)
		return -1;
	if (visit->gpu && box_machine(box) != box->cell->platform)
		return fail_usage(err, "programs for %s run under qemu here, which has no GPU",
				  box->cell->platform->name);
	if (visit->gpu && !gpu_is_there())
		return fail(err, "there is no GPU to use: %s", gpu_probe()->absent);
	if (visit->gpu)
		return driver_show(box->isolation, plan, visit->work, err);
	if (visit->driver_stub)
		return driver_show_stub(box->isolation, plan, visit->work, visit->driver_stub, err);
	return visit->builds ? stand_ins_show(box, visit->work, plan, err) : 0;
}
