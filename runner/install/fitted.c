#include "install/fitted.h"

#include <fcntl.h>
#include <strings.h>

#include "config/ini_edit.h"
#include "init/draft.h"
#include "install/choice.h"
#include "recipe/python_view.h"
#include "recipe/torch.h"
#include "recipe/wheel_value.h"
#include "util/file.h"
#include "util/replace.h"

static const char heading[] = "; Written by `cudabox pip install`. Edit it, and run that command "
			      "again. It sets the source,\n"
			      "; the Python, CUDA's version and the archs anew when the project, "
			      "environment or GPUs change.\n\n";

struct editing {
	const char *path;
	char *text;
	json_t *chosen;
	bool is_new;
};

/* The line of a key in the plain section of that name; 0 if it has none. */
static int find_line(const struct editing *editing, const char *section, const char *key,
		     struct error *err)
{
	auto_clear(inifile) struct inifile file = {0};
	if (inifile_parse(&file, editing->path, editing->text, strlen(editing->text), err) < 0)
		return -1;
	array_each (found, &file)
		array_each (entry, found)
			if (!strcasecmp(found->name, section) && !strcasecmp(entry->key, key))
				return entry->line;
	return 0;
}

static int set_key(struct editing *editing, const char *section, const char *key, const char *value,
		   struct error *err)
{
	int line = find_line(editing, section, key, err);
	if (line < 0)
		return -1;
	auto_free char *written = xasprintf(" %s", value);
	replace_text(&editing->text,
		     line ? ini_edit_replace(editing->text, line, written)
			  : ini_edit_add(editing->text, section, false, key, value));
	return 0;
}

/* A key that cudabox chooses. Its value is NULL where it does not apply. */
struct choice {
	const char *section, *key, *value;
	bool is_named; /* On the command line, which overrules an edit. */
};

static int follow(struct editing *editing, const struct choice *choice, struct error *err)
{
	if (!choice->value)
		return 0;
	auto_free char *name = xasprintf("%s.%s", choice->section, choice->key);
	/* A digest, since a source's URL may have a password. */
	struct sha256 value = digest_of(choice->value, strlen(choice->value));
	bool is_same = same(json_get_text(editing->chosen, name), value.hex);
	if (is_same && !choice->is_named && !editing->is_new)
		return 0;
	json_set_text(editing->chosen, name, value.hex);
	return set_key(editing, choice->section, choice->key, choice->value, err);
}

static int follow_settings(struct editing *editing, const struct strvec *settings,
			   struct error *err)
{
	bool had_some =
		!editing->is_new && json_object_get(editing->chosen, "wheel.config_settings");
	if (!settings->count && !had_some)
		return 0;
	auto_free char *value = strvec_join(settings, "\n\t");
	return follow(editing,
		      &(struct choice){"wheel", "config_settings", value, settings->count > 0},
		      err);
}

int fitted_check_settings(const struct strvec *config_settings, struct error *err)
{
	auto_clear(strvec) struct strvec parsed = STRVEC_INIT;
	strvec_each (setting, config_settings) {
		if (wheel_value_config_settings(&parsed, setting, err) < 0)
			return fail_wrap(err, "-C");
		if (strpbrk(setting, "\t\r\n") || strstr(setting, "${") || strstr(setting, " ;") ||
		    strchr(";#", *setting))
			return fail_usage(err, "-C: a recipe cannot hold a setting with a tab, a "
					       "line break, a ${ or what starts a comment");
	}
	return 0;
}

/* `init` names a release of torch. Here it is whichever the environment has. */
static int unpin_torch(struct editing *editing, struct error *err)
{
	int line = find_line(editing, "host", "pip", err);
	if (line <= 0)
		return line;
	auto_free char *written = ini_edit_written(editing->text, line);
	auto_clear(strvec) struct strvec requirements = STRVEC_INIT;
	strvec_split(&requirements, written, "\n");
	for (size_t i = 0; i < requirements.count; i++) {
		auto_free char *name = requirement_name(requirements.items[i]);
		if (same(name, "torch"))
			replace_text(&requirements.items[i], take_ptr(&name));
	}
	auto_free char *value = strvec_join(&requirements, "\n\t");
	return set_key(editing, "host", "pip", value, err);
}

