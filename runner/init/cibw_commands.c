#include "init/cibw_commands.h"

#include "box/places.h"
#include "config/profile.h"
#include "init/shell_text.h"
#include "recipe/pip_list.h"
#include "recipe/requirements_file.h"
#include "recipe/torch.h"
#include "recipe/value.h"
#include "util/file.h"
#include "util/text.h"

#define AND " &&\n"
enum { SCRIPT_LIMIT = 1 << 20 };

static bool is_command_of(const char *kind, const char *word)
{
	return profile_matches(profile("cibuildwheel", "commands"), kind, word);
}

/* The option's commands. Items of a list are joined by "&&". */
static void list_commands(struct shell_commands *commands, const struct cibw_cell *cell,
			  const char *option)
{
	auto_clear(strvec) struct strvec scripts = STRVEC_INIT;
	cibw_texts(&scripts, cell->config, option, cell->identifier);
	strvec_each (script, &scripts) {
		if (commands->count)
			commands->items[commands->count - 1].needs_success = true;
		shell_split_commands(commands, script);
	}
}

/* Pushes a command's program and arguments, without what only starts it or redirects it. */
static void list_arguments(struct strvec *arguments, const char *command)
{
	auto_clear(strvec) struct strvec words = STRVEC_INIT;
	shell_split_words(&words, command);
	strvec_each (word, &words) {
		if (strchr("|>#", *word) || text_after(word, "2>") || text_after(word, "&>"))
			break;
		bool only_starts = same(word, "sudo") || same(word, "uv") || same(word, "-m") ||
				   same(word, "python") || same(word, "python3") ||
				   strchr(word, '=');
		if (arguments->count || !only_starts)
			strvec_push_owned(arguments, shell_unquoted(word, "$"));
	}
}

/* Takes away the program, and all up to its "install". False if it has no such argument. */
static bool keep_what_is_installed(struct strvec *arguments)
{
	while (arguments->count) {
		bool is_verb =
			same(arguments->items[0], "install") || same(arguments->items[0], "add");
		strvec_remove(arguments, 0);
		if (is_verb)
			return true;
	}
	return false;
}

static bool add_nvidias_package(const struct cibw_cell *cell, const char *package)
{
	auto_free char *with_version = xasprintf("%s-0", package);
	bool is_known = text_after(package, "cuda") != NULL;
	array_each (library, profile_file("libraries")) {
		auto_free char *stem = xasprintf("lib%s", library->name);
		if (profile_matches(library, "apt", with_version) || text_after(package, stem)) {
			strvec_push_new(&cell->scan->libraries, library->name);
			is_known = true;
		}
	}
	return is_known;
}

/* Has the scan get what stands for a distribution's package. False if nothing is known to. */
static bool add_package(const struct cibw_cell *cell, const char *package)
{
	if (add_nvidias_package(cell, package) || is_command_of("in_every_box", package))
		return true;
	const char *ending = strstr(package, "-dev");
	auto_free char *name =
		xstrndup(package, ending ? (size_t)(ending - package) : strlen(package));
	const char *bare = text_after(name, "lib");
	auto_free char *program = xasprintf("the program %s", name);
	auto_free char *found = xasprintf("the package %s", name);
	auto_free char *linked = xasprintf("-l%s", bare ? bare : name);
	return (!ending && scan_add_tool(cell->scan, program)) ||
	       scan_add_package(cell->scan, found) || scan_add_package(cell->scan, linked);
}

static void carry_packages(const struct cibw_cell *cell, const char *option, const char *command,
			   struct strvec *arguments)
{
	auto_clear(strvec) struct strvec known = STRVEC_INIT;
	if (!keep_what_is_installed(arguments))
		cibw_spare(cell->config, option, command, "a box has no package manager");
	strvec_each (package, arguments) {
		if (*package == '-')
			continue;
		if (add_package(cell, package))
			strvec_push(&known, package);
		else
			cibw_lose(cell->config, option, package,
				  "if the build needs this package, name conda-forge's in [host]");
	}
	auto_free char *list = strvec_join(&known, " ");
	if (known.count)
		cibw_spare(cell->config, option, list,
			   "[cuda] and [host] stand for these packages");
}

/* A path as `pip` takes it, from the source's top. */
static char *path_in_source(const struct cibw_cell *cell, const char *written)
{
	auto_free char *path = cibw_with_box_paths(cell, written);
	const char *below = path_below(path, BOX_SOURCE);
	return xstrdup(below ? below : path);
}

static bool is_requirement(const char *text)
{
	auto_clear(strvec) struct strvec items = STRVEC_INIT;
	struct error ignored = ERROR_INIT;
	auto_free char *name = xstrndup(text, strcspn(text, ";"));
	return strspn(text, LETTERS DIGITS) && !strpbrk(text, "$#\r\n") && !strchr(name, '/') &&
	       value_requirements(&items, text, &ignored) == 0;
}

