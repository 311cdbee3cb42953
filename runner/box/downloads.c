#include "box/downloads.h"

#include <fcntl.h>

#include "util/file.h"
#include "util/tree.h"

#define LIBCURL "libcurl.so.4"
/* It takes the place of that name within a program, and so must be just as long. */
#define BOX_LIBCURL "/opt/curl.so"
_Static_assert(sizeof(LIBCURL) == sizeof(BOX_LIBCURL), "the names must be of one length");

enum { FILE_LIMIT = 200 * 1000 * 1000 };

/* CMake has these values in variables from 3.30 on, and in a target's properties before that. */
#define DECLARE                                                                                \
	"set(cudabox_line \"NAME=${name}\\tGIT=${git_repository}\\tURL=${url}\")\n"            \
	"foreach(cudabox_key GIT_TAG URL_HASH SOURCE_DIR PATCH_COMMAND DOWNLOAD_NO_EXTRACT)\n" \
	"  set(cudabox_value \"${_EP_${cudabox_key}}\")\n"                                     \
	"  if(TARGET ${name} AND NOT cudabox_value)\n"                                         \
	"    get_property(cudabox_value TARGET ${name} PROPERTY _EP_${cudabox_key})\n"         \
	"  endif()\n"                                                                          \
	"  string(APPEND cudabox_line \"\\t${cudabox_key}=${cudabox_value}\")\n"               \
	"endforeach()\n"                                                                       \
	"if(NOT TARGET ${name})\n"                                                             \
	"  string(APPEND cudabox_line \"\\tDIRECT=1\")\n"                                      \
	"endif()\n"                                                                            \
	"file(APPEND /tmp/" DOWNLOADS_DECLARED " \"${cudabox_line}\\n\")\n"

static const struct addition {
	const char *module;
	const char *after; /* The first line that is this; NULL for the end. */
	const char *text;
	bool needs_no_network;
} additions[] = {
	{"FetchContent.cmake", NULL, "\ninclude(/build/.cudabox/fetched.cmake OPTIONAL)\n", false},
	{"ExternalProject.cmake", "  elseif(git_repository)\n", DECLARE, true},
	{"ExternalProject.cmake", "  elseif(url)\n", DECLARE, true},
	{"ExternalProject/shared_internal_commands.cmake", "  elseif(git_repository)\n", DECLARE,
	 true},
	{"ExternalProject/shared_internal_commands.cmake", "  elseif(url)\n", DECLARE, true},
	{"ExternalProject/download.cmake.in", "set(skip_url_list)\n", "set(download_retry_codes)\n",
	 true},
};

/* The layer whose files are being covered. */
struct covering {
	struct tree layer, copies;
	char *prefix;	  /* Of the layer, in the box. */
	char *copies_dir; /* On the host. */
	struct sandbox_plan *plan;
};

static void covering_clear(struct covering *covering)
{
	tree_clear(&covering->layer);
	tree_clear(&covering->copies);
	cleanup_free(&covering->prefix);
	cleanup_free(&covering->copies_dir);
}

static void mount_copy(const struct covering *covering, const char *path)
{
	auto_free char *copy = path_join(covering->copies_dir, path);
	auto_free char *target = path_join(covering->prefix, path);
	sandbox_add(covering->plan, MOUNT_READ_ONLY, copy, target);
}

/* Whether an earlier visit has finished a copy of that size: it gets its time last. */
static bool has_copy(struct covering *covering, const struct tree_entry *original, off_t size)
{
	struct error absent = ERROR_INIT;
	struct tree_entry copy;
	return tree_find(&covering->copies, original->path, &copy, &absent) == 0 &&
	       copy.st.st_size == size && copy.st.st_mtime == original->st.st_mtime;
}

/* A copy has the original's time, or CMake would configure again in each step. */
static int cover(struct covering *covering, const char *path, const struct strbuf *contents,
		 struct error *err)
{
	struct tree_entry original;
	if (tree_find(&covering->layer, path, &original, err) < 0)
		return -1;
	mount_copy(covering, path);
	if (has_copy(covering, &original, (off_t)contents->len))
		return 0;
	return tree_put_bytes(&covering->copies, path, contents->data, contents->len, &original.st,
			      err);
}

static bool insert(struct strbuf *text, const struct addition *addition)
{
	const char *line = addition->after ? strstr(text->data, addition->after) : NULL;
	if (addition->after && !line)
		return false;
	size_t at = line ? line - text->data + strlen(addition->after) : text->len;
	auto_free char *longer =
		xasprintf("%.*s%s%s", (int)at, text->data, addition->text, text->data + at);
	strbuf_clear(text);
	*text = (struct strbuf)STRBUF_INIT;
	strbuf_adds(text, longer);
	return true;
}

