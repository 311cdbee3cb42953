#include "init/draft.h"

#include "init/template.h"
#include "recipe/target.h"
#include "recipe/toolkit.h"
#include "util/file.h"

static const char *preferred(const char *key)
{
	return profile_value(profile("sources", "init"), key);
}

static void set_joined(struct template_facts *facts, const char *name, const struct strvec *items,
		       const char *separator)
{
	auto_free char *joined = strvec_join(items, separator);
	strvec_set(&facts->values, name, joined);
}

static void set_sorted_list(struct template_facts *facts, const char *name,
			    const struct strvec *items)
{
	auto_clear(strvec) struct strvec sorted = STRVEC_INIT;
	strvec_extend(&sorted, items);
	strvec_sort(&sorted);
	set_joined(facts, name, &sorted, ", ");
}

/* The scan's clues, and those that no pattern of clues.ini can find. */
static void add_clues(struct template_facts *facts, const struct scan *scan, const char *glibc)
{
	strvec_extend(&facts->clues, &scan->clues);
	if (!same(scan->dir, "."))
		strvec_push(&facts->clues, "subfolder");
	if (scan->is_checkout && scan_has(scan, "git"))
		strvec_push(&facts->clues, "git in a checkout");
	if (!scan_has(scan, "cuda") && !scan_has(scan, "cuda source") && !scan->libraries.count)
		strvec_push(&facts->clues, "no cuda");
	if (scan->preset.name)
		strvec_push(&facts->clues, "preset");
	if (scan->preset.binary_dir)
		strvec_push(&facts->clues, "binary dir in source");
	if (version_compare(glibc, "2.28") < 0)
		strvec_push(&facts->clues, "old glibc");
}

/* Whether the build will use the archs that its own files name, whatever the recipe says. */
static bool keeps_own_archs(const struct scan *scan)
{
	const char *keeps =
		template_value(scan->system, "template", "keeps_own_archs", &scan->clues);
	return scan->archs.count && same(keeps, "yes") && !scan_has(scan, "archs by version");
}

static bool is_for_jetson(const struct scan *scan)
{
	bool is_sure =
		scan_has(scan, "arch under no condition") || scan_has(scan, "own cmake archs");
	return is_sure && !scan->wanted_archs.count && keeps_own_archs(scan) &&
	       target_archs_are_jetsons(&scan->archs);
}

/* The archs for the recipe: those of this host's GPUs, or else one that the code compiles for. */
static void choose_archs(struct strvec *archs, struct template_facts *facts,
			 const struct scan *scan, const struct gpus *gpus)
{
	if (is_for_jetson(scan)) {
		strvec_push(&facts->clues, "jetson");
		strvec_each (arch, &scan->archs)
			if (target_arch_is_jetsons(arch))
				strvec_push_new(archs, arch);
		return;
	}
	/* A cell that wants a Jetson's arch names it by itself; the others could not have it. */
	strvec_each (arch, &scan->wanted_archs)
		if (!target_arch_is_jetsons(arch))
			strvec_push(archs, arch);
	if (archs->count || keeps_own_archs(scan))
		return;
	array_each (card, gpus) {
		auto_free char *arch = xasprintf("%d", card->arch);
		strvec_push_new(archs, arch);
	}
	bool names_own_archs = scan->archs.count && scan_has(scan, "archs by version");
	if (archs->count || (names_own_archs && same(scan->system, "make")))
		return;
	bool is_old = scan_has(scan, "old warp calls") && !scan_has(scan, "new warp calls");
	strvec_push(archs, preferred(is_old ? "old_arch" : "arch"));
	strvec_push(&facts->clues, "no gpu");
}

static void set_libraries(struct template_facts *facts, const struct scan *scan,
			  const char *version)
{
	struct toolkit toolkit;
	struct error ignored = ERROR_INIT;
	toolkit_find(&toolkit, version, &ignored);
	auto_clear(strvec) struct strvec libraries = STRVEC_INIT;
	auto_clear(strvec) struct strvec link_flags = STRVEC_INIT;
	strvec_each (library, &scan->libraries) {
		if (toolkit_has_library(&toolkit, library) && !same(library, "culibos"))
			strvec_push(&libraries, library);
		const char *flags = profile_value(profile("libraries", library), "link");
		if (flags)
			strvec_push(&link_flags, flags);
	}
	set_sorted_list(facts, "libraries", &libraries);
	set_joined(facts, "link_flags", &link_flags, " ");
}