static int draft(struct editing *editing, const struct obtained *obtained,
		 const struct fitting_request *request, struct error *err)
{
	/* With no GPU, or with --arch, it may well run on another machine's processor. */
	bool runs_here = !request->names_archs && gpu_is_there() && cpu_host_level();
	const struct cpu_level *cpu =
		runs_here ? cpu_host_level() : cpu_level(platform_host(), NULL);
	const struct draft_source source = {obtained->address, obtained->rev, obtained->sha256};
	/* follow() sets the glibc. */
	auto_free char *text = draft_recipe(&obtained->scan, source, gpu_probe(), "2.28", cpu);
	editing->text =
		xasprintf("%s%s\n; The environment's torch, read-only and pinned by its digest.\n"
			  "[use environment]\npath = " PYTHON_VIEW_DIR "\n",
			  heading, text);
	if (set_key(editing, "project", "name", request->name, err) < 0 ||
	    set_key(editing, "host", "cpu", cpu->name, err) < 0)
		return -1;
	return unpin_torch(editing, err);
}

static bool uses_cuda(const struct scan *scan)
{
	return scan_has(scan, "cuda") || scan_has(scan, "cuda source") || scan->libraries.count;
}

static int follow_all(struct editing *editing, const struct obtained *obtained,
		      const struct target *target, const struct fitting_request *request,
		      struct error *err)
{
	struct short_text cuda;
	if (choice_of_cuda(&cuda, request->cuda, &obtained->scan, request->archs, target, err) < 0)
		return -1;
	auto_free char *source = xasprintf("\"%s\"", obtained->address);
	bool has_archs = request->archs->count && uses_cuda(&obtained->scan);
	auto_free char *archs = has_archs ? strvec_join(request->archs, ", ") : xstrdup("none");
	const struct choice choices[] = {
		{"project", "source", source, false},
		{"project", "rev", obtained->rev, false},
		{"project", "sha256", obtained->sha256, false},
		{"cuda", "version", cuda.text, request->cuda != NULL},
		{"cuda", "arch", archs, request->names_archs && has_archs},
		{"host", "python", target->python.text, false},
		{"host", "glibc", choice_of_glibc(target), false},
	};
	for (size_t i = 0; i < COUNT(choices); i++)
		if (follow(editing, &choices[i], err) < 0)
			return -1;
	return follow_settings(editing, request->config_settings, err);
}

int fitted_write(struct kept *kept, const struct obtained *obtained, const struct target *target,
		 const struct fitting_request *request, bool *is_draft, struct error *err)
{
	struct editing editing = {.path = kept->recipe,
				  .chosen = json_ensure(kept->notes, "chosen", json_object),
				  .is_new = !path_exists(kept->recipe)};
	auto_clear(strbuf) struct strbuf old = STRBUF_INIT;
	if (!editing.is_new && file_read(kept->recipe, INI_MAX_BYTES, &old, err) < 0)
		return -1;
	*is_draft = editing.is_new ||
		    same(json_get_text(kept->notes, "draft"), digest_of(old.data, old.len).hex);
	int outcome = 0;
	if (editing.is_new)
		outcome = draft(&editing, obtained, request, err);
	else
		editing.text = xstrdup(old.data);
	if (outcome == 0)
		outcome = follow_all(&editing, obtained, target, request, err);
	auto_free char *text = editing.text;
	if (outcome == 0 && !same(text, old.data))
		outcome = file_replace(kept->recipe, text, strlen(text), err);
	if (outcome < 0)
		return -1;
	if (*is_draft)
		fitted_note_draft(kept);
	return kept_save(kept, err);
}

void fitted_note_draft(struct kept *kept)
{
	struct error ignored = ERROR_INIT;
	struct sha256 sha256 = {""};
	file_hash_at(AT_FDCWD, kept->recipe, &sha256, &ignored);
	json_set_text(kept->notes, "draft", sha256.hex);
}