static int cover_modules(struct covering *covering, const char *dir, bool has_network,
			 struct error *err)
{
	auto_clear(strvec) struct strvec modules = STRVEC_INIT;
	for (size_t i = 0; i < COUNT(additions); i++)
		strvec_push_new(&modules, additions[i].module);
	strvec_each (module, &modules) {
		auto_free char *path = path_join(dir, module);
		auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
		if (!tree_read_file(&covering->layer, path, FILE_LIMIT, &text))
			continue;
		bool is_changed = false;
		for (size_t i = 0; i < COUNT(additions); i++) {
			bool applies = same(additions[i].module, module) &&
				       !(has_network && additions[i].needs_no_network);
			if (applies && insert(&text, &additions[i]))
				is_changed = true;
		}
		if (is_changed && cover(covering, path, &text, err) < 0)
			return -1;
	}
	return 0;
}

/* `share` is the folder of the layer that may hold cmake-VERSION. */
static int cover_cmake(struct covering *covering, const char *share, bool has_network,
		       struct error *err)
{
	struct error ignored = ERROR_INIT;
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	path_list_at(covering->layer.fd, share, &names, &ignored);
	strvec_each (name, &names) {
		auto_free char *modules = xasprintf("%s/%s/Modules", share, name);
		if (text_after(name, "cmake-") &&
		    cover_modules(covering, modules, has_network, err) < 0)
			return -1;
	}
	return 0;
}

/* The name's first place in a program is among the libraries that it needs. */
static int cover_program(struct covering *covering, const char *path, struct error *err)
{
	static const char needed[] = "\0" LIBCURL;
	struct error absent = ERROR_INIT;
	struct tree_entry original;
	if (tree_find(&covering->layer, path, &original, &absent) == 0 &&
	    has_copy(covering, &original, original.st.st_size)) {
		mount_copy(covering, path);
		return 0;
	}
	auto_clear(strbuf) struct strbuf program = STRBUF_INIT;
	if (!tree_read_file(&covering->layer, path, FILE_LIMIT, &program))
		return 0;
	char *place = memmem(program.data, program.len, needed, sizeof(needed));
	if (!place)
		return 0;
	memcpy(place + 1, BOX_LIBCURL, sizeof(BOX_LIBCURL));
	return cover(covering, path, &program, err);
}

static int open_covering(struct covering *covering, const struct box *box, enum layer layer,
			 const char *work, struct error *err)
{
	auto_free char *dir = box_layer_dir(box, layer);
	auto_free char *real = path_absolute(dir);
	covering->prefix = box_layer_prefix(box, layer);
	/* The name has the layer's id, since a kept tree may be entered with other pins. */
	auto_free char *name = box_layer_name(box, layer);
	covering->copies_dir = xasprintf("%s/covers/%s", work, name);
	if (path_make_dirs(covering->copies_dir, err) < 0 ||
	    tree_open(&covering->copies, covering->copies_dir, err) < 0)
		return -1;
	return tree_open(&covering->layer, real, err);
}

int downloads_show(const struct box *box, const char *work, bool has_network,
		   struct sandbox_plan *plan, struct error *err)
{
	static const enum layer layers[] = {LAYER_TOOLS, LAYER_PACKAGES, LAYER_PIP};
	if (!box->isolation->can_mount || box->clean || !box_shows(box, LAYER_SUPPORT))
		return 0;
	auto_free char *support = box_layer_dir(box, LAYER_SUPPORT);
	auto_free char *libcurl = path_join(support, "downloads/libcurl.so");
	bool has_libcurl = path_exists(libcurl);
	bool needs_libcurl = false;
	for (size_t i = 0; i < COUNT(layers); i++) {
		if (!box_shows(box, layers[i]))
			continue;
		auto_clear(covering) struct covering covering = {
			.layer = TREE_INIT, .copies = TREE_INIT, .plan = plan};
		auto_free char *site = layers[i] == LAYER_PIP ? box_site_packages(box) : NULL;
		auto_free char *share =
			site ? path_join(site, "cmake/data/share") : xstrdup("share");
		if (open_covering(&covering, box, layers[i], work, err) < 0 ||
		    cover_cmake(&covering, share, has_network, err) < 0)
			return -1;
		/* The cmake of pip has its libcurl built in. */
		if (site || !has_libcurl)
			continue;
		if (cover_program(&covering, "bin/cmake", err) < 0 ||
		    cover_program(&covering, "bin/curl", err) < 0)
			return -1;
		needs_libcurl = true;
	}
	if (needs_libcurl)
		sandbox_add(plan, MOUNT_READ_ONLY, libcurl, BOX_LIBCURL);
	return 0;
}
