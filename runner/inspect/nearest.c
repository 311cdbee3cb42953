#include "inspect/nearest.h"

#include "recipe/target.h"

#include <stdlib.h>

static long number_of(const char *text)
{
	return strtol(text, NULL, 10);
}

/* What an arch such as 90a adds is in no other, not even a later one. */
static bool is_specific(const char *arch)
{
	return !text_is_made_of(arch, DIGITS);
}

static bool arch_has(const char *arch, const char *oldest)
{
	if (is_specific(oldest))
		return text_after(arch, oldest) != NULL;
	return number_of(arch) >= number_of(oldest);
}

bool archs_have(const struct cell *cell, const char *oldest)
{
	strvec_each (arch, &cell->archs)
		if (!arch_has(arch, oldest))
			return false;
	return cell->archs.count > 0;
}

char *nearest_archs(const struct cell *cell, const char *oldest)
{
	/* What came with Xavier reached other GPUs with Turing. */
	if (same(oldest, "72") && !target_has_arch(cell->platform, oldest))
		oldest = "75";
	if (!cell->cuda || !cell->archs.count || archs_have(cell, oldest) ||
	    !toolkit_has_arch(&cell->toolkit, oldest))
		return NULL;
	auto_clear(strvec) struct strvec archs = STRVEC_INIT;
	bool loses_ptx = false;
	strvec_each (arch, &cell->archs)
		if (!arch_has(arch, oldest) && strchr(arch, '+'))
			loses_ptx = true;
	auto_free char *with_ptx = xasprintf("%s+ptx", oldest);
	if (!strvec_has(&cell->archs, oldest) && !strvec_has(&cell->archs, with_ptx))
		strvec_push(&archs, loses_ptx && !is_specific(oldest) ? with_ptx : oldest);
	strvec_each (arch, &cell->archs)
		if (arch_has(arch, oldest))
			strvec_push(&archs, arch);
	return strvec_join(&archs, ", ");
}

static struct toolkit known_toolkit(const char *minor)
{
	struct error ignored = ERROR_INIT;
	struct toolkit toolkit;
	if (toolkit_find(&toolkit, minor, &ignored) < 0)
		bug("CUDA %s has a profile, and is not found", minor);
	return toolkit;
}

static bool takes(const struct toolkit *toolkit, const struct compiler *compiler,
		  const struct cell *cell)
{
	auto_free char *objection =
		compiler_objection(compiler, toolkit, toolkit->minor.text, cell->glibc);
	return !objection;
}

/* Whether the archs and the compiler that the recipe names can stay with that toolkit. */
static bool suits_the_recipe(const struct toolkit *toolkit, const struct cell *cell)
{
	strvec_each (item, &cell->archs) {
		auto_free char *arch = xstrndup(item, strcspn(item, "+"));
		if (cell->archs_listed && !toolkit_has_arch(toolkit, arch))
			return false;
	}
	return !cell_setting(cell, KEY_COMPILER) || takes(toolkit, &cell->compiler, cell);
}

static struct short_text minor_of(const char *version)
{
	long number = number_of(version);
	if (number < 1000)
		return version_cut(version, 2);
	auto_free char *dotted = xasprintf("%ld.%ld", number / 1000, number % 1000 / 10);
	return version_cut(dotted, 2);
}

/* Whether version is `least` or newer, where 12.0 counts as 12. */
static bool reaches(const char *version, const char *least)
{
	return version_in(version, least) || version_compare(version, least) >= 0;
}

char *nearest_cuda_from(const struct cell *cell, const char *least)
{
	const struct short_text needed = minor_of(least);
	if (!cell->cuda || reaches(cell->toolkit.minor.text, needed.text))
		return NULL;
	auto_clear(strvec) struct strvec minors = STRVEC_INIT;
	toolkit_minors(&minors);
	const char *oldest = NULL;
	strvec_each (minor, &minors) {
		if (!reaches(minor, needed.text))
			continue;
		const struct toolkit toolkit = known_toolkit(minor);
		if (suits_the_recipe(&toolkit, cell))
			return xstrdup(minor);
		if (!oldest)
			oldest = minor;
	}
	return oldest ? xstrdup(oldest) : NULL;
}

char *nearest_cuda_with_standard(const struct cell *cell, const char *standard)
{
	if (same(standard, "17"))
		return nearest_cuda_from(cell, "11.0");
	return same(standard, "20") ? nearest_cuda_from(cell, "12.0") : NULL;
}

char *nearest_last_cuda(const struct cell *cell, int step)
{
	if (!cell->cuda)
		return NULL;
	auto_clear(strvec) struct strvec minors = STRVEC_INIT;
	toolkit_minors(&minors);
	const char *last = NULL;
	strvec_each (minor, &minors)
		if (number_of(minor) == number_of(cell->toolkit.minor.text) + step)
			last = minor;
	return last && !same(last, cell->toolkit.minor.text) ? xstrdup(last) : NULL;
}

char *nearest_cuda_of_next_major(const struct cell *cell)
{
	auto_free char *least = xasprintf("%ld.0", number_of(cell->toolkit.minor.text) + 1);
	return nearest_cuda_from(cell, least);
}

char *nearest_cuda_until(const struct cell *cell, const char *last)
{
	bool is_past = cell->cuda && version_compare(cell->toolkit.minor.text, last) > 0;
	return is_past ? xstrdup(last) : NULL;
}

char *nearest_cuda_with_arch(const struct cell *cell, const char *arch)
{
	if (!cell->cuda || toolkit_has_arch(&cell->toolkit, arch))
		return NULL;
	auto_clear(strvec) struct strvec minors = STRVEC_INIT;
	toolkit_minors(&minors);
	const char *nearest = NULL;
	strvec_each (minor, &minors) {
		const struct toolkit toolkit = known_toolkit(minor);
		bool is_older = version_compare(minor, cell->toolkit.minor.text) < 0;
		if (toolkit_has_arch(&toolkit, arch) && (is_older || !nearest))
			nearest = minor;
	}
	return nearest ? xstrdup(nearest) : NULL;
}

/* False if the cell's compiler is no older gcc, or that gcc is unknown. */
static bool find_newer_gcc(struct compiler *gcc, const struct cell *cell, const char *major)
{
	if (!same(cell->compiler.family, "gcc") ||
	    number_of(cell->compiler.version.text) >= number_of(major))
		return false;
	struct error ignored = ERROR_INIT;
	auto_clear(strvec) struct strvec texts = STRVEC_INIT;
	auto_free char *item = xasprintf("gcc %ld", number_of(major));
	if (compiler_parse(&texts, item, NULL, &ignored) < 0)
		return false;
	*gcc = compiler_choose(item, NULL);
	return true;
}

char *nearest_cuda_with_gcc(const struct cell *cell, const char *major)
{
	struct compiler gcc;
	if (!cell->cuda || !find_newer_gcc(&gcc, cell, major) || takes(&cell->toolkit, &gcc, cell))
		return NULL;
	auto_clear(strvec) struct strvec minors = STRVEC_INIT;
	toolkit_minors(&minors);
	strvec_each (minor, &minors) {
		const struct toolkit toolkit = known_toolkit(minor);
		if (takes(&toolkit, &gcc, cell))
			return xstrdup(minor);
	}
	return NULL;
}

char *nearest_gcc_from(const struct cell *cell, const char *major)
{
	struct compiler gcc;
	if (!find_newer_gcc(&gcc, cell, major) ||
	    (cell->cuda && !takes(&cell->toolkit, &gcc, cell)))
		return NULL;
	return xasprintf("gcc %s", gcc.version.text);
}
