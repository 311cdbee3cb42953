#include "box/downloads.h"

#include <fcntl.h>

#include "util/file.h"
#include "util/tree.h"

#define LIBCURL "libcurl.so.4"
/* It takes the place of that name within a program, and so must be just as long. */
#define BOX_LIBCURL "/opt/curl.so"
_Static_assert(sizeof(LIBCURL) == sizeof(BOX_LIBCURL), "the names must be of one length");

/* A layer keeps its copies in this folder, so that a visit need only mount them. */
#define ALTERED_DIR ".cudabox-altered"

static const char *const programs[] = {"bin/cmake", "bin/curl"};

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

/* A copy has the original's time, or CMake would configure again in each step. */
static int put_copy(struct tree *layer, const char *dir, const char *path,
		    const struct strbuf *contents, struct error *err)
{
	struct tree_entry original;
	if (tree_find(layer, path, &original, err) < 0)
		return -1;
	auto_free char *copy = path_join(dir, path);
	return tree_put_bytes(layer, copy, contents->data, contents->len, &original.st, err);
}

static const char *modules_dir(bool has_network)
{
	return has_network ? ALTERED_DIR "/online" : ALTERED_DIR "/offline";
}

static int alter_module(struct tree *layer, const char *path, bool has_network, struct error *err)
{
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	if (!tree_read_file(layer, path, FILE_LIMIT, &text))
		return 0;
	bool is_changed = false;
	for (size_t i = 0; i < COUNT(additions); i++) {
		auto_free char *ending = xasprintf("/Modules/%s", additions[i].module);
		bool applies = text_ends_with(path, ending) &&
			       !(has_network && additions[i].needs_no_network);
		if (applies && insert(&text, &additions[i]))
			is_changed = true;
	}
	return is_changed ? put_copy(layer, modules_dir(has_network), path, &text, err) : 0;
}

/* The name's first place in a program is among the libraries that it needs. */
static int alter_program(struct tree *layer, const char *path, struct error *err)
{
	static const char needed[] = "\0" LIBCURL;
	auto_clear(strbuf) struct strbuf program = STRBUF_INIT;
	if (!tree_read_file(layer, path, FILE_LIMIT, &program))
		return 0;
	char *place = memmem(program.data, program.len, needed, sizeof(needed));
	if (!place)
		return 0;
	memcpy(place + 1, BOX_LIBCURL, sizeof(BOX_LIBCURL));
	return put_copy(layer, ALTERED_DIR, path, &program, err);
}

bool downloads_cmake_is_pips(const struct box *box)
{
	return box_shows(box, LAYER_PIP) && pins_find(&box->pins.of[LAYER_PIP]->pins, "cmake");
}

static bool may_have_cmake(const struct box *box, enum layer layer)
{
	return box->isolation->can_mount &&
	       (layer == LAYER_TOOLS || layer == LAYER_PACKAGES || layer == LAYER_PIP);
}

/* The paths that the modules would have below `top`, which is a layer or a folder of copies. */
static void list_modules(struct strvec *paths, const struct box *box, enum layer layer,
			 const char *top)
{
	auto_free char *site = layer == LAYER_PIP ? box_site_packages(box) : NULL;
	auto_free char *share = site ? path_join(site, "cmake/data/share") : xstrdup("share");
	auto_free char *dir = path_join(top, share);
	struct error absent = ERROR_INIT;
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	path_list_at(AT_FDCWD, dir, &names, &absent);
	strvec_each (name, &names) {
		for (size_t i = 0; text_after(name, "cmake-") && i < COUNT(additions); i++) {
			auto_free char *path =
				xasprintf("%s/%s/Modules/%s", share, name, additions[i].module);
			strvec_push_new(paths, path);
		}
	}
}

int downloads_alter(struct assembly *assembly, struct error *err)
{
	if (!may_have_cmake(assembly->box, assembly->layer))
		return 0;
	auto_clear(strvec) struct strvec modules = STRVEC_INIT;
	list_modules(&modules, assembly->box, assembly->layer, assembly->dir);
	strvec_each (module, &modules)
		if (alter_module(&assembly->tree, module, false, err) < 0 ||
		    alter_module(&assembly->tree, module, true, err) < 0)
			return -1;
	for (size_t i = 0; assembly->layer != LAYER_PIP && i < COUNT(programs); i++)
		if (alter_program(&assembly->tree, programs[i], err) < 0)
			return -1;
	return 0;
}

/* Returns whether the folder `copies` has one of that file. */
static bool mount_copy(const char *copies, const char *path, const char *prefix,
		       struct sandbox_plan *plan)
{
	auto_free char *copy = path_join(copies, path);
	auto_free char *target = path_join(prefix, path);
	if (!path_exists(copy))
		return false;
	sandbox_add(plan, MOUNT_READ_ONLY, copy, target);
	return true;
}

static void show_modules(const struct box *box, enum layer layer, bool has_network,
			 struct sandbox_plan *plan)
{
	auto_free char *dir = box_layer_dir(box, layer);
	auto_free char *copies = path_join(dir, modules_dir(has_network));
	auto_free char *prefix = box_layer_prefix(box, layer);
	auto_clear(strvec) struct strvec modules = STRVEC_INIT;
	list_modules(&modules, box, layer, copies);
	strvec_each (module, &modules)
		mount_copy(copies, module, prefix, plan);
}

/* Returns whether the layer has any. */
static bool show_programs(const struct box *box, enum layer layer, struct sandbox_plan *plan)
{
	auto_free char *dir = box_layer_dir(box, layer);
	auto_free char *copies = path_join(dir, ALTERED_DIR);
	auto_free char *prefix = box_layer_prefix(box, layer);
	bool has_any = false;
	for (size_t i = 0; i < COUNT(programs); i++)
		if (mount_copy(copies, programs[i], prefix, plan))
			has_any = true;
	return has_any;
}

void downloads_show(const struct box *box, bool has_network, struct sandbox_plan *plan)
{
	if (box->clean || !box_shows(box, LAYER_SUPPORT))
		return;
	auto_free char *support = box_layer_dir(box, LAYER_SUPPORT);
	auto_free char *libcurl = path_join(support, "downloads/libcurl.so");
	bool has_libcurl = path_exists(libcurl);
	bool needs_libcurl = false;
	array_each (row, &all_layers) {
		if (!may_have_cmake(box, row->layer) || !box_shows(box, row->layer))
			continue;
		show_modules(box, row->layer, has_network, plan);
		if (has_libcurl && show_programs(box, row->layer, plan))
			needs_libcurl = true;
	}
	if (needs_libcurl)
		sandbox_add(plan, MOUNT_READ_ONLY, libcurl, BOX_LIBCURL);
}
