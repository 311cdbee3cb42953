#include "inspect/advice.h"
#include "channel/contents.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "inspect/additions.h"
#include "inspect/audit.h"
#include "inspect/device_code.h"
#include "inspect/gpu_fit.h"
#include "inspect/nearest.h"
#include "recipe/keys.h"
#include "recipe/sections.h"
#include "util/machine.h"
#include "util/tree.h"
#include "util/url.h"

/* What a placeholder's value is made from. */
struct filling {
	const char *found;
	const struct circumstances *circumstances;
	const struct cell *cell; /* That of the circumstances. */
};

static char *what_was_found(const struct filling *filling)
{
	return url_scrubbed(filling->found);
}

/* A name for a [fetch] section: "fmt" for .../fmt.git, and for .../fmt/archive/v1.zip. */
static char *fetch_name(const struct filling *filling)
{
	const char *url = filling->found;
	const char *end = strstr(url, "/archive/");
	if (!end)
		end = strstr(url, "/releases/");
	if (!end)
		end = strchrnul(url, '?');
	auto_free char *path = xstrndup(url, end - url);
	auto_free char *normal = path_normalize(path);
	const char *name = path_name(normal);
	size_t length = strspn(name, LETTERS DIGITS "_-");
	if (!length)
		return xstrdup("NAME");
	const char *version = memrchr(name, '-', length);
	if (version && strchr(DIGITS, version[1]))
		length = version - name;
	return xstrndup(name, length);
}

static char *pip_with_found(const struct filling *filling)
{
	return addition_line("pip", filling->found, filling->circumstances);
}

static char *cuda_version(const struct filling *filling)
{
	return filling->cell->cuda ? xstrdup(filling->cell->toolkit.minor.text) : NULL;
}

/* It stays within the major version, which the project and its torch are known to take. */
static char *last_of_major(const struct filling *filling)
{
	return nearest_last_cuda(filling->cell, 0);
}

static char *last_of_major_before(const struct filling *filling)
{
	return nearest_last_cuda(filling->cell, -1);
}

static char *first_of_next_major(const struct filling *filling)
{
	return nearest_cuda_of_next_major(filling->cell);
}

static char *name_in_no_header(const struct filling *filling)
{
	const char *dir = filling->circumstances->toolkit_dir;
	return dir && !contents_declare(dir, filling->found) ? xstrdup(filling->found) : NULL;
}

static char *next_cuda_version(const struct filling *filling)
{
	const struct cell *cell = filling->cell;
	if (!cell->cuda)
		return NULL;
	const char *own = cell->toolkit.minor.text;
	auto_clear(strvec) struct strvec minors = STRVEC_INIT;
	toolkit_minors(&minors);
	strvec_each (minor, &minors)
		if (version_compare(minor, own) > 0 && version_in(minor, version_cut(own, 1).text))
			return xstrdup(minor);
	return NULL;
}

static char *releases_with_arch(const struct filling *filling)
{
	if (!filling->cell->cuda || toolkit_has_arch(&filling->cell->toolkit, filling->found))
		return NULL;
	auto_free char *range = toolkit_arch_range(filling->found);
	if (!range)
		return xstrdup("no CUDA release from 10.2 on has it");
	return xasprintf("CUDA %s has it", range);
}

static char *cells_compiler(const struct filling *filling)
{
	const struct cell *cell = filling->cell;
	return xasprintf("%s %s", cell->compiler.family, cell->compiler.version.text);
}

static char *default_compiler(const struct filling *filling)
{
	if (!filling->cell->cuda)
		return NULL;
	return xasprintf("gcc %s", compiler_choose(NULL, &filling->cell->toolkit).version.text);
}

static char *glibc_version(const struct filling *filling)
{
	return xstrdup(filling->cell->glibc);
}

static char *section_of_steps_gpu(const struct filling *filling)
{
	bool is_test = filling->circumstances->step == STEP_TEST;
	return sections_heading_to_set(filling->cell, is_test ? KEY_TEST_GPU : KEY_BUILD_GPU);
}

/* For patches that CUDA 13 needs. They must not reach the cells of older toolkits. */
static char *section_of_cuda_13_patches(const struct filling *filling)
{
	if (sections_glob(filling->cell, KEY_PATCHES))
		return sections_heading(filling->cell, KEY_PATCHES);
	return xstrdup("project cuda13.*");
}

static char *work_folder(const struct filling *filling)
{
	return path_dir(filling->circumstances->work);
}

