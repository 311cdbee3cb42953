#include "recipe/key_table.h"

#include <string.h>

#include "config/scalar.h"
#include "config/settings.h"
#include "recipe/cpu.h"
#include "recipe/env.h"
#include "recipe/pip_list.h"
#include "recipe/value.h"
#include "recipe/wheel_value.h"
#include "util/file.h"
#include "util/url.h"

enum { PATCH_LIMIT = 10 * 1000000 };

static int parse_yes_no(const struct key_input *in, struct error *err)
{
	return scalar_yes_no(in->value, in->flag, err);
}

static int parse_text(const struct key_input *in, struct error *err)
{
	(void)err;
	replace_text(in->text, scalar_text(in->value));
	return 0;
}

static int parse_script(const struct key_input *in, struct error *err)
{
	(void)err;
	replace_text(in->text, xstrdup(in->value));
	return 0;
}

static int parse_name(const struct key_input *in, struct error *err)
{
	replace_text(in->text, scalar_text(in->value));
	if (strchr(*in->text, '\n'))
		return fail_usage(err, "a name has one line");
	return 0;
}

static int parse_address(const struct key_input *in, struct error *err)
{
	(void)err;
	origin_set_address(in->origin, in->value, in->dir);
	return 0;
}

static int parse_rev(const struct key_input *in, struct error *err)
{
	return origin_set_rev(in->origin, in->value, err);
}

static int parse_sha256(const struct key_input *in, struct error *err)
{
	return origin_set_sha256(in->origin, in->value, err);
}

static int parse_replaces(const struct key_input *in, struct error *err)
{
	(void)err;
	origin_set_replaces(in->origin, in->value);
	return 0;
}

static int parse_use_recipe(const struct key_input *in, struct error *err)
{
	return use_set_recipe(in->use, in->value, in->dir, err);
}

static int parse_use_path(const struct key_input *in, struct error *err)
{
	return use_set_path(in->use, in->value, in->dir, err);
}

static int parse_patches(const struct key_input *in, struct error *err)
{
	struct cell *cell = in->cell;
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	ini_list(&names, in->value, ",\n");
	strvec_each (name, &names) {
		auto_free char *path = scalar_path(name, in->dir);
		auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
		if (file_read(path, PATCH_LIMIT, &text, err) < 0) {
			err->status = EXIT_USAGE;
			return -1;
		}
		strvec_push(&cell->patch_files, path);
		auto_free char *encoded = base64_encode(text.data, text.len);
		if (!cell->patches)
			cell->patches = json_array();
		json_array_append_new(cell->patches,
				      json_pack("{s:s, s:s, s:s}", "name", path_name(name),
						"sha256", digest_of(text.data, text.len).hex,
						"base64", encoded));
	}
	return 0;
}

static int parse_libraries(const struct key_input *in, struct error *err)
{
	return value_libraries(in->list, in->value, err);
}

static int parse_archs(const struct key_input *in, struct error *err)
{
	strvec_clear(in->list); /* It holds the toolkit's default. */
	in->cell->archs_listed = true;
	return value_archs(in->list, in->value, err);
}

/* The toolkit's default is not recorded: a recipe that lists it would ask more of libraries. */
static char *format_archs(const struct cell *cell)
{
	if (cell->cuda && !cell->archs.count)
		return xstrdup("none");
	return cell->archs_listed ? strvec_join(&cell->archs, ", ") : NULL;
}

static int parse_force_arch(const struct key_input *in, struct error *err)
{
	if (parse_yes_no(in, err) < 0)
		return -1;
	bool names_archs = in->cell->archs_listed && in->cell->archs.count;
	if (*in->flag && !names_archs)
		return fail_usage(err, "'force_arch' needs the archs to hold the project to; "
				       "name them, as in 'arch = 80'");
	return 0;
}

