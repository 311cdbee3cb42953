#include "config/settings.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "config/profile.h"
#include "config/proxy.h"
#include "config/scalar.h"
#include "util/credential.h"
#include "util/file.h"
#include "util/text.h"
#include "util/url.h"

#define SITE_FILE "/etc/cudabox/config.ini"

enum { DEFAULT_TIMEOUT = 30 };

/* A setting's value, and the folder that a relative path in it starts from. */
struct given {
	const char *value, *dir;
};

static char *absolute(struct given given)
{
	auto_free char *path = scalar_path(given.value, given.dir);
	return path_absolute(path);
}

/* The query, if there is one, stays. */
static char *without_last_slashes(const char *url)
{
	const char *query = url + strcspn(url, "?");
	int length = (int)(query - url);
	while (length && url[length - 1] == '/')
		length--;
	return xasprintf("%.*s%s", length, url, query);
}

static int set_url(char **field, struct given given, struct error *err)
{
	auto_free char *url = NULL;
	if (!strstr(given.value, "://")) {
		auto_free char *path = scalar_path(given.value, given.dir);
		url = url_of_path(path);
	} else if (text_after(given.value, "http://") || text_after(given.value, "https://") ||
		   text_after(given.value, "file://")) {
		url = url_with_escaped_login(given.value);
		credentials_learn(url);
	} else {
		return fail_usage(err, "expected a folder, or an http, https or file URL");
	}
	replace_text(field, without_last_slashes(url));
	return 0;
}

char *settings_url_below(const char *base, const char *path)
{
	int length = (int)strcspn(base, "?");
	auto_free char *escaped = url_escaped(path);
	return xasprintf("%.*s/%s%s", length, base, escaped, base + length);
}

int settings_parse_cuda_from(struct strvec *items, const char *value, struct error *err)
{
	auto_clear(strvec) struct strvec words = STRVEC_INIT;
	auto_free char *lowered = text_lowered(value);
	ini_list(&words, lowered, ", \t\n");
	strvec_each (word, &words) {
		if (!same(word, "nvidia") && !same(word, "conda-forge"))
			return fail_usage(
				err,
				"unknown CUDA source '%s' (known: nvidia, conda-forge, or "
				"the path of an installed toolkit)",
				word);
		strvec_push_new(items, word);
	}
	return 0;
}

int settings_set_isolation(struct settings *settings, const char *value, struct error *err)
{
	static const char *const modes[] = {
		[ISOLATION_NAMESPACES] = "namespaces", [ISOLATION_PATHS] = "paths", NULL};
	int index = scalar_choice(value, modes, err);
	if (index < 0)
		return -1;
	settings->isolation = index;
	return 0;
}

static int parse_store(struct settings *settings, struct given given, struct error *err)
{
	(void)err;
	replace_text(&settings->store, absolute(given));
	return 0;
}

static int parse_work(struct settings *settings, struct given given, struct error *err)
{
	(void)err;
	replace_text(&settings->work, absolute(given));
	return 0;
}

static int parse_cuda_from(struct settings *settings, struct given given, struct error *err)
{
	strvec_clear(&settings->cuda_from);
	if (settings_parse_cuda_from(&settings->cuda_from, given.value, err) < 0 ||
	    !settings->cuda_from.count)
		return fail_usage(err, "expected nvidia, conda-forge or both, not '%s'",
				  given.value);
	return 0;
}

static int parse_nvidia_url(struct settings *settings, struct given given, struct error *err)
{
	return set_url(&settings->nvidia_url, given, err);
}

static int parse_conda_forge_url(struct settings *settings, struct given given, struct error *err)
{
	return set_url(&settings->conda_forge_url, given, err);
}

static int parse_mirror(struct settings *settings, struct given given, struct error *err)
{
	return set_url(&settings->mirror, given, err);
}

static int parse_cache(struct settings *settings, struct given given, struct error *err)
{
	return set_url(&settings->cache, given, err);
}

static int parse_cache_write(struct settings *settings, struct given given, struct error *err)
{
	return scalar_yes_no(given.value, &settings->cache_write, err);
}

static int parse_cache_project(struct settings *settings, struct given given, struct error *err)
{
	(void)err;
	replace_text(&settings->cache_project, xstrdup(given.value));
	return 0;
}

static int parse_isolation(struct settings *settings, struct given given, struct error *err)
{
	return settings_set_isolation(settings, given.value, err);
}

static int parse_timeout(struct settings *settings, struct given given, struct error *err)
{
	if (!version_is_valid(given.value, 1, 1) || same(given.value, "0"))
		return fail_usage(err, "'%s' is not a number of seconds", given.value);
	settings->timeout = (int)strtol(given.value, NULL, 10);
	return 0;
}

static const struct row {
	const char *name;     /* In config.ini. */
	const char *variable; /* In the environment. */
	int (*parse)(struct settings *settings, struct given given, struct error *err);
} rows[] = {
	{"store", "CUDABOX_STORE", parse_store},
	{"work", "CUDABOX_WORK", parse_work},
	{"cuda_from", "CUDABOX_CUDA_FROM", parse_cuda_from},
	{"nvidia_url", "CUDABOX_NVIDIA_URL", parse_nvidia_url},
	{"conda_forge_url", "CUDABOX_CONDA_FORGE_URL", parse_conda_forge_url},
	{"mirror", "CUDABOX_MIRROR", parse_mirror},
	{"cache", "CUDABOX_CACHE", parse_cache},
	{"cache_write", "CUDABOX_CACHE_WRITE", parse_cache_write},
	{"cache_project", "CUDABOX_CACHE_PROJECT", parse_cache_project},
	{"isolation", "CUDABOX_ISOLATION", parse_isolation},
	{"timeout", "CUDABOX_TIMEOUT", parse_timeout},
};

