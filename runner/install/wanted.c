#include "install/wanted.h"

#include "recipe/origin.h"
#include "recipe/torch.h"
#include "util/file.h"
#include "util/url.h"

#define NAME_CHARACTERS LETTERS DIGITS "._-"

/* Takes the extras from the first "[a,b]" of a text. */
static void read_extras(struct wanted *wanted, const char *text)
{
	const char *open = strchr(text, '[');
	auto_free char *list = open ? xstrndup(open + 1, strcspn(open + 1, "]")) : NULL;
	strvec_split(&wanted->extras, list, ",");
}

/* The address of "NAME[extras] @ URL", or NULL for any other operand. */
static const char *after_name(const char *operand)
{
	const char *at = operand + strspn(operand, NAME_CHARACTERS);
	at += strspn(at, " ");
	if (*at == '[' && strchr(at, ']'))
		at = strchr(at, ']') + 1;
	at += strspn(at, " ");
	if (at == operand || *at != '@' || !strstr(at, "://"))
		return NULL;
	return at + 1 + strspn(at + 1, " ");
}

static void read_fragment(struct wanted *wanted, const char *fragment)
{
	auto_clear(strvec) struct strvec parts = STRVEC_INIT;
	strvec_split(&parts, fragment, "#&");
	const char *subdirectory = strvec_get(&parts, "subdirectory");
	auto_free char *decoded = subdirectory ? url_decoded_path(subdirectory) : NULL;
	if (decoded && *decoded)
		wanted->subdirectory = path_normalize(decoded);
	const char *egg = strvec_get(&parts, "egg");
	if (egg)
		read_extras(wanted, egg);
	if (egg && *egg && !wanted->claimed)
		wanted->claimed = requirement_name(egg);
	if (strvec_get(&parts, "sha256"))
		wanted->sha256 = text_lowered(strvec_get(&parts, "sha256"));
}

/* The last "@" after the host starts the revision. One before that ends a login. */
static void split_rev(struct wanted *wanted)
{
	const char *scheme_end = strstr(wanted->address, "://");
	char *path =
		scheme_end ? strchr(scheme_end + strlen("://"), '/') : strchr(wanted->address, ':');
	char *at = path ? strrchr(path, '@') : NULL;
	if (!at)
		return;
	wanted->rev = url_decoded_path(at + 1);
	*at = '\0';
}

static int parse_path(struct wanted *wanted, const char *path, struct error *err)
{
	if (!path_exists(path))
		return fail_usage(err, "there is no file or folder %s", path);
	wanted->kind = path_is_dir(path) ? WANTED_FOLDER : WANTED_ARCHIVE;
	wanted->address = path_absolute(path);
	if (wanted->kind == WANTED_ARCHIVE && !origin_names_archive(wanted->address))
		return fail_usage(err,
				  "%s is no sdist: its name does not end in .tar.gz, .zip or "
				  "the like",
				  path);
	return 0;
}

static int parse_url(struct wanted *wanted, const char *written, struct error *err)
{
	const char *after_git = text_after(written, "git+");
	auto_free char *url = url_with_escaped_login(after_git ? after_git : written);
	read_fragment(wanted, strchr(url, '#'));
	url[strcspn(url, "#")] = '\0';
	if (!after_git && text_after(url, "file://")) {
		auto_free char *path = url_decoded_path(text_after(url, "file://"));
		return parse_path(wanted, path, err);
	}
	if (!after_git && strcspn(url, "+") < strcspn(url, ":"))
		return fail_usage(err, "cudabox fetches only with git. Check the project out "
				       "yourself, and name its folder.");
	wanted->kind = !after_git && origin_names_archive(url) ? WANTED_ARCHIVE : WANTED_GIT;
	wanted->address = take_ptr(&url);
	if (wanted->kind == WANTED_GIT)
		split_rev(wanted);
	return 0;
}

static int parse_address(struct wanted *wanted, const char *operand, bool is_editable,
			 struct error *err)
{
	const char *url = after_name(operand);
	if (url) {
		auto_free char *head = xstrndup(operand, url - operand);
		read_extras(wanted, head);
		wanted->claimed = requirement_name(head);
		return parse_url(wanted, url, err);
	}
	if (!path_exists(operand) && url_is_remote(operand))
		return parse_url(wanted, operand, err);
	bool has_extras = !path_exists(operand) && text_ends_with(operand, "]");
	const char *extras = has_extras ? strrchr(operand, '[') : NULL;
	auto_free char *path = extras ? xstrndup(operand, extras - operand) : xstrdup(operand);
	/* As with pip, a plain name is a name even where a folder has it, but for -e. */
	bool is_path = strchr(path, '/') || *path == '.' || origin_names_archive(path);
	if (is_path || (is_editable && path_is_dir(path))) {
		read_extras(wanted, extras ? extras : "");
		return parse_path(wanted, path, err);
	}
	wanted->kind = WANTED_NAME;
	wanted->address = xstrdup(operand);
	read_extras(wanted, operand);
	return 0;
}

