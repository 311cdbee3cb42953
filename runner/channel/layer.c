#include "channel/layer.h"

#include "recipe/python_view.h"

static bool always(const struct cell *cell)
{
	(void)cell;
	return true;
}

/* Otherwise the support layer has stubs to link to; see box/inside/baseline.sh. */
static bool has_baseline(const struct cell *cell)
{
	return !platform_value(cell->platform, "baseline_from");
}

static bool has_cuda(const struct cell *cell)
{
	return cell->cuda != NULL;
}

static bool has_tools(const struct cell *cell)
{
	return cell->tools.count > 0;
}

static bool has_packages(const struct cell *cell)
{
	return cell->packages.count || cell->python;
}

static bool has_pip(const struct cell *cell)
{
	return cell->pip.count > 0 || cell->wheel.requires.count > 0;
}

static bool has_test_pip(const struct cell *cell)
{
	auto_clear(strvec) struct strvec needs = STRVEC_INIT;
	if (python_view_list_needs(cell, &needs))
		return needs.count > 0;
	/* A clean box lacks the build's layer of wheels, so it gets `pip` through this layer. */
	bool has_clean_box = cell->wheel.dir || cell->clean;
	return cell->test_pip.count || cell->wheel.dependencies.count ||
	       cell->wheel.requires_dist.count || (cell->pip.count && has_clean_box);
}

static bool has_wheel(const struct cell *cell)
{
	return cell->wheel.dir != NULL;
}

static bool has_host_python(const struct cell *cell)
{
	return cell_is_cross(cell) && (cell->wheel.dir || cell->pip.count || cell->test_pip.count);
}

static bool has_bundle(const struct cell *cell)
{
	return cell->bundle;
}

static void list_tools(struct strvec *asked, const struct cell *cell)
{
	strvec_extend(asked, &cell->tools);
}

static void list_packages(struct strvec *asked, const struct cell *cell)
{
	strvec_extend(asked, &cell->packages);
}

static void push_all_new(struct strvec *to, const struct strvec *more)
{
	strvec_each (item, more)
		strvec_push_new(to, item);
}

static void list_pip(struct strvec *asked, const struct cell *cell)
{
	push_all_new(asked, &cell->pip);
	push_all_new(asked, &cell->wheel.requires);
	strvec_sort(asked);
}

static void list_test_pip(struct strvec *asked, const struct cell *cell)
{
	if (python_view_list_needs(cell, asked))
		return;
	push_all_new(asked, &cell->pip);
	push_all_new(asked, &cell->wheel.dependencies);
	push_all_new(asked, &cell->wheel.requires_dist);
	push_all_new(asked, &cell->test_pip);
	strvec_sort(asked);
}