static char *job_count(const struct filling *filling)
{
	return xasprintf("%d", filling->circumstances->jobs);
}

static char *peak_memory(const struct filling *filling)
{
	return xstrdup(text_size(filling->circumstances->peak_memory).text);
}

/* As many jobs as memory holds at the peak that was seen, and at most half as many as failed. */
static char *fewer_jobs(const struct filling *filling)
{
	uint64_t fitting = machine_measure().memory / (filling->circumstances->peak_memory + 1);
	uint64_t half = filling->circumstances->jobs / 2;
	uint64_t jobs = MIN(fitting, half);
	return xasprintf("%d", jobs ? (int)jobs : 1);
}

struct object_sum {
	struct audit_options options;
	json_t *total;
};

/* An object that cannot be read is left out of the sum. */
static int add_object(const struct tree_entry *entry, void *context, struct error *err)
{
	struct object_sum *sum = context;
	if (!S_ISREG(entry->st.st_mode) || !text_ends_with(entry->name, ".o"))
		return 0;
	auto_clear(mapping) struct bytes bytes = {0};
	auto_json json_t *audit = json_object();
	if (file_map_at(entry->dir_fd, entry->name, &bytes, err) == 0 &&
	    audit_span(audit, "object", span_of(bytes), &sum->options, err) == 0)
		device_code_merge(sum->total, json_object_get(audit, "object"));
	return 0;
}

/* Of the device code in all the objects of the build tree. */
static char *code_sizes(const struct filling *filling)
{
	struct error ignored = ERROR_INIT;
	auto_json json_t *total = json_object();
	struct object_sum sum = {.options = {.platform = filling->cell->platform}, .total = total};
	tree_walk(filling->circumstances->work, add_object, &sum, &ignored);
	auto_free char *sizes = device_code_sizes_text(total);
	return *sizes ? take_ptr(&sizes) : NULL;
}

static char *drivers_cuda(const struct filling *filling)
{
	const struct gpus *gpus = filling->circumstances->gpus;
	return gpus ? xstrdup(gpus->cuda) : NULL;
}

static char *drivers_glibc(const struct filling *filling)
{
	const struct gpus *gpus = filling->circumstances->gpus;
	return gpus ? gpu_fit_glibc_lacked(filling->cell, gpus) : NULL;
}

static char *arch_cure(const struct filling *filling)
{
	const struct gpus *gpus = filling->circumstances->gpus;
	if (!gpus || !gpus->count)
		return NULL;
	return gpu_fit_arch_cure(filling->cell, gpus->items[0].arch);
}

static char *cells_archs(const struct filling *filling)
{
	const struct strvec *archs = &filling->cell->archs;
	return archs->count ? strvec_join(archs, ", ") : NULL;
}

static char *archs_that_have_it(const struct filling *filling)
{
	const struct cell *cell = filling->cell;
	return archs_have(cell, filling->found) ? strvec_join(&cell->archs, ", ") : NULL;
}

static char *archs_with_cards(const struct filling *filling)
{
	const struct gpus *gpus = filling->circumstances->gpus;
	const struct cell *cell = filling->cell;
	if (!gpus || !gpus->count || !cell->cuda)
		return NULL;
	auto_free char *arch = xasprintf("%d", gpus->items[0].arch);
	strvec_each (listed, &cell->archs)
		if (strtol(listed, NULL, 10) == gpus->items[0].arch)
			return NULL;
	if (!toolkit_has_arch(&cell->toolkit, arch))
		return NULL;
	auto_clear(strvec) struct strvec archs = STRVEC_INIT;
	strvec_extend(&archs, &cell->archs);
	strvec_push(&archs, arch);
	return strvec_join(&archs, ", ");
}

/* For the end of a search path, so that setting it loses none of the recipe's folders. */
static char *rest_of_path(const struct cell *cell, const char *variable)
{
	const char *folders = strvec_get(&cell->variables, variable);
	return folders && *folders ? xasprintf(":%s", folders) : xstrdup("");
}