/* Either a list of channels, or the path of an installed toolkit. */
static int parse_from(const struct key_input *in, struct error *err)
{
	auto_free char *written = scalar_text(in->value);
	if (!scalar_is_path(written))
		return settings_parse_cuda_from(in->list, in->value, err);
	in->cell->installed_dir = scalar_path(written, in->dir);
	in->cell->installed = take_ptr(&written);
	return 0;
}

static char *format_from(const struct cell *cell)
{
	return cell->installed ? xstrdup(cell->installed) : strvec_join(&cell->from, ", ");
}

static char *format_compiler(const struct cell *cell)
{
	return xasprintf("%s %s", cell->compiler.family, cell->compiler.version.text);
}

/* Every box has the other languages, so only Fortran makes a difference. */
static int parse_languages(const struct key_input *in, struct error *err)
{
	static const char *const known[] = {"fortran", "c", "c++", "cxx", "cuda", NULL};
	auto_clear(strvec) struct strvec words = STRVEC_INIT;
	ini_list(&words, in->value, ", \t\n");
	strvec_each (word, &words) {
		int index = scalar_choice(word, known, err);
		if (index < 0)
			return -1;
		if (same(known[index], "fortran"))
			in->cell->fortran = true;
	}
	return 0;
}

static char *format_languages(const struct cell *cell)
{
	return cell->fortran ? xstrdup("fortran") : NULL;
}

static int parse_cpu(const struct key_input *in, struct error *err)
{
	*in->text = cpu_parse(in->cell->platform, in->value, err);
	return *in->text ? 0 : -1;
}

static int parse_unset(const struct key_input *in, struct error *err)
{
	return env_parse_unset(in->list, in->value, err);
}

static int parse_bundle_exclude(const struct key_input *in, struct error *err)
{
	ini_list(in->list, in->value, ", \t\n");
	strvec_each (glob, in->list)
		if (strchr(glob, '/'))
			return fail_usage(err, "'%s' is a path; name a library, as in libmpi.so.*",
					  glob);
	return 0;
}

static int parse_cxx_runtime(const struct key_input *in, struct error *err)
{
	int index = scalar_choice(in->value, cxx_runtime_names, err);
	if (index < 0)
		return -1;
	in->cell->cxx_runtime = (enum cxx_runtime)index;
	return 0;
}

static char *format_platform(const struct cell *cell)
{
	return cell->platform == platform_default() ? NULL : xstrdup(cell->platform->name);
}

static char *format_cxx_runtime(const struct cell *cell)
{
	return xstrdup(cxx_runtime_names[cell->cxx_runtime]);
}

static int parse_packages(const struct key_input *in, struct error *err)
{
	return value_packages(in->list, in->value, err);
}

static int parse_requirements(const struct key_input *in, struct error *err)
{
	return pip_list_parse(in->list, in->value, in->dir, err);
}

static int parse_pip_index(const struct key_input *in, struct error *err)
{
	(void)err;
	auto_free char *written = scalar_text(in->value);
	auto_free char *path = scalar_path(written, in->dir);
	*in->text = url_is_remote(written) ? url_with_escaped_login(written) : url_of_path(path);
	in->cell->pip_index_shown = url_identity(written);
	return 0;
}

static int parse_cache(const struct key_input *in, struct error *err)
{
	bool yes = false;
	if (scalar_yes_no(in->value, &yes, err) < 0)
		return -1;
	in->cell->no_cache = !yes;
	return 0;
}

static char *format_cache(const struct cell *cell)
{
	return cell->no_cache ? xstrdup("no") : NULL;
}

static int parse_test_gpu(const struct key_input *in, struct error *err)
{
	bool yes = false;
	if (scalar_choice(in->value, (const char *const[]){"auto", NULL}, err) == 0)
		in->cell->test_gpu = GPU_IF_THERE;
	else if (scalar_yes_no(in->value, &yes, err) == 0)
		in->cell->test_gpu = yes ? GPU_NEEDED : GPU_UNUSED;
	else
		return fail_usage(err, "'%s' is not yes, no or auto", in->value);
	return 0;
}