static bool pip_takes(const char *line, const char *dir)
{
	auto_clear(strvec) struct strvec items = STRVEC_INIT;
	struct error ignored = ERROR_INIT;
	return pip_list_parse(&items, line, dir, &ignored) == 0;
}

/* A recipe's -r starts from its own folder. Where that cannot serve, it gets the file's lines. */
static void carry_requirements_file(const struct cibw_cell *cell, const char *option,
				    const char *path, struct strvec *wheels)
{
	auto_free char *top = path_absolute(cell->source.top);
	auto_free char *joined = path_join(top, path);
	auto_free char *real = path_absolute(joined);
	auto_clear(requirements_file) struct requirements_file file = {0};
	struct error ignored = ERROR_INIT;
	if (!path_below(real, top) || requirements_file_read(&file, real, &ignored) < 0) {
		cibw_lose(cell->config, option, path, "the source has no such requirements file");
		return;
	}
	const char *folder = cell->source.from_recipe;
	auto_free char *from_top = xasprintf("-r %s", path);
	if (folder && pip_takes(from_top, top)) {
		auto_free char *from_afar = xasprintf("-r %s/%s", folder, path);
		strvec_push_new(wheels, same(folder, ".") ? from_top : from_afar);
		return;
	}
	array_each (line, &file) {
		const char *hashes = strstr(line->text, " --hash");
		auto_free char *text = text_trimmed(
			line->text, hashes ? (size_t)(hashes - line->text) : strlen(line->text));
		if (is_requirement(text))
			strvec_push_new(wheels, text);
		else
			cibw_lose(cell->config, path, text, "only plain requirements are copied");
	}
}

void cibw_carry_wheels(const struct cibw_cell *cell, const char *option,
		       const struct strvec *arguments, struct strvec *wheels)
{
	for (size_t i = 0; i < arguments->count; i++) {
		const char *word = arguments->items[i], *next = arguments->items[i + 1];
		bool takes_next = next && is_command_of("pip_options_with_value", word);
		auto_free char *whole = takes_next ? xasprintf("%s %s", word, next) : xstrdup(word);
		if (takes_next)
			i++;
		const char *file =
			text_after(whole, text_after(whole, "--") ? "--requirement" : "-r");
		if (file && !strpbrk(file, "$#\r\n") && !strstr(file, "://")) {
			auto_free char *path = path_in_source(cell, file + strspn(file, " ="));
			carry_requirements_file(cell, option, path, wheels);
		} else if (is_requirement(whole)) {
			auto_free char *name = requirement_name(whole);
			if (!same(name, "pip"))
				strvec_push_new(wheels, whole);
		} else if (!is_command_of("pip_options_of_no_effect", whole)) {
			cibw_lose(cell->config, option, whole,
				  "'pip' takes names and -r FILE, and 'pip_index' an index");
		}
	}
}

/* The command, and after it the project's shell scripts that it names. */
static char *with_scripts(const struct cibw_cell *cell, const char *command)
{
	struct strbuf text = STRBUF_INIT;
	strbuf_addf(&text, "%s\n", command);
	auto_clear(strvec) struct strvec words = STRVEC_INIT;
	shell_arguments(&words, command);
	strvec_each (word, &words) {
		auto_free char *written = path_in_source(cell, word);
		auto_free char *path = path_normalize(written);
		auto_clear(strbuf) struct strbuf script = STRBUF_INIT;
		if (!tree_read_file(cell->tree, path, SCRIPT_LIMIT, &script))
			continue;
		auto_clear(strvec) struct strvec lines = STRVEC_INIT;
		if (text_ends_with(path, "sh") || text_after(script.data, "#!"))
			strvec_split(&lines, script.data, "\n");
		strvec_each (line, &lines)
			if (*line != '#')
				strbuf_addf(&text, "%s\n", line);
	}
	return strbuf_take(&text);
}

/* Whether it installs packages or wheels, which the recipe then has in its place. */
static bool carry_installation(const struct cibw_cell *cell, const char *option,
			       const struct shell_command *whole, struct strvec *wheels)
{
	const char *command = whole->text;
	auto_clear(strvec) struct strvec arguments = STRVEC_INIT;
	list_arguments(&arguments, command);
	if (!arguments.count || whole->is_compound)
		return false;
	const char *program = path_name(arguments.items[0]);
	if (is_command_of("installers", program)) {
		cibw_find_cuda(cell, command);
		carry_packages(cell, option, command, &arguments);
	} else if (is_command_of("repositories", program)) {
		cibw_spare(cell->config, option, command, "a box has no package manager");
	} else if (text_after(program, "pip") && !same(program, "pipx") &&
		   keep_what_is_installed(&arguments)) {
		cibw_carry_wheels(cell, option, &arguments, wheels);
	} else {
		return false;
	}
	return true;
}

