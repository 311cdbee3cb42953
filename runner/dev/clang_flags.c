#include "dev/clang_flags.h"

#include "config/profile.h"
#include "dev/includes.h"
#include "dev/nvcc_options.h"
#include "record/folder.h"
#include "util/file.h"

enum { LIST_MAX = 1 << 16 };

/* The folders that a file of the support layer names, one in each line. */
static int read_folders(const struct clang_view *view, const char *name, struct strvec *folders,
			struct error *err)
{
	auto_free char *path = path_join(view->support, name);
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	auto_clear(strvec) struct strvec lines = STRVEC_INIT;
	if (file_read(path, LIST_MAX, &text, err) < 0)
		return -1;
	strvec_split(&lines, text.data, "\n");
	strvec_each (line, &lines) {
		char *host = path_map_locate(&view->map, line);
		if (host)
			strvec_push_owned(folders, host);
	}
	return folders->count ? 0 : fail(err, "%s names no folder of the compiler", path);
}

int clang_view_open(struct clang_view *view, const struct dev *dev, struct error *err)
{
	const struct box box = box_for_building(dev->box);
	auto_free char *out = path_join(dev->folder.tree, OUTPUTS_DIR);
	const struct box_visit visit = {.work = dev->folder.tree, .out = out, .jobs = 1};
	auto_clear(sandbox_plan) struct sandbox_plan plan = SANDBOX_PLAN_INIT;
	if (box_plan(&box, &visit, &plan, err) < 0)
		return -1;
	view->box = dev->box;
	view->located = json_object();
	path_map_read(&view->map, &box, &plan, dev->source.dir, NULL);
	auto_free char *support = box_layer_dir(&box, LAYER_SUPPORT);
	auto_free char *real_support = path_absolute(support);
	view->support = path_join(real_support, "share/clangd");

	auto_clear(strvec) struct strvec gcc = STRVEC_INIT;
	if (read_folders(view, "gcc-folder", &gcc, err) < 0)
		return -1;
	view->gcc_headers = xstrdup(gcc.items[0]);
	return read_folders(view, "c++-folders", &view->cxx_dirs, err);
}

void clang_view_clear(struct clang_view *view)
{
	path_map_clear(&view->map);
	json_decref(take_ptr(&view->located));
	cleanup_free(&view->support);
	cleanup_free(&view->gcc_headers);
	strvec_clear(&view->cxx_dirs);
}

char *clang_view_live(const struct clang_view *view, const char *host)
{
	const struct path_map *map = &view->map;
	const char *name = map->live && map->copy ? path_below(host, map->copy) : NULL;
	if (!name)
		return NULL;
	return *name ? path_join(map->live, name) : xstrdup(map->live);
}

/* The path need not be there: a build that has failed may make it later. NULL outside the box. */
static char *locate(const struct clang_view *view, const char *seen)
{
	const json_t *known = json_object_get(view->located, seen);
	if (known)
		return xstrdup(json_string_value(known));
	char *host = path_map_locate(&view->map, seen);
	auto_free char *dir = path_dir(seen);
	if (!host && !same(dir, seen)) {
		auto_free char *above = locate(view, dir);
		host = above ? path_join(above, path_name(seen)) : NULL;
	}
	json_object_set_new_nocheck(view->located, seen,
				    host ? json_string_nocheck(host) : json_null());
	return host;
}

/* One command, while it is being put into clang's words. */
struct translation {
	struct clang_flags *flags;
	const struct clang_view *view;
	const struct compile_command *command;
	enum language language;
};

static void add_host_folder(const struct translation *to, const char *option, const char *host)
{
	strvec_pushl(&to->flags->words, option, host, NULL);
	strvec_push(&to->flags->searched, host);
}

/* A folder of the source is two: the user's, and the copy with what the build has generated. */
static void add_folder(const struct translation *to, const char *option, const char *written)
{
	auto_free char *seen = path_join(to->command->dir, written);
	auto_free char *plain = path_normalize(seen);
	/* It is made of links that hold only in the box, to folders that are searched anyway. */
	if (same(plain, "/usr/include"))
		return;
	auto_free char *host = locate(to->view, seen);
	auto_free char *live = host ? clang_view_live(to->view, host) : NULL;
	/* The user's own build folder may have a namesake of the tree's, with older headers. */
	auto_free char *cmake_files = host ? path_join(host, "CMakeFiles") : NULL;
	bool tree_is_first = live && path_is_dir(cmake_files) && !same(live, to->view->map.live);
	if (tree_is_first)
		add_host_folder(to, option, host);
	if (live)
		add_host_folder(to, option, live);
	if (host && !tree_is_first)
		add_host_folder(to, option, host);
}