static char *format_test_gpu(const struct cell *cell)
{
	static const char *const names[] = {
		[GPU_UNUSED] = NULL, [GPU_NEEDED] = "yes", [GPU_IF_THERE] = "auto"};
	return xstrdup(names[cell->test_gpu]);
}

static int parse_wheel(const struct key_input *in, struct error *err)
{
	(void)err;
	if (!in->cell->wheel.dir)
		in->cell->wheel.dir = xstrdup(".");
	return 0;
}

static int parse_imports(const struct key_input *in, struct error *err)
{
	return value_modules(in->list, in->value, err);
}

static int parse_wheel_dir(const struct key_input *in, struct error *err)
{
	auto_free char *written = scalar_text(in->value);
	replace_text(in->text, path_normalize(written));
	if (**in->text == '/' || path_below(*in->text, ".."))
		return fail_usage(err, "'dir' must be within the source");
	return 0;
}

static int parse_local_version(const struct key_input *in, struct error *err)
{
	*in->text = value_local_version(in->value, err);
	return *in->text ? 0 : -1;
}

static int parse_bundle(const struct key_input *in, struct error *err)
{
	return value_bundle(in->list, in->value, err);
}

static int parse_wheel_name(const struct key_input *in, struct error *err)
{
	*in->text = wheel_value_name(in->value, err);
	return *in->text ? 0 : -1;
}

static int parse_wheel_requires(const struct key_input *in, struct error *err)
{
	return wheel_value_requires(in->list, in->value, err);
}

static int parse_auto_requires(const struct key_input *in, struct error *err)
{
	bool yes = true;
	if (scalar_yes_no(in->value, &yes, err) < 0)
		return -1;
	*in->flag = !yes;
	return 0;
}

static char *format_auto_requires(const struct cell *cell)
{
	return cell->wheel.no_auto_requires ? xstrdup("no") : NULL;
}

static int parse_config_settings(const struct key_input *in, struct error *err)
{
	return wheel_value_config_settings(in->list, in->value, err);
}

/* A section with a glob replaces the value that the plain [env] has given. */
static int parse_variable(const struct key_input *in, struct error *err)
{
	if (in->list->count == ENV_COUNT_MAX)
		return fail_usage(err, "[env] has more than the limit of %d variables",
				  ENV_COUNT_MAX);
	if (in->setting->glob)
		strvec_set(in->list, in->setting->name, in->value);
	else
		strvec_pushf(in->list, "%s=%s", in->setting->name, in->value);
	return 0;
}

/* clang-format off */

/* The compiler works out a field's type, and refuses a member that keys.c could not handle. */
#define TYPE_OF(member) _Generic(member, char *: FIELD_TEXT, bool: FIELD_FLAG, \
					 struct strvec: FIELD_LIST, json_t *: FIELD_JSON)
#define CELL(member) {TYPE_OF(((struct cell *)0)->member), offsetof(struct cell, member)}
#define ORIGIN(member) {TYPE_OF(((struct origin *)0)->member), offsetof(struct origin, member)}
#define USE(member) {TYPE_OF(((struct use *)0)->member), offsetof(struct use, member)}
#define SCRIPT(step) .field = CELL(private.scripts[step]), .shown = CELL(scripts[step])

