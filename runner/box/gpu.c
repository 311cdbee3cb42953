#include "box/gpu.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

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

const char *gpu_version_in_name(const char *path)
{
	const char *ending = strstr(path_name(path), ".so.");
	ending = ending ? ending + strlen(".so.") : "";
	return strtol(ending, NULL, 10) > 100 ? ending : "";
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
	auto_free char *real = path_absolute(path);
	auto_free char *cuda = xasprintf("%d.%d", version / 1000, version % 1000 / 10);
	return json_pack("{s:s, s:s, s:o, s:o}", "driver", gpu_version_in_name(real), "cuda", cuda,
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
		int cards = 0;
		if (status == 0 && driver.count(&cards) == 0 && !cards)
			status = ERROR_NO_DEVICE;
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