static void add_folders(const struct translation *to, const char *option, const char *list)
{
	auto_clear(strvec) struct strvec folders = STRVEC_INIT;
	strvec_split(&folders, list, ":");
	strvec_each (folder, &folders)
		add_folder(to, option, folder);
}

static void add_forced(const struct translation *to, const char *written)
{
	auto_free char *seen = path_join(to->command->dir, written);
	auto_free char *host = path_map_host(&to->view->map, seen);
	/* CMake's precompiled header names the real ones by the box's paths. */
	if (host && text_after(path_name(host), "cmake_pch.h")) {
		auto_clear(strvec) struct strvec names = STRVEC_INIT;
		includes_read(host, &names);
		strvec_each (name, &names)
			if (!text_after(path_name(name), "cmake_pch.h"))
				add_forced(to, name);
		return;
	}
	/* With a plain -include, clang would take gcc's FILE.gch in the place of the file. */
	strvec_pushl(&to->flags->words, "-Xclang", "-include", "-Xclang", host ? host : written,
		     NULL);
	if (host)
		strvec_push(&to->flags->forced, host);
}

static void add_standard(const struct translation *to, const char *name)
{
	bool is_of_cxx = strstr(name, "++") != NULL;
	if (is_of_cxx != (to->language != LANGUAGE_C))
		return;
	const char *older_name = profile_value(profile("clangd", "standards"), name);
	strvec_pushf(&to->flags->words, "-std=%s", older_name ? older_name : name);
}

/* If `**at` is the option, returns its value, and leaves `*at` on the last word of the two. */
static const char *take_value(char *const **at, const char *option)
{
	const char *rest = text_after(**at, option);
	if (!rest || *rest)
		return rest;
	return (*at)[1] ? *++*at : NULL;
}

static void add_option(const struct translation *to, char *const **at)
{
	static const char *const folder_options[] = {"-I", "-isystem", "-iquote", "-idirafter"};
	const char *word = **at, *value;
	for (size_t i = 0; i < COUNT(folder_options); i++) {
		if ((value = take_value(at, folder_options[i]))) {
			add_folder(to, folder_options[i], value);
			return;
		}
	}
	if (take_value(at, "-include-pch") || take_value(at, "-Xlinker") ||
	    take_value(at, "-Xassembler") || take_value(at, "-mllvm"))
		return;
	const struct ini_section *options = profile("clangd", "options");
	if ((value = take_value(at, "-include")) || (value = take_value(at, "-imacros")))
		add_forced(to, value);
	else if ((value = take_value(at, "-D")) || (value = text_after(word, "-Wp,-D")))
		strvec_pushf(&to->flags->words, "-D%s", value);
	else if ((value = take_value(at, "-U")))
		strvec_pushf(&to->flags->words, "-U%s", value);
	else if ((value = text_after(word, "-std=")) || (value = text_after(word, "--std=")))
		add_standard(to, value);
	else if (profile_matches(options, "keep", word) && !profile_matches(options, "drop", word))
		strvec_push(&to->flags->words, word);
}

static void add_project_options(const struct translation *to)
{
	auto_clear(strvec) struct strvec options = STRVEC_INIT;
	if (to->command->is_nvcc) {
		nvcc_options_respell(&to->command->options, &options);
	} else {
		strvec_each (word, &to->command->options)
			if (!same(word, "-Xclang") && !same(word, "-Xpreprocessor"))
				strvec_push(&options, word);
	}
	for (char *const *at = options.items; at && *at; at++)
		add_option(to, &at);
}

static bool is_at_least(const char *version, const char *least)
{
	return version_compare(version, least) >= 0;
}

/* The build's compiler and clangd each have their own. */
static const char *default_standard(const struct box *box, enum language language)
{
	const char *version = box->pins.of[LAYER_COMPILER]->version;
	bool is_gcc = same(box->cell->compiler.family, "gcc");
	if (language == LANGUAGE_C)
		return is_gcc && is_at_least(version, "15") ? "gnu23" : "gnu17";
	return is_at_least(version, is_gcc ? "11" : "16") ? "gnu++17" : "gnu++14";
}