static void add_to_script(struct strbuf *script, const struct shell_command *command)
{
	/* After a here-document or a comment, "&&" would be part of that. */
	bool is_chained = command->needs_success && !command->is_compound;
	strbuf_addf(script, "%s%s", command->text, is_chained ? AND : "\n");
}

static char *finish_script(const struct cibw_cell *cell, struct strbuf *script)
{
	if (script->len)
		strbuf_truncate(script,
				script->len -
					strlen(text_ends_with(script->data, AND) ? AND : "\n"));
	return cibw_with_box_paths(cell, script->data);
}

char *cibw_carry_commands(const struct cibw_cell *cell, const char *option, struct strvec *wheels)
{
	auto_clear(shell_commands) struct shell_commands commands = {0};
	list_commands(&commands, cell, option);
	auto_clear(strbuf) struct strbuf script = STRBUF_INIT;
	bool lacks_download = false;
	array_each (command, &commands) {
		if (carry_installation(cell, option, command, wheels))
			continue;
		auto_free char *all = with_scripts(cell, command->text);
		if (cibw_fits("network", all)) {
			bool has_cuda = cibw_find_cuda(cell, all);
			cibw_lose(
				cell->config, option, command->text,
				has_cuda ? "it needs a network. [cuda] stands for the CUDA in it"
					 : "it needs a network; use [host], [fetch] or 'prefetch'");
			lacks_download = true;
		} else if (lacks_download) {
			cibw_lose(cell->config, option, command->text,
				  "it may need what an earlier command downloads");
		} else if (cibw_fits("system", command->text)) {
			cibw_lose(cell->config, option, command->text,
				  "a box's system folders are read-only, and not the image's");
		} else {
			add_to_script(&script, command);
		}
	}
	return finish_script(cell, &script);
}

char *cibw_carry_test_command(const struct cibw_cell *cell, struct strvec *wheels)
{
	const char *option = "test-command";
	auto_clear(shell_commands) struct shell_commands commands = {0};
	list_commands(&commands, cell, option);
	auto_clear(strbuf) struct strbuf script = STRBUF_INIT;
	array_each (command, &commands) {
		if (carry_installation(cell, option, command, wheels))
			continue;
		/* Only the program counts, since "pytest -k conda" needs no network. */
		auto_free char *program = xstrndup(command->text, strcspn(command->text, " \t"));
		if (cibw_fits("network", program))
			cibw_lose(cell->config, option, command->text, "a test has no network");
		else
			add_to_script(&script, command);
	}
	return finish_script(cell, &script);
}

/* Whether a wheel of cudabox's never holds the library, unless `bundle` names it. */
static bool is_left_out(const char *excluded)
{
	auto_free char *name = xasprintf("%.*s.so", (int)strcspn(excluded, ".*"), excluded);
	array_each (section, profile_file("python"))
		if (profile_matches(section, "libraries", name) &&
		    (profile_value(section, "wheel") || same(section->name, "torch")))
			return true;
	return is_command_of("driver_libraries", name);
}

static void check_auditwheel(const struct cibw_cell *cell, const char *option,
			     const struct strvec *arguments)
{
	const char *before = NULL;
	strvec_each (word, arguments) {
		const char *excluded =
			same(before, "--exclude") ? word : text_after(word, "--exclude=");
		before = word;
		if (excluded && is_left_out(excluded))
			cibw_spare(cell->config, option, "--exclude",
				   "the driver, CUDA's libraries and torch's stay out of a wheel");
		else if (excluded)
			cibw_lose(cell->config, option, excluded,
				  "it cannot be excluded; if the wheel loads it, it is bundled");
		else if (*word == '-' && !is_command_of("auditwheel_options_of_no_effect", word))
			cibw_lose(cell->config, option, word, "cudabox's repair takes no options");
	}
}

void cibw_check_repair(const struct cibw_cell *cell)
{
	const char *option = "repair-wheel-command";
	auto_json json_t *values = cibw_values(cell->config, option, cell->identifier);
	auto_clear(shell_commands) struct shell_commands commands = {0};
	list_commands(&commands, cell, option);
	if (json_array_size(values) && !commands.count)
		cibw_lose(cell->config, option, "\"\"",
			  "every wheel is repaired, but CUDA's libraries stay out of it");
	array_each (command, &commands) {
		auto_clear(strvec) struct strvec arguments = STRVEC_INIT;
		list_arguments(&arguments, command->text);
		if (arguments.count && same(arguments.items[0], "auditwheel") &&
		    !command->is_compound)
			check_auditwheel(cell, option, &arguments);
		else
			cibw_lose(cell->config, option, command->text,
				  "cudabox repairs and audits the wheel itself");
	}
}