static void set_tools(struct template_facts *facts, const struct scan *scan)
{
	auto_clear(strvec) struct strvec named = STRVEC_INIT;
	strvec_split(&named, template_value(scan->system, "template", "tools", &scan->clues), ",");
	strvec_each (tool, &scan->tools)
		strvec_push_new(&named, tool);
	bool needs_new_cmake =
		scan->least_cmake && version_compare(scan->least_cmake, preferred("cmake")) > 0;
	auto_clear(strvec) struct strvec tools = STRVEC_INIT;
	strvec_each (tool, &named) {
		if (same(tool, "cmake") && needs_new_cmake)
			strvec_pushf(&tools, "cmake >=%s", scan->least_cmake);
		else if (same(tool, "cmake") && scan_has(scan, "old cmake policy"))
			strvec_push(&tools, "cmake 3");
		else
			strvec_push(&tools, tool);
	}
	set_joined(facts, "tools", &tools, ", ");
}

static void set_python(struct template_facts *facts, const struct scan *scan,
		       const struct versions *versions)
{
	strvec_set(&facts->values, "python", versions->python.text);
	auto_clear(strvec) struct strvec imports = STRVEC_INIT;
	if (*versions->torch.text) {
		strvec_pushf(&imports, "torch==%s", versions->torch.text);
	} else if (scan_has(scan, "torch")) {
		auto_free char *range = strvec_join(&scan->python.torch_range, ",");
		strvec_pushf(&imports, "torch%s", range);
	}
	/* A wheel's backend gets what the project declares. */
	if (!same(scan->system, "wheel") || !scan_has(scan, "build requirements"))
		strvec_extend(&imports, &scan->modules);
	if (imports.count)
		strvec_push_new(&facts->clues, "python");
	set_joined(facts, "imports", &imports, "\n\t");
}

/* Sets the -D options. Of a project's options for one arch each, that of the first arch is on. */
static void set_definitions(struct template_facts *facts, const struct scan *scan,
			    const struct strvec *archs)
{
	auto_clear(strvec) struct strvec words = STRVEC_INIT;
	strvec_each (definition, &scan->definitions)
		strvec_pushf(&words, "-D%s", definition);
	strvec_each (name, &scan->arch_switches) {
		const char *last_word = strrchr(name, '_') + 1;
		if (archs->count && same(last_word + strspn(last_word, LETTERS), archs->items[0]))
			strvec_pushf(&words, "-D%s=ON", name);
	}
	set_joined(facts, "definitions", &words, " ");
}

/* This host's level, but no higher than the template allows. */
static void set_cpu(struct template_facts *facts, const struct scan *scan,
		    const struct cpu_level *level)
{
	auto_clear(strvec) struct strvec limits = STRVEC_INIT;
	strvec_split(&limits, template_value(scan->system, "template", "highest_cpu", &scan->clues),
		     ",");
	strvec_each (name, &limits) {
		const struct cpu_level *limit = cpu_level(level->platform, name);
		if (limit && limit->rank < level->rank)
			level = limit;
	}
	strvec_set(&facts->values, "cpu", level->name);
}

static void set_source(struct template_facts *facts, struct draft_source source)
{
	const char *address = source.address ? source.address : "";
	const char *quote = strpbrk(address, ";#,' ") ? "\"" : "";
	auto_free char *quoted = xasprintf("%s%s%s", quote, address, quote);
	strvec_set(&facts->values, "address", quoted);
	strvec_set(&facts->values, "rev", source.rev ? source.rev : "");
	strvec_set(&facts->values, "sha256", source.sha256 ? source.sha256 : "");
}

/* A path as a word of a command. Whatever its name, it starts no option and ends no line. */
static char *shell_word(const char *path)
{
	auto_free char *safe = xasprintf("%s%s", *path == '-' ? "./" : "", path);
	auto_free char *quoted = text_quoted(safe);
	struct strbuf word = STRBUF_INIT;
	strbuf_adds(&word, quoted);
	strbuf_replace(&word, "\n", "'$'\\n''");
	strbuf_replace(&word, "\r", "'$'\\r''");
	return strbuf_take(&word);
}

static void set_path(struct template_facts *facts, const char *name, const char *path)
{
	auto_free char *word = shell_word(path);
	strvec_set(&facts->values, name, word);
}

static void set_paths(struct template_facts *facts, const char *name, const struct strvec *paths)
{
	auto_clear(strvec) struct strvec words = STRVEC_INIT;
	strvec_each (path, paths)
		strvec_push_owned(&words, shell_word(path));
	set_joined(facts, name, &words, " ");
}

static void set_preset(struct template_facts *facts, const struct preset *preset)
{
	if (preset->name)
		set_path(facts, "preset_name", preset->name);
	if (preset->binary_dir)
		set_path(facts, "binary_dir", preset->binary_dir);
}

static void copy_facts(struct template_facts *copy, const struct template_facts *facts)
{
	strvec_extend(&copy->clues, &facts->clues);
	strvec_extend(&copy->values, &facts->values);
}

