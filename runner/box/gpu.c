#include "box/gpu.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "recipe/profile.h"
#include "util/file.h"
#include "util/loader.h"
#include "util/text.h"
#include "util/worker.h"

enum {
	CARDS_MAX = 16,
	ATTRIBUTE_MAJOR = 75,
	ATTRIBUTE_MINOR = 76,
	ERROR_STUB = 34,
	ERROR_NO_DEVICE = 100
};

struct driver {
	int (*start)(unsigned flags);
	int (*version)(int *version);
	int (*count)(int *count);
	int (*name)(char *name, int size, int card);
	int (*attribute)(int *value, int attribute, int card);
};

static bool load(struct driver *driver, const char *path)
{
	void *library = dlopen(path, RTLD_NOW);
	if (library)
		*driver = (struct driver){
			dlsym(library, "cuInit"), dlsym(library, "cuDriverGetVersion"),
			dlsym(library, "cuDeviceGetCount"), dlsym(library, "cuDeviceGetName"),
			dlsym(library, "cuDeviceGetAttribute")};
	return library && driver->start && driver->version && driver->count && driver->name &&
	       driver->attribute;
}

static json_t *describe(const struct driver *driver, const char *path)
{
	int version = 0, count = 0;
	driver->version(&version);
	driver->count(&count);
	json_t *cards = json_array();
	for (int card = 0; card < count && card < CARDS_MAX; card++) {
		char name[64] = "";
		int major = 0, minor = 0;
		driver->name(name, sizeof(name) - 1, card);
		driver->attribute(&major, ATTRIBUTE_MAJOR, card);
		driver->attribute(&minor, ATTRIBUTE_MINOR, card);
		json_array_append_new(cards, json_pack("{s:o, s:i}", "name", json_text(name),
						       "arch", major * 10 + minor));
	}
	/* The file is named after the driver's version, but for WSL's. */
	auto_free char *real = path_absolute(path);
	const char *ending = text_after(path_name(real), "libcuda.so.");
	auto_free char *cuda = xasprintf("%d.%d", version / 1000, version % 1000 / 10);
	return json_pack("{s:s, s:s, s:o, s:o}", "driver",
			 ending && strtol(ending, NULL, 10) > 100 ? ending : "", "cuda", cuda,
			 "library", json_text(real), "cards", cards);
}

/* Starting the driver here also loads nvidia-uvm, which takes a setuid helper that no box could
 * run. */
static int probe_main(void *unused, struct error *err)
{
	(void)unused;
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	loader_list("libcuda.so.1", &paths);
	fail(err, "this host has no NVIDIA driver (libcuda.so.1)");
	strvec_each (path, &paths) {
		struct driver driver;
		int status = load(&driver, path) ? driver.start(0) : ERROR_STUB;
		if (status == ERROR_STUB) {
			fail(err, "%s is a stub, not the driver", path);
		} else if (status == ERROR_NO_DEVICE) {
			return fail(err, "the driver sees no GPU%s",
				    getenv("CUDA_VISIBLE_DEVICES") ? " among CUDA_VISIBLE_DEVICES"
								   : "");
		} else if (status) {
			fail(err, "the driver %s does not start (CUDA error %d)", path, status);
		} else {
			auto_json json_t *gpu = describe(&driver, path);
			auto_free char *text = json_dumps(gpu, JSON_COMPACT);
			worker_signal(text);
			return 0;
		}
	}
	return -1;
}

const json_t *gpu_probe(void)
{
	static json_t *gpu;
	struct error err = ERROR_INIT;
	auto_clear(workers) struct workers workers = WORKERS_INIT;
	if (gpu)
		return gpu;
	struct worker_event event = {0};
	for (int result = workers_start(&workers, probe_main, NULL, NULL, &err);
	     result == 0 && workers.count;) {
		result = workers_wait(&workers, &event, &err);
		if (event.news == WORKER_SIGNAL)
			gpu = json_loads(event.error.message, 0, NULL);
		err = event.news == WORKER_FAILED ? event.error : err;
	}
	return gpu = gpu ? gpu : json_pack("{s:o}", "absent", json_text(err.message));
}