static char *choose_name(const struct wanted *wanted)
{
	if (wanted->kind == WANTED_NAME)
		return requirement_name(wanted->address);
	auto_free char *address = origin_without_query(wanted->address);
	while (*address && text_ends_with(address, "/"))
		address[strlen(address) - 1] = '\0';
	auto_free char *last = xstrdup(path_name(address));
	if (text_ends_with(last, ".git"))
		last[strlen(last) - strlen(".git")] = '\0';
	/* An sdist is named NAME-VERSION.tar.gz. */
	if (wanted->kind == WANTED_ARCHIVE && strrchr(last, '-'))
		*strrchr(last, '-') = '\0';
	for (char *c = last; *c; c++)
		if (!strchr(NAME_CHARACTERS, *c))
			*c = '-';
	const char *start = last + strspn(last, "._-");
	return requirement_name(*start ? start : "project");
}

int wanted_parse(struct wanted *wanted, const char *operand, bool is_editable, struct error *err)
{
	auto_free char *shown = url_scrubbed(operand);
	auto_free char *without_query = origin_without_query(operand);
	if (text_ends_with(without_query, ".whl"))
		return fail_usage(err, "%s is a wheel, which is built already; install it with pip",
				  shown);
	if (parse_address(wanted, operand, is_editable, err) < 0)
		return -1;
	strvec_each (extra, &wanted->extras)
		if (!text_is_made_of(extra, NAME_CHARACTERS))
			return fail_usage(err,
					  "%s: an extra's name has only letters, digits and . _ -",
					  shown);
	const char *below = wanted->subdirectory ? wanted->subdirectory : ".";
	if (*below == '/' || path_below(below, ".."))
		return fail_usage(err, "%s: the subdirectory must lie within the project", shown);
	auto_free char *kept = xasprintf("%s%s", wanted->address, below);
	if (wanted->kind != WANTED_NAME && (strpbrk(kept, "\"\r\n") || strstr(kept, "${")))
		return fail_usage(err,
				  "%s: a recipe cannot name a source with a \", a ${ or a line "
				  "break",
				  shown);
	wanted->name = choose_name(wanted);
	if (!*wanted->name || *wanted->name == '-')
		return fail_usage(err, "'%s' is no folder, archive, URL or requirement", shown);
	return 0;
}

void wanted_clear(struct wanted *wanted)
{
	cleanup_free(&wanted->address);
	cleanup_free(&wanted->rev);
	cleanup_free(&wanted->sha256);
	cleanup_free(&wanted->subdirectory);
	cleanup_free(&wanted->name);
	cleanup_free(&wanted->claimed);
	strvec_clear(&wanted->extras);
}

static char *public_url(const char *address)
{
	if (*address == '/')
		return url_of_path(address);
	const char *colon = strchr(address, ':');
	if (strstr(address, "://") || !colon)
		return url_shown(address);
	/* git's user@host:path */
	return xasprintf("ssh://%.*s/%s", (int)(colon - address), address,
			 colon + 1 + strspn(colon + 1, "/"));
}

json_t *wanted_origin(const struct wanted *wanted, const char *commit, bool is_editable)
{
	if (wanted->kind == WANTED_NAME)
		return json_null();
	auto_free char *url = public_url(wanted->address);
	json_t *origin = json_pack("{s:o}", "url", json_text(url));
	if (wanted->subdirectory)
		json_set_text(origin, "subdirectory", wanted->subdirectory);
	if (wanted->kind == WANTED_FOLDER) {
		json_object_set_new(origin, "dir_info",
				    json_pack("{s:b}", "editable", is_editable));
	} else if (wanted->kind == WANTED_ARCHIVE) {
		json_object_set_new(origin, "archive_info", json_object());
	} else {
		json_t *info =
			json_pack("{s:s, s:o}", "vcs", "git", "commit_id", json_text(commit));
		if (wanted->rev)
			json_set_text(info, "requested_revision", wanted->rev);
		json_object_set_new(origin, "vcs_info", info);
	}
	return origin;
}

char *wanted_folder_name(const struct wanted *wanted)
{
	if (wanted->kind == WANTED_NAME)
		return xstrdup(wanted->name);
	auto_free char *identity = url_identity(wanted->address);
	struct digest digest = DIGEST_INIT;
	digest_add_field(&digest, identity);
	digest_add_field(&digest, wanted->subdirectory ? wanted->subdirectory : ".");
	return xasprintf("%s-%.8s", wanted->name, digest_finish(&digest).hex);
}