/* Sets `name` to the items, each as the template's section spells it. */
static void set_spelled(struct template_facts *facts, const char *name, const char *system,
			const char *section, const struct strvec *items)
{
	auto_clear(template_facts) struct template_facts with_item = {0};
	copy_facts(&with_item, facts);
	auto_clear(strvec) struct strvec words = STRVEC_INIT;
	strvec_each (item, items) {
		const char *spelling = template_value_for_item(system, section, item);
		if (!spelling || !*spelling)
			continue;
		strvec_set(&with_item.values, "item", item);
		strvec_push_owned(&words, template_fill(system, spelling, &with_item));
	}
	set_joined(facts, name, &words, " ");
}

/* The program's name without its ending, in /out; with a number if an earlier one has that. */
static char *output_of(const char *program, const struct strvec *earlier)
{
	const char *name = path_name(program);
	char *output = xasprintf("/out/%.*s", (int)(strrchr(name, '.') - name), name);
	if (strvec_has(earlier, output))
		replace_text(&output, xasprintf("%s-%zu", output, earlier->count));
	return output;
}

/* A sole program gets all files that have no main(); one of several gets those of its folder. */
static void list_programs_files(struct strvec *files, const struct scan *scan, const char *program)
{
	auto_free char *dir = path_dir(program);
	strvec_push(files, program);
	strvec_each (source, &scan->other_sources) {
		auto_free char *its_dir = path_dir(source);
		if (scan->programs.count == 1 || same(its_dir, dir))
			strvec_push(files, source);
	}
}

/* NULL if the template has no command for a program. */
static char *program_command(const struct template_facts *facts, const struct scan *scan,
			     const char *program, const char *output)
{
	auto_clear(strvec) struct strvec files = STRVEC_INIT;
	list_programs_files(&files, scan, program);
	auto_clear(template_facts) struct template_facts its = {0};
	copy_facts(&its, facts);
	set_path(&its, "output", output);
	set_paths(&its, "files", &files);
	if (files.count > 1)
		strvec_push(&its.clues, "several files");
	const char *command = template_value(scan->system, "each program", "command", &its.clues);
	return command ? template_fill(scan->system, command, &its) : NULL;
}

static void set_programs(struct template_facts *facts, const struct scan *scan)
{
	auto_clear(strvec) struct strvec outputs = STRVEC_INIT;
	auto_clear(strbuf) struct strbuf commands = STRBUF_INIT;
	strvec_each (program, &scan->programs) {
		auto_free char *output = output_of(program, &outputs);
		auto_free char *command = program_command(facts, scan, program, output);
		if (!command)
			break;
		strvec_push(&outputs, output);
		/* Each of several commands starts a line of its own. */
		if (scan->programs.count > 1)
			strbuf_adds(&commands, "\n\t");
		strbuf_adds(&commands, command);
	}
	strvec_set(&facts->values, "programs", commands.data);
}

struct versions draft_versions(const struct scan *scan, const struct gpus *gpus)
{
	auto_clear(template_facts) struct template_facts unused = {0};
	auto_clear(strvec) struct strvec archs = STRVEC_INIT;
	choose_archs(&archs, &unused, scan, gpus);
	strvec_extend(&archs, &scan->wanted_archs);
	if (keeps_own_archs(scan))
		strvec_extend(&archs, &scan->archs);
	return versions_choose(scan, &archs, gpus->cuda);
}

char *draft_recipe(const struct scan *scan, struct draft_source source, const struct gpus *gpus,
		   const char *glibc, const struct cpu_level *cpu)
{
	auto_clear(template_facts) struct template_facts facts = {0};
	add_clues(&facts, scan, glibc);
	auto_clear(strvec) struct strvec archs = STRVEC_INIT;
	choose_archs(&archs, &facts, scan, gpus);
	const struct versions versions = draft_versions(scan, gpus);
	strvec_set(&facts.values, "version", versions.cuda.text);
	set_sorted_list(&facts, "archs", &archs);
	set_cpu(&facts, scan, cpu);
	set_source(&facts, source);
	set_libraries(&facts, scan, versions.cuda.text);
	set_tools(&facts, scan);
	set_sorted_list(&facts, "packages", &scan->packages);
	set_python(&facts, scan, &versions);
	set_definitions(&facts, scan, &archs);
	set_preset(&facts, &scan->preset);
	set_path(&facts, "dir", scan->dir);
	strvec_set(&facts.values, "plain_dir", scan->dir);
	set_path(&facts, "cargo_manifest", scan->cargo_manifest ? scan->cargo_manifest : "");
	set_paths(&facts, "sources", &scan->other_sources);
	/* These come last, since their parts of the template may use any value above. */
	set_spelled(&facts, "options", scan->system, "each option", &scan->options);
	set_spelled(&facts, "arch_variables", scan->system, "each arch variable",
		    &scan->arch_variables);
	set_spelled(&facts, "crate_mirrors", "common", "each crate mirror", &scan->crate_mirrors);
	set_programs(&facts, scan);
	return template_recipe(scan->system, &facts);
}