bool gpu_is_there(void)
{
	return json_array_size(json_object_get(gpu_probe(), "cards"));
}

static void list_matches(struct strvec *paths, const char *pattern)
{
	glob_t found;
	if (glob(pattern, 0, NULL, &found) != 0)
		return;
	for (size_t i = 0; i < found.gl_pathc; i++)
		strvec_push(paths, found.gl_pathv[i]);
	globfree(&found);
}

static void show_listed(struct sandbox_plan *plan, const char *key, enum mount_kind kind)
{
	auto_clear(strvec) struct strvec patterns = STRVEC_INIT;
	auto_clear(strvec) struct strvec paths = STRVEC_INIT;
	profile_list(&patterns, profile("gpus", "driver"), key);
	strvec_each (pattern, &patterns)
		list_matches(&paths, pattern);
	strvec_each (path, &paths)
		sandbox_add(plan, kind, path, path);
}

static void prepend(struct strvec *env, const char *name, const char *dir)
{
	const char *old = strvec_get(env, name);
	auto_free char *list = xasprintf("%s%s%s", dir, old ? ":" : "", old ? old : "");
	if (!old || !text_after(old, dir))
		strvec_set(env, name, list);
}

void gpu_show_library(struct sandbox_plan *plan, const char *path, const char *name)
{
	auto_free char *target = path_join(BOX_DRIVER, name);
	sandbox_add(plan, MOUNT_READ_ONLY, path, target);
	prepend(&plan->env, "LD_LIBRARY_PATH", BOX_DRIVER);
}

/* Whatever lies beside libcuda and has its version is the driver's; a fixed list would go stale. */
static void show_libraries(struct sandbox_plan *plan, const char *libcuda)
{
	struct error ignored = ERROR_INIT;
	auto_free char *dir = path_dir(libcuda);
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	path_list_at(AT_FDCWD, dir, &names, &ignored);
	const char *version = strstr(path_name(libcuda), ".so.");
	const struct ini_section *driver = profile("gpus", "driver");
	gpu_show_library(plan, libcuda, "libcuda.so");
	gpu_show_library(plan, libcuda, "libcuda.so.1");
	strvec_each (name, &names) {
		auto_free char *path = path_join(dir, name);
		auto_free char *real = path_absolute(path);
		bool ours = (version && text_ends_with(real, version)) ||
			    profile_matches(driver, "unversioned", name);
		if (ours && !same(name, "libcuda.so") && !same(name, "libcuda.so.1") &&
		    path_exists(real) && profile_matches(driver, "libraries", name) &&
		    !profile_matches(driver, "graphics", name))
			gpu_show_library(plan, real, name);
	}
}

void gpu_show(struct sandbox_plan *plan)
{
	static const char *const passed[] = {"CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"};
	for (size_t i = 0; i < COUNT(passed); i++)
		if (getenv(passed[i]))
			strvec_set(&plan->env, passed[i], getenv(passed[i]));
	const char *libcuda = json_get_text(gpu_probe(), "library");
	auto_free char *dir = path_dir(libcuda);
	if (plan->without_namespaces) {
		sandbox_add(plan, MOUNT_READ_ONLY, dir, dir);
		/* Last, since that folder may hold all the host's libraries. */
		auto_free char *list =
			xasprintf("%s:%s", strvec_get(&plan->env, "LD_LIBRARY_PATH"), dir);
		strvec_set(&plan->env, "LD_LIBRARY_PATH", list);
		return;
	}

	show_listed(plan, "nodes", MOUNT_WRITABLE);
	show_listed(plan, "folders", MOUNT_SYSTEM);
	show_libraries(plan, libcuda);
	auto_free char *smi = path_find_program("nvidia-smi");
	if (smi) {
		sandbox_add(plan, MOUNT_READ_ONLY, smi, BOX_DRIVER "/bin/nvidia-smi");
		prepend(&plan->env, "PATH", BOX_DRIVER "/bin");
	}
}