/* Each function returns text for its caller to free, or NULL if it has no value for that step. */
static const struct {
	const char *name;
	char *(*value)(const struct filling *filling);
} placeholders[] = {
	{"1", what_was_found},
	{"name", fetch_name},
	{"add pip", pip_with_found},
	{"cuda", cuda_version},
	{"next cuda", next_cuda_version},
	{"last cuda of the major", last_of_major},
	{"last cuda of the major before", last_of_major_before},
	{"first cuda of the next major", first_of_next_major},
	{"1, which no header has", name_in_no_header},
	{"releases with the arch", releases_with_arch},
	{"compiler", cells_compiler},
	{"default compiler", default_compiler},
	{"glibc", glibc_version},
	{"section to set the step's gpu", section_of_steps_gpu},
	{"section for CUDA 13's patches", section_of_cuda_13_patches},
	{"work", work_folder},
	{"jobs", job_count},
	{"peak", peak_memory},
	{"fewer jobs", fewer_jobs},
	{"code sizes", code_sizes},
	{"driver's cuda", drivers_cuda},
	{"newer glibc of the driver", drivers_glibc},
	{"cure for the card's arch", arch_cure},
	{"archs", cells_archs},
	{"archs with the card's", archs_with_cards},
	{"archs, which have it", archs_that_have_it},
};

/* The placeholders for which what was found is a need: an arch, or a version. */
static const struct {
	const char *name;
	char *(*value)(const struct cell *cell, const char *need);
} choices[] = {
	{"archs from it", nearest_archs},
	{"cuda from it", nearest_cuda_from},
	{"cuda until it", nearest_cuda_until},
	{"cuda with the arch", nearest_cuda_with_arch},
	{"cuda with the standard", nearest_cuda_with_standard},
	{"cuda with the gcc", nearest_cuda_with_gcc},
	{"gcc from it", nearest_gcc_from},
};

/* The key that a placeholder writes as SECTION.KEY. */
static enum key key_written_as(const char *text)
{
	auto_clear(strvec) struct strvec parts = STRVEC_INIT;
	strvec_split(&parts, text, ".");
	enum key key;
	if (parts.count != 2 || !key_find(parts.items[0], parts.items[1], &key))
		bug("profiles/failures/ names the unknown key %s", text);
	return key;
}

static char *value_of(const char *name, const struct filling *filling)
{
	for (size_t i = 0; i < COUNT(placeholders); i++)
		if (same(name, placeholders[i].name))
			return placeholders[i].value(filling);
	for (size_t i = 0; i < COUNT(choices); i++)
		if (same(name, choices[i].name))
			return choices[i].value(filling->cell, filling->found);
	const char *search_path = text_after(name, "rest of env.");
	if (search_path)
		return rest_of_path(filling->cell, search_path);
	const char *variable = text_after(name, "section to set env.");
	if (variable)
		return sections_heading_of_variable(filling->cell, variable);
	const char *to_set = text_after(name, "section to set ");
	if (to_set)
		return sections_heading_to_set(filling->cell, key_written_as(to_set));
	const char *named = text_after(name, "section of ");
	if (named)
		return sections_heading(filling->cell, key_written_as(named));
	bug("profiles/failures/ has the unknown placeholder {%s}", name);
}

char *advice_fill(const char *template, const char *found,
		  const struct circumstances *circumstances)
{
	const struct filling filling = {
		.found = found, .circumstances = circumstances, .cell = circumstances->cell};
	auto_free char *expanded = platform_expand(filling.cell->platform, template);
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	const char *rest = expanded;
	for (const char *open = strchr(rest, '{'); open; open = strchr(rest, '{')) {
		const char *close = strchr(open, '}');
		if (!close)
			bug("profiles/failures/ has a { without a }");
		auto_free char *name = xstrndup(open + 1, close - open - 1);
		auto_free char *value = value_of(name, &filling);
		if (!value)
			return NULL;
		strbuf_add(&text, rest, open - rest);
		strbuf_adds(&text, value);
		rest = close + 1;
	}
	strbuf_adds(&text, rest);
	return strbuf_take(&text);
}

char *advice_fill_fixes(const char *template, const char *found,
			const struct circumstances *circumstances)
{
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	auto_clear(strvec) struct strvec edits = STRVEC_INIT;
	auto_clear(strvec) struct strvec fixes = STRVEC_INIT;
	strvec_split(&lines, template, "\n");
	strvec_push(&lines, "or");
	strvec_each (line, &lines) {
		if (!same(line, "or")) {
			strvec_push(&edits, line);
			continue;
		}
		auto_free char *one = strvec_join(&edits, "\n");
		char *filled = edits.count ? advice_fill(one, found, circumstances) : NULL;
		if (filled)
			strvec_push_owned(&fixes, filled);
		strvec_clear(&edits);
	}
	return fixes.count ? strvec_join(&fixes, "\nor\n") : NULL;
}