static void add_defaults(const struct translation *to)
{
	const struct box *box = to->view->box;
	const struct ini_section *added = profile("clangd", "add");
	struct strvec *words = &to->flags->words;
	strvec_pushf(words, "--target=%s", box->cell->platform->triple);
	add_standard(to, default_standard(box, to->language));
	profile_list(words, added, "all");
	if (to->language != LANGUAGE_C)
		profile_list(words, added, "c++");
	else if (!is_at_least(box->cell->compiler.gcc.text, "14"))
		profile_list(words, added, "c_before_gcc_14");
}

static char *real_layer_dir(const struct box *box, enum layer layer)
{
	auto_free char *dir = box_layer_dir(box, layer);
	return path_absolute(dir);
}

static void add_nvcc_version(struct strvec *words, const struct box *box)
{
	static const char *const parts[] = {"MAJOR", "MINOR", "BUILD"};
	auto_clear(strvec) struct strvec numbers = STRVEC_INIT;
	strvec_split(&numbers, box->pins.of[LAYER_CUDA]->version, ".");
	for (size_t i = 0; i < COUNT(parts); i++)
		strvec_pushf(words, "-D__CUDACC_VER_%s__=%s", parts[i],
			     i < numbers.count ? numbers.items[i] : "0");
}

static void add_cuda(const struct translation *to)
{
	struct strvec *words = &to->flags->words;
	auto_free char *toolkit = real_layer_dir(to->view->box, LAYER_CUDA);
	profile_list(words, profile("clangd", "add"), "cuda");
	strvec_pushf(words, "--cuda-path=%s", toolkit);
	add_nvcc_version(words, to->view->box);
	strvec_push(words, "-include");
	strvec_push_owned(words, path_join(to->view->support, "clangd.cuh"));
}

static void add_layer_folder(const struct translation *to, const char *option, enum layer layer,
			     const char *name)
{
	if (!box_has(to->view->box, layer))
		return;
	auto_free char *dir = box_layer_dir(to->view->box, layer);
	auto_free char *path = path_join(dir, name);
	auto_free char *real = path_absolute(path);
	if (path_is_dir(real))
		strvec_pushl(&to->flags->words, option, real, NULL);
}

/* These options leave room for clang's own headers, after libstdc++'s and before glibc's. */
static void add_system_folders(const struct translation *to)
{
	const struct clang_view *view = to->view;
	struct strvec *words = &to->flags->words;
	if (to->command->is_nvcc || to->language == LANGUAGE_CUDA) {
		add_layer_folder(to, "-isystem", LAYER_CUDA, "include");
		add_layer_folder(to, "-isystem", LAYER_CUDA, "include/cccl");
	}
	add_folders(to, "-isystem", to->command->system_include_path);
	strvec_pushf(words, "-isystem%s/include", view->support);
	strvec_each (dir, &view->cxx_dirs)
		strvec_pushl(words, "-stdlib++-isystem", dir, NULL);
	add_layer_folder(to, "--sysroot", LAYER_BASE, view->box->cell->platform->sysroot);
	add_layer_folder(to, "-idirafter", LAYER_PACKAGES, "include");
	strvec_pushl(words, "-idirafter", view->gcc_headers, NULL);
}

/* A header that was generated beside the file is only in the copy. */
static void add_own_folder(const struct translation *to)
{
	auto_free char *dir = path_dir(to->command->source);
	auto_free char *host = locate(to->view, dir);
	auto_free char *live = host ? clang_view_live(to->view, host) : NULL;
	if (live)
		strvec_pushl(&to->flags->words, "-iquote", live, "-iquote", host, NULL);
}

void clang_flags_make(struct clang_flags *flags, const struct clang_view *view,
		      const struct compile_command *command, enum language language)
{
	const struct translation to = {flags, view, command, language};
	add_defaults(&to);
	if (language == LANGUAGE_CUDA && box_has(view->box, LAYER_CUDA))
		add_cuda(&to);
	add_own_folder(&to);
	add_project_options(&to);
	add_folders(&to, "-I", command->include_path);
	add_system_folders(&to);
}

void clang_flags_clear(struct clang_flags *flags)
{
	strvec_clear(&flags->words);
	strvec_clear(&flags->searched);
	strvec_clear(&flags->forced);
}