const struct key_row key_table[KEY_COUNT] = {
	[KEY_NAME] = {"project", "name", ini_plain, parse_name, .field = CELL(project)},
	/* A source that is a folder ends as no origin. The manifest has its files' digest. */
	[KEY_SOURCE] = {"project", "source", ini_plain, parse_address,
		.of_origin = true, .field = ORIGIN(address), .shown = ORIGIN(shown)},
	[KEY_REV] = {"project", "rev", ini_plain, parse_rev,
		.of_origin = true, .field = ORIGIN(rev)},
	[KEY_SHA256] = {"project", "sha256", ini_plain, parse_sha256,
		.of_origin = true, .field = ORIGIN(sha256)},
	[KEY_PATCHES] = {"project", "patches", ini_plain, parse_patches,
		.field = CELL(patches), .also = {CELL(patch_files)},
		.unrecorded = "the manifest holds the patches themselves, beside the recipe"},
	[KEY_GIT] = {"project", "git", ini_plain, parse_yes_no, .field = CELL(git)},

	[KEY_VERSION] = {"cuda", "version", ini_plain, .read_by_matrix = true, .field = CELL(cuda)},
	[KEY_LIBRARIES] = {"cuda", "libraries", ini_plain, parse_libraries,
		.field = CELL(libraries)},
	[KEY_ARCH] = {"cuda", "arch", ini_plain, parse_archs,
		.field = CELL(archs), .format = format_archs},
	[KEY_FORCE_ARCH] = {"cuda", "force_arch", ini_plain, parse_force_arch,
		.field = CELL(force_arch)},
	[KEY_DISPATCH] = {"cuda", "dispatch", ini_plain, parse_yes_no, .field = CELL(dispatch)},
	[KEY_FROM] = {"cuda", "from", ini_plain, parse_from,
		.field = CELL(from), .also = {CELL(installed), CELL(installed_dir)},
		.format = format_from},

	[KEY_COMPILER] = {"host", "compiler", ini_plain,
		.read_by_matrix = true, .format = format_compiler},
	[KEY_LANGUAGES] = {"host", "languages", ini_plain, parse_languages,
		.format = format_languages},
	[KEY_GLIBC] = {"host", "glibc", ini_plain, .read_by_matrix = true, .field = CELL(glibc)},
	[KEY_PLATFORM] = {"host", "platform", ini_plain, .read_by_matrix = true,
		.format = format_platform},
	[KEY_CPU] = {"host", "cpu", ini_plain, parse_cpu, .field = CELL(cpu)},
	[KEY_CXX_RUNTIME] = {"host", "cxx_runtime", ini_plain, parse_cxx_runtime,
		.format = format_cxx_runtime},
	[KEY_PYTHON] = {"host", "python", ini_plain, .read_by_matrix = true, .field = CELL(python)},
	[KEY_TOOLS] = {"host", "tools", ini_plain, parse_packages, .field = CELL(tools)},
	[KEY_PACKAGES] = {"host", "packages", ini_plain, parse_packages, .field = CELL(packages)},
	[KEY_PIP] = {"host", "pip", ini_text, parse_requirements,
		.field = CELL(pip), .one_per_line = true},
	[KEY_PIP_INDEX] = {"host", "pip_index", ini_plain, parse_pip_index,
		.field = CELL(pip_index), .shown = CELL(pip_index_shown)},

	[KEY_PREFETCH] = {"build", "prefetch", ini_script, parse_script, SCRIPT(STEP_PREFETCH)},
	[KEY_CONFIGURE] = {"build", "configure", ini_script, parse_script, SCRIPT(STEP_CONFIGURE)},
	[KEY_BUILD] = {"build", "build", ini_script, parse_script, SCRIPT(STEP_BUILD)},
	[KEY_INSTALL] = {"build", "install", ini_script, parse_script, SCRIPT(STEP_INSTALL)},
	[KEY_UNSET] = {"build", "unset", ini_plain, parse_unset, .field = CELL(unset)},
	[KEY_CACHE] = {"build", "cache", ini_plain, parse_cache, .format = format_cache},
	[KEY_NETWORK] = {"build", "network", ini_plain, parse_yes_no, .field = CELL(network)},
	[KEY_BUILD_GPU] = {"build", "gpu", ini_plain, parse_yes_no, .field = CELL(build_gpu)},

	[KEY_TEST] = {"test", "run", ini_script, parse_script, SCRIPT(STEP_TEST)},
	[KEY_TEST_GPU] = {"test", "gpu", ini_plain, parse_test_gpu, .format = format_test_gpu},
	[KEY_CLEAN] = {"test", "clean", ini_plain, parse_yes_no, .field = CELL(clean)},
	[KEY_TEST_PIP] = {"test", "pip", ini_text, parse_requirements,
		.field = CELL(test_pip), .one_per_line = true},

	[KEY_WHEEL] = {"wheel", NULL, ini_plain, parse_wheel,
		.unrecorded = "it gives 'dir' a value, and that is recorded"},
	[KEY_IMPORT] = {"wheel", "import", ini_plain, parse_imports, .field = CELL(wheel.imports)},
	[KEY_WHEEL_DIR] = {"wheel", "dir", ini_plain, parse_wheel_dir, .field = CELL(wheel.dir)},
	[KEY_WHEEL_COMMAND] = {"wheel", "command", ini_script, parse_script, SCRIPT(STEP_WHEEL)},
	[KEY_LOCAL_VERSION] = {"wheel", "local_version", ini_plain, parse_local_version,
		.field = CELL(wheel.local_version)},
	[KEY_WHEEL_BUNDLE] = {"wheel", "bundle", ini_plain, parse_bundle, .field = CELL(wheel.bundle)},
	[KEY_WHEEL_NAME] = {"wheel", "name", ini_plain, parse_wheel_name, .field = CELL(wheel.name)},
	[KEY_WHEEL_REQUIRES] = {"wheel", "requires", ini_text, parse_wheel_requires,
		.field = CELL(wheel.requires_dist), .one_per_line = true},
	[KEY_AUTO_REQUIRES] = {"wheel", "auto_requires", ini_plain, parse_auto_requires,
		.field = CELL(wheel.no_auto_requires), .format = format_auto_requires},
	[KEY_CONFIG_SETTINGS] = {"wheel", "config_settings", ini_text, parse_config_settings,
		.field = CELL(wheel.config_settings), .one_per_line = true},
	[KEY_SDIST] = {"wheel", "sdist", ini_plain, parse_yes_no, .field = CELL(wheel.sdist)},

	[KEY_BUNDLE] = {"bundle", "enabled", ini_plain, parse_yes_no, .field = CELL(bundle)},
	[KEY_BUNDLE_EXCLUDE] = {"bundle", "exclude", ini_plain, parse_bundle_exclude,
		.field = CELL(bundle_exclude)},

	[KEY_EXCLUDE] = {"matrix", "exclude", ini_plain, .read_by_matrix = true,
		.unrecorded = "it decides which cells there are, and changes none of them"},
	[KEY_MAY_FAIL] = {"matrix", "may_fail", ini_plain, .read_by_matrix = true,
		.unrecorded = "it changes how a failure is reported, not what is built"},

	[KEY_FETCH_SOURCE] = {"fetch", "source", ini_plain, parse_address,
		.of_origin = true, .field = ORIGIN(address), .shown = ORIGIN(shown)},
	[KEY_FETCH_REV] = {"fetch", "rev", ini_plain, parse_rev,
		.of_origin = true, .field = ORIGIN(rev)},
	[KEY_FETCH_SHA256] = {"fetch", "sha256", ini_plain, parse_sha256,
		.of_origin = true, .field = ORIGIN(sha256)},
	[KEY_FETCH_PATH] = {"fetch", "path", ini_plain, parse_text,
		.of_origin = true, .field = ORIGIN(path)},
	[KEY_FETCH_REPLACES] = {"fetch", "replaces", ini_plain, parse_replaces,
		.of_origin = true, .field = ORIGIN(replaces)},

	[KEY_USE_RECIPE] = {"use", "recipe", ini_plain, parse_use_recipe,
		.of_use = true, .field = USE(recipe), .also = {USE(location), USE(shown)}},
	[KEY_USE_PATH] = {"use", "path", ini_plain, parse_use_path,
		.of_use = true, .field = USE(path), .also = {USE(location), USE(shown)}},

	[KEY_VARIABLE] = {"env", NULL, ini_text, parse_variable, .parses_empty = true,
		.field = CELL(private.variables), .shown = CELL(variables)},
	[KEY_AXIS] = {"matrix", NULL, ini_plain, .read_by_matrix = true, .field = CELL(axes)},
};

/* clang-format on */