static int read_entry(struct settings *settings, const struct ini_entry *entry, const char *dir,
		      struct error *err)
{
	const char *names[COUNT(rows) + 1] = {NULL};
	for (size_t i = 0; i < COUNT(rows); i++)
		names[i] = rows[i].name;
	int index = scalar_choice(entry->key, names, err);
	if (index < 0)
		return fail_wrap(err, "no such setting");
	auto_free char *plain = ini_plain(entry->value);
	auto_free char *value = scalar_text(plain);
	return *value ? rows[index].parse(settings, (struct given){value, dir}, err) : 0;
}

static int read_slurm_entry(struct settings *settings, const struct ini_entry *entry,
			    struct error *err)
{
	static const char *const names[] = {"build", "test", NULL};
	int index = scalar_choice(entry->key, names, err);
	if (index < 0)
		return fail_wrap(err, "no such setting");
	if (same(names[index], "build"))
		replace_text(&settings->slurm_build, ini_plain(entry->value));
	else
		replace_text(&settings->slurm_test, ini_plain(entry->value));
	return 0;
}

static int read_section(struct settings *settings, const struct ini_section *section,
			const char *path, struct error *err)
{
	bool is_slurm = strcasecmp(section->name, "slurm") == 0;
	if (*section->name && !is_slurm && strcasecmp(section->name, "cudabox") != 0)
		return fail_usage(err, "%s:%d: unknown section [%s] (known: cudabox, slurm)", path,
				  section->line, section->name);
	auto_free char *dir = path_dir(path);
	array_each (entry, section) {
		int result = is_slurm ? read_slurm_entry(settings, entry, err)
				      : read_entry(settings, entry, dir, err);
		if (result < 0)
			return fail_wrap(err, "%s:%d", path, entry->line);
	}
	return 0;
}

static int read_file(struct settings *settings, const char *path, struct error *err)
{
	if (!path || !path_exists(path))
		return 0;
	auto_clear(inifile) struct inifile file = {0};
	if (inifile_load(&file, path, err) < 0)
		return -1;
	array_each (section, &file)
		if (read_section(settings, section, path, err) < 0)
			return -1;
	return 0;
}

static int read_variables(struct settings *settings, struct error *err)
{
	for (size_t i = 0; i < COUNT(rows); i++) {
		const char *value = getenv(rows[i].variable);
		if (!value || !*value)
			continue;
		if (rows[i].parse(settings, (struct given){value, "."}, err) < 0)
			return fail_wrap(err, "%s", rows[i].variable);
	}
	return 0;
}

/* NULL if there is neither the variable nor a home. */
static char *xdg_path(const char *variable, const char *in_home, const char *name)
{
	const char *dir = getenv(variable), *home = getenv("HOME");
	if (dir && *dir == '/')
		return path_join(dir, name);
	return home && *home ? xasprintf("%s/%s/%s", home, in_home, name) : NULL;
}

/* git, pip and batch jobs run in other folders, where a relative path would not be found. */
static void make_certificates_absolute(void)
{
	const char *named = getenv("SSL_CERT_FILE");
	auto_free char *path = named && *named && *named != '/' ? path_absolute(named) : NULL;
	if (path)
		setenv("SSL_CERT_FILE", path, 1);
}

int settings_load(struct settings *settings, struct error *err)
{
	proxy_escape_variables();
	make_certificates_absolute();
	auto_free char *cache = xdg_path("XDG_CACHE_HOME", ".cache", "cudabox");
	settings->store = cache ? path_absolute(cache) : NULL;
	settings->nvidia_url = xstrdup(profile_value(profile("sources", "nvidia"), "url"));
	settings->timeout = DEFAULT_TIMEOUT;
	strvec_pushl(&settings->cuda_from, "nvidia", "conda-forge", NULL);

	auto_free char *own_file = xdg_path("XDG_CONFIG_HOME", ".config", "cudabox/config.ini");
	if (read_file(settings, SITE_FILE, err) < 0 || read_file(settings, own_file, err) < 0 ||
	    read_variables(settings, err) < 0)
		return -1;
	/* Someone else's store is only read. What is new goes into the user's own. */
	auto_free char *layers = settings->store ? path_join(settings->store, "layers") : NULL;
	if (layers && cache && path_is_dir(layers) && access(settings->store, W_OK) < 0) {
		settings->shared = take_ptr(&settings->store);
		settings->store = path_absolute(cache);
	}
	if (!settings->store)
		return fail_usage(err,
				  "HOME is not set; name a folder for the store in CUDABOX_STORE");
	if (!settings->work)
		settings->work = path_join(settings->store, "work");
	return 0;
}

void settings_clear(struct settings *settings)
{
	cleanup_free(&settings->store);
	cleanup_free(&settings->shared);
	cleanup_free(&settings->work);
	cleanup_free(&settings->nvidia_url);
	cleanup_free(&settings->conda_forge_url);
	cleanup_free(&settings->mirror);
	cleanup_free(&settings->cache);
	cleanup_free(&settings->cache_project);
	cleanup_free(&settings->slurm_build);
	cleanup_free(&settings->slurm_test);
	strvec_clear(&settings->cuda_from);
	strvec_clear(&settings->allowed);
}