static const struct layer_row rows[LAYERS_ALL] = {
	/* The shell, the everyday programs and the pinned glibc. */
	{
		.layer = LAYER_BASE,
		.name = "base",
		.side = SIDE_BOTH,
		.is_in = always,
		.pinned_from = PINNED_FROM_CONDA,
		.stage = STAGE_MAIN,
		.asks = ASKS_LIST,
		.glibc_packages = "packages",
		.blamed = KEY_GLIBC,
		.is_pinned_last = true,
		.assembly = ASSEMBLE_PACKAGES,
		.in_clean_box = CLEAN_HAS_IT,
	},
	/* The C++ run-time libraries of the glibc's day. */
	{
		.layer = LAYER_BASELINE,
		.name = "baseline",
		.is_in = has_baseline,
		.pinned_from = PINNED_FROM_CONDA,
		.stage = STAGE_MAIN,
		.asks = ASKS_LIST,
		.glibc_packages = "runtime",
		.without_dependencies = true,
		.blamed = KEY_GLIBC,
		.is_pinned_last = true,
		.assembly = ASSEMBLE_PACKAGES,
		.in_clean_box = CLEAN_HAS_IT,
	},
	{
		.layer = LAYER_COMPILER,
		.name = "compiler",
		.side = SIDE_BOTH,
		.is_in = always,
		.pinned_from = PINNED_FROM_CONDA,
		.stage = STAGE_MAIN,
		.asks = ASKS_COMPILER,
		.glibc_packages = "packages",
		.blamed = KEY_COMPILER,
		.is_pinned_last = true,
		.keeps_previous = true,
		.assembly = ASSEMBLE_COMPILER,
		.id_inputs = ID_COMPILER,
		.keeps_owners = true,
		.in_clean_box = CLEAN_BORROWS_LIBRARIES,
	},
	/* The toolkit. box/variables.c sets its variables, after all others. */
	{
		.layer = LAYER_CUDA,
		.name = "cuda",
		.side = SIDE_BOTH,
		.is_in = has_cuda,
		.pinned_from = PINNED_FROM_CUDA_CHANNELS,
		.stage = STAGE_MAIN,
		.asks = ASKS_TOOLKIT,
		.counts_on_driver = true,
		.blamed = KEY_VERSION,
		.keeps_previous = true,
		.assembly = ASSEMBLE_TOOLKIT,
		.id_inputs = ID_TOOLKIT,
		.keeps_owners = true,
		.mount = MOUNTED_AS_TOOLKIT,
		.in_clean_box = CLEAN_BORROWS_LIBRARIES,
	},
	/* Programs that a build runs. */
	{
		.layer = LAYER_TOOLS,
		.name = "tools",
		.side = SIDE_BUILDER,
		.is_in = has_tools,
		.pinned_from = PINNED_FROM_CONDA,
		.stage = STAGE_MAIN,
		.asks = ASKS_LIST,
		.list_asked = list_tools,
		.blamed = KEY_TOOLS,
		.keeps_previous = true,
		.assembly = ASSEMBLE_PACKAGES,
		.notes_overwrites = true,
		.sets_variables = true,
	},
	/* Python, and the libraries that a build links to. */
	{
		.layer = LAYER_PACKAGES,
		.name = "packages",
		.is_in = has_packages,
		.pinned_from = PINNED_FROM_CONDA,
		.stage = STAGE_EARLY,
		.asks = ASKS_PYTHON_AND_LIST,
		.list_asked = list_packages,
		.counts_on_driver = true,
		.blamed = KEY_PACKAGES,
		.keeps_previous = true,
		.assembly = ASSEMBLE_PACKAGES_BY_ROLE,
		.id_inputs = ID_ROLES | ID_PYTHON,
		.keeps_owners = true,
		.notes_overwrites = true,
		.in_clean_box = CLEAN_HAS_IT,
		.sets_variables = true,
	},
	/* The Python that pins and fetches a cross cell's wheels; see pip.h. */
	{
		.layer = LAYER_HOST_PYTHON,
		.name = "host-python",
		.side = SIDE_BUILDER,
		.is_in = has_host_python,
		.pinned_from = PINNED_FROM_CONDA,
		.stage = STAGE_EARLY,
		.asks = ASKS_PYTHON,
		.blamed = KEY_PYTHON,
		.keeps_previous = true,
		.is_for_host_only = true,
	},
	/* The wheels that a build needs. */
	{
		.layer = LAYER_PIP,
		.name = "pip",
		.side = SIDE_BOTH,
		.is_in = has_pip,
		.pinned_from = PINNED_FROM_PYPI,
		.stage = STAGE_MAIN,
		.asks = ASKS_WHEELS,
		.list_asked = list_pip,
		.blamed = KEY_PIP,
		.keeps_previous = true,
		.assembly = ASSEMBLE_WHEELS,
		.id_inputs = ID_PYTHON,
		.sets_variables = true,
	},
	/* The wheels that a test needs. */
	{
		.layer = LAYER_TEST_PIP,
		.name = "test-pip",
		.side = SIDE_BOTH, /* An sdist among them is built with the builder's programs. */
		.is_in = has_test_pip,
		.pinned_from = PINNED_FROM_PYPI,
		.stage = STAGE_LATE,
		.asks = ASKS_WHEELS,
		.list_asked = list_test_pip,
		.blamed = KEY_TEST_PIP,
		.keeps_previous = true,
		.assembly = ASSEMBLE_WHEELS,
		.id_inputs = ID_PYTHON,
		.in_clean_box = CLEAN_HAS_IT,
		.is_for_tests_only = true,
		.sets_variables = true,
	},
	/* auditwheel, and the scripts that build a wheel. */
	{
		.layer = LAYER_REPAIR,
		.name = "repair",
		.side = SIDE_BUILDER,
		.is_in = has_wheel,
		.pinned_from = PINNED_FROM_CONDA,
		.stage = STAGE_MAIN,
		.asks = ASKS_LIST,
		.blamed = KEY_WHEEL,
		.keeps_previous = true,
		.assembly = ASSEMBLE_PACKAGES,
		.embedded = "runner/python/",
	},
	{
		.layer = LAYER_PATCHELF,
		.name = "patchelf",
		.side = SIDE_BUILDER,
		.is_in = has_bundle,
		.pinned_from = PINNED_FROM_CONDA,
		.stage = STAGE_MAIN,
		.asks = ASKS_LIST,
		.blamed = KEY_BUNDLE,
		.keeps_previous = true,
		.assembly = ASSEMBLE_PACKAGES,
	},
	/* qemu, which runs the target's programs on the builder. */
	{
		.layer = LAYER_EMULATOR,
		.name = "emulator",
		.side = SIDE_BOTH,
		.is_in = cell_is_cross,
		.pinned_from = PINNED_FROM_CONDA,
		.stage = STAGE_MAIN,
		.asks = ASKS_LIST,
		.blamed = KEY_PLATFORM,
		.is_pinned_last = true,
		.assembly = ASSEMBLE_PACKAGES,
		.in_clean_box = CLEAN_HAS_IT,
	},
	/* cudabox's own programs and libraries for the box, built with the cell's compiler. */
	{
		.layer = LAYER_SUPPORT,
		.name = "support",
		.is_in = always,
		.made_from = {[LAYER_BASE] = true, [LAYER_COMPILER] = true},
		.also_needs = {[LAYER_BASELINE] = true},
		.is_slow = true,
		.assembly = ASSEMBLE_SUPPORT,
		.embedded = "runner/box/inside/",
	},
	/* The box's /usr and /etc: mostly links into the other layers. */
	{
		.layer = LAYER_ROOT,
		.name = "root",
		.is_in = always,
		.is_made_from_all = true,
		.assembly = ASSEMBLE_ROOT,
		.id_inputs = ID_ROOT,
		.mount = MOUNTED_AS_ROOT,
		.in_clean_box = CLEAN_HAS_IT,
	},
};

const struct layer_table all_layers = {.items = rows, .count = COUNT(rows)};

const struct layer_row *layer_row(enum layer layer)
{
	array_each (row, &all_layers)
		if (row->layer == layer)
			return row;
	bug("layer %d has no row", layer);
}

const char *layer_name(enum layer layer)
{
	return layer_row(layer)->name;
}

bool layer_is_pinned(enum layer layer)
{
	return layer_row(layer)->pinned_from != PINNED_NOWHERE;
}

bool layer_stands_on(enum layer layer, enum layer below)
{
	const struct layer_row *row = layer_row(layer);
	if (row->is_made_from_all)
		return below != layer;
	return row->made_from[below] || row->also_needs[below];
}

void layer_list_asked(struct strvec *asked, const struct cell *cell, enum layer layer)
{
	const struct layer_row *row = layer_row(layer);
	if (row->list_asked)
		row->list_asked(asked, cell);
}
