#include "recipe/objection.h"

#include "recipe/sections.h"
#include "recipe/target.h"
#include "recipe/torch.h"

/* A glob for cells whose version has the library; NULL if none of `versions` has it. */
static char *glob_having(const char *library, const struct strvec *versions)
{
	auto_clear(strvec) struct strvec having = STRVEC_INIT;
	auto_clear(strvec) struct strvec majors_lacking = STRVEC_INIT;
	strvec_each (version, versions) {
		struct toolkit toolkit;
		struct error ignored = ERROR_INIT;
		if (toolkit_find(&toolkit, version, &ignored) < 0)
			continue;
		if (toolkit_has_library(&toolkit, library))
			strvec_push(&having, toolkit.minor.text);
		else
			strvec_push(&majors_lacking, version_cut(version, 1).text);
	}
	if (!having.count)
		return NULL;
	struct short_text major = version_cut(having.items[0], 1);
	if (strvec_has(&majors_lacking, major.text))
		return xasprintf("cuda%s-*", having.items[0]);
	return xasprintf("cuda%s.*", major.text);
}

static char *cure_for_absence(const char *library, const struct cell *cell,
			      const struct strvec *versions)
{
	auto_free char *of_libraries = sections_heading(cell, KEY_LIBRARIES);
	auto_free char *glob = glob_having(library, versions);
	if (glob)
		return xasprintf("move it from 'libraries' in [%s] to a section such as [cuda %s]",
				 of_libraries, glob);
	auto_free char *of_version = sections_heading(cell, KEY_VERSION);
	return xasprintf("take it out of 'libraries' in [%s], or change 'version' in [%s]",
			 of_libraries, of_version);
}

static char *absence_of(const char *library, const struct cell *cell, const struct strvec *versions)
{
	const char *since = toolkit_library_value(&cell->toolkit, library, "since");
	const char *until = toolkit_library_value(&cell->toolkit, library, "until");
	bool has_ended = until && version_compare(cell->toolkit.minor.text, until) > 0;
	auto_free char *cure = cure_for_absence(library, cell, versions);
	return xasprintf("CUDA %s has no %s, which %s with %s; %s", cell->cuda, library,
			 has_ended ? "ended" : "came", has_ended ? until : since, cure);
}

static char *library_objection(const struct cell *cell, const struct library *library,
			       const struct strvec *versions)
{
	const struct toolkit *toolkit = &cell->toolkit;
	if (!toolkit_has_library(toolkit, library->name))
		return absence_of(library->name, cell, versions);
	const char *glibc = toolkit_library_value(toolkit, library->name, "glibc");
	if (!glibc || library->optional || version_compare(cell->glibc, glibc) >= 0)
		return NULL;
	auto_free char *heading = sections_heading(cell, KEY_GLIBC);
	return xasprintf("%s of CUDA %s needs glibc %s, not %s; raise 'glibc' in [%s]",
			 library->name, cell->cuda, glibc, cell->glibc, heading);
}

char *cell_objection(const struct cell *cell, const struct strvec *versions, enum key *key)
{
	char *of_target = target_objection(cell, key);
	if (of_target || !cell->cuda)
		return of_target;
	char *of_compiler =
		compiler_objection(&cell->compiler, &cell->toolkit, cell->cuda, cell->glibc);
	if (of_compiler) {
		*key = KEY_COMPILER;
		return of_compiler;
	}
	auto_clear(libraries) struct libraries libraries = {0};
	cell_libraries(&libraries, cell);
	array_each (library, &libraries) {
		char *of_library = library_objection(cell, library, versions);
		if (of_library) {
			*key = KEY_LIBRARIES;
			return of_library;
		}
	}
	return NULL;
}
