/* The templates of `cudabox init` are data, so slips in them show only when one is used. */
#include "unit.h"

#include "config/profile.h"
#include "init/draft.h"
#include "init/template.h"
#include "recipe/matrix.h"
#include "util/embedded.h"

static void list_templates(struct strvec *names)
{
	for (const struct embedded *file = embedded_files; file->path; file++) {
		const char *name = text_after(file->path, "profiles/init/");
		if (name)
			strvec_push_owned(names, xstrndup(name, strcspn(name, ".")));
	}
}

static void list_systems(struct strvec *systems)
{
	strvec_split(systems, template_init_value("systems"), ",");
	strvec_push(systems, template_init_value("otherwise"));
}

/* Pushes each CLUE of a "KEY if CLUE" in the template. */
static void list_conditions(struct strvec *clues, const char *name)
{
	auto_free char *path = xasprintf("init/%s", name);
	array_each (section, profile_file(path)) {
		array_each (entry, section) {
			const char *condition = strstr(entry->key, " if ");
			if (condition)
				strvec_push_new(clues, condition + strlen(" if "));
		}
	}
}

TEST(every_template_is_of_a_listed_system_and_has_a_title)
{
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	auto_clear(strvec) struct strvec systems = STRVEC_INIT;
	const struct strvec no_clues = STRVEC_INIT;
	list_templates(&names);
	list_systems(&systems);
	strvec_each (name, &names)
		CU_ASSERT(same(name, "common") || strvec_has(&systems, name));
	strvec_each (system, &systems)
		CU_ASSERT_PTR_NOT_NULL(template_value(system, "template", "title", &no_clues));
}

TEST(every_condition_of_a_template_names_a_clue)
{
	auto_clear(strvec) struct strvec known = STRVEC_INIT;
	profile_section_names(&known, profile_file("clues"));
	strvec_pushl(&known, "subfolder", "git in a checkout", "no cuda", "old glibc",
		     "several files", "no gpu", "preset", "binary dir in source", "own cmake archs",
		     "crates", "cargo lock", "manifest elsewhere", "jetson", NULL);
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	auto_clear(strvec) struct strvec clues = STRVEC_INIT;
	list_templates(&names);
	strvec_each (name, &names)
		list_conditions(&clues, name);
	strvec_each (clue, &clues)
		EXPECT_TEXT(strvec_has(&known, clue) ? clue : NULL, clue);
}

static char *draft_for(const struct cpu_level *level, const char *system, const char *dir,
		       const char *clue, const char *glibc)
{
	auto_clear(scan) struct scan scan = {.system = xstrdup(system), .dir = xstrdup(dir)};
	strvec_pushl(&scan.clues, "cuda", clue, NULL);
	strvec_pushl(&scan.options, "USE_CUDA", "--with-cuda", NULL);
	strvec_push(&scan.arch_variables, "SM");
	strvec_push(&scan.programs, "main.cu");
	if (same(clue, "preset"))
		scan.preset.name = xstrdup("cuda");
	const struct gpus none = {.cuda = ""};
	return draft_recipe(&scan, (struct draft_source){0}, &none, glibc, level);
}

static char *draft(const char *system, const char *dir, const char *clue, const char *glibc)
{
	return draft_for(cpu_level(platform_default(), "x86-64-v2"), system, dir, clue, glibc);
}

/* A recipe that names no platform is for the host's. */
static const struct cpu_level *level_above_hosts_baseline(void)
{
	const struct cpu_level *level = cpu_level(platform_host(), "x86-64-v2");
	return level ? level : cpu_level(platform_host(), "armv8.2-a");
}

TEST(every_template_gives_a_valid_recipe_under_each_of_its_conditions)
{
	auto_clear(strvec) struct strvec systems = STRVEC_INIT;
	list_systems(&systems);
	strvec_each (system, &systems) {
		auto_clear(strvec) struct strvec clues = STRVEC_INIT;
		list_conditions(&clues, "common");
		list_conditions(&clues, system);
		strvec_each (clue, &clues) {
			auto_free char *text =
				draft_for(level_above_hosts_baseline(), system, ".", clue, "2.28");
			unit_write("recipe.ini", text);
			struct error err = ERROR_INIT;
			auto_clear(recipe) struct recipe recipe = RECIPE_INIT;
			auto_clear(matrix) struct matrix matrix = MATRIX_INIT;
			if (recipe_load(&recipe, "recipe.ini", &err) == 0)
				matrix_expand(&matrix, &recipe, &err);
			EXPECT_TEXT(err.message, "");
			CU_ASSERT(!strstr(text, "  ") && !strstr(text, " \n"));
		}
	}
}

TEST(a_name_from_the_project_is_never_taken_for_a_placeholder)
{
	auto_free char *text = draft("make", "@version@", "cuda", "2.28");
	EXPECT_PART(text, "build = cd @version@ && make -j$JOBS USE_CUDA=1");
}

TEST(a_host_with_an_old_glibc_gets_a_recipe_whose_outputs_run_on_it)
{
	auto_free char *text = draft("cmake", ".", "cuda", "2.27");
	EXPECT_PART(text, "\n\n[host]\nglibc = 2.17\ncpu = x86-64-v2 ; this host's level; lower it "
			  "for older processors\ntools = cmake, ninja\n\n[build]\n");
}
