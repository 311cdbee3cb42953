#include "box/stand_ins.h"

#include <string.h>

#include "box/driver.h"
#include "util/file.h"

/* In /tmp. Each stand-in that answers makes a file of this name, followed by its own. */
#define MARK ".cudabox-asked-"

static const struct stand_in {
	const char *name;  /* In its mark, and in the manifest. */
	const char *shown; /* NULL if it is not worth a note. */
} stand_ins[] = {
	/* CMake asks as it checks the compiler, whether or not the project wants to know. */
	{"cmake", NULL},
	{"cudart", "the CUDA runtime"},
	{"libcuda", "libcuda.so.1"},
	{"native", "the arch 'native'"},
	{"nvidia-smi", "nvidia-smi"},
	{"torch", "torch.cuda"},
};

bool stand_ins_serve(enum step step)
{
	return step == STEP_CONFIGURE || step == STEP_BUILD || step == STEP_INSTALL ||
	       step == STEP_WHEEL || step == STEP_SDIST;
}

/* "90" for "90a+ptx". */
static void list_numbers(struct strvec *numbers, const struct cell *cell)
{
	strvec_each (arch, &cell->archs) {
		auto_free char *number = xstrndup(arch, strspn(arch, DIGITS));
		strvec_push_new(numbers, number);
	}
}

static char *describe_gpus(const struct cell *cell)
{
	auto_clear(strvec) struct strvec numbers = STRVEC_INIT;
	auto_clear(strvec) struct strvec gpus = STRVEC_INIT;
	list_numbers(&numbers, cell);
	strvec_each (number, &numbers) {
		const char *card = profile_value(profile("gpus", "archs"), number);
		strvec_pushf(&gpus, "%s:NVIDIA %s stand-in", number, card ? card : "GPU");
	}
	return strvec_join(&gpus, ",");
}

/* The driver that came with the toolkit, as far as that is known. */
static char *describe_driver(const struct toolkit *toolkit)
{
	const char *version = toolkit_value(toolkit, "gpus", "driver");
	if (!version)
		version = profile_value(profile("gpus", "first driver"),
					version_cut(toolkit->minor.text, 1).text);
	return xasprintf("%s %s", toolkit->minor.text, version ? version : "0.0");
}

/* As on a machine that has GPUs, a recipe can hide them. */
static bool hides_gpus(const struct strvec *env)
{
	const char *visible = strvec_get(env, "CUDA_VISIBLE_DEVICES");
	return same(visible, "") || same(visible, "-1");
}

static void set_variables(const struct box *box, const char *work, struct strvec *env)
{
	auto_free char *gpus = describe_gpus(box->cell);
	auto_free char *driver = describe_driver(&box->cell->toolkit);
	auto_free char *mark = path_join(work, "tmp/" MARK);
	strvec_set(env, "CUDABOX_GPUS", gpus);
	strvec_set(env, "CUDABOX_GPUS_DRIVER", driver);
	strvec_set(env, "CUDABOX_GPUS_MARK", box->isolation->seen_at(mark, "/tmp/" MARK));
	if (!box->cell->python)
		return;
	/* Python runs the .pth files of these folders; see wheels.h. */
	const char *wheels = strvec_get(env, "CUDABOX_WHEELS");
	auto_free char *support = box_layer_prefix(box, LAYER_SUPPORT);
	auto_free char *folders =
		xasprintf("%s%s%s/python", wheels ? wheels : "", wheels ? ":" : "", support);
	strvec_set(env, "CUDABOX_WHEELS", folders);
}

int stand_ins_show(const struct box *box, const char *work, struct sandbox_plan *plan,
		   struct error *err)
{
	if (!box_shows(box, LAYER_CUDA) || !box_shows(box, LAYER_SUPPORT))
		return 0;
	auto_free char *support = box_layer_dir(box, LAYER_SUPPORT);
	auto_free char *cuda = box_layer_dir(box, LAYER_CUDA);
	auto_free char *stub = path_join(cuda, "lib64/stubs/libcuda.so");
	auto_clear(strvec) struct strvec files = STRVEC_INIT;
	/* With no GPUs to tell of, this is only the stub, which lets a build load its products. */
	if (path_exists(stub)) {
		strvec_pushf(&files, "libcuda.so.1=%s/stand-ins/libcuda.so.1", support);
		strvec_set(&files, "libcuda-stub.so", stub);
	}
	if (box->cell->archs.count && !hides_gpus(&plan->env)) {
		strvec_pushf(&files, "bin/nvidia-smi=%s/stand-ins/nvidia-smi", support);
		set_variables(box, work, &plan->env);
	}
	return driver_show_stand_ins(box->isolation, plan, work, &files, err);
}

static bool has_answered(const struct stand_in *stand_in, const char *work)
{
	auto_free char *mark = xasprintf("%s/tmp/" MARK "%s", work, stand_in->name);
	return path_exists(mark);
}

void stand_ins_list_asked(const char *work, struct strvec *names)
{
	for (size_t i = 0; i < COUNT(stand_ins); i++)
		if (has_answered(&stand_ins[i], work))
			strvec_push(names, stand_ins[i].name);
}

char *stand_ins_note(const struct cell *cell, const char *work)
{
	auto_clear(strvec) struct strvec shown = STRVEC_INIT;
	for (size_t i = 0; i < COUNT(stand_ins); i++)
		if (stand_ins[i].shown && has_answered(&stand_ins[i], work))
			strvec_push(&shown, stand_ins[i].shown);
	if (!shown.count)
		return NULL;
	auto_clear(strvec) struct strvec numbers = STRVEC_INIT;
	list_numbers(&numbers, cell);
	auto_free char *ways = strvec_join(&shown, ", ");
	auto_free char *archs = strvec_join(&numbers, ", sm_");
	return xasprintf(
		"the build looked for a GPU (%s), and was told of the recipe's archs: sm_%s", ways,
		archs);
}
