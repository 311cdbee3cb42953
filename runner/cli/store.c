#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "cell/edits.h"
#include "cli/command.h"
#include "cli/table.h"
#include "config/scalar.h"
#include "store/hold.h"
#include "store/integrity.h"
#include "store/inventory.h"
#include "store/ownership.h"
#include "util/console.h"
#include "util/file.h"
#include "util/text.h"

enum { LARGEST_SHOWN = 10, FOREIGN_SHOWN = 10, DEFAULT_DAYS = 30, DAY = 24 * 3600 };
/* How much of an entry's name is shown: a label says the rest, so then a digest's start will do. */
enum { DIGEST_SHOWN = 16, UNLABELLED_SHOWN = 200 };

static json_t *holdings_to_json(const struct inventory *inventory)
{
	json_t *list = json_array();
	array_each (holding, inventory)
		json_array_append_new(
			list, json_pack("{s:o, s:o, s:o, s:I, s:f}", "entry",
					json_text(holding->entry), "path", json_text(holding->path),
					"label", json_text(holding->label), "bytes",
					(json_int_t)holding->bytes, "used", holding->used));
	return list;
}

/* Prints a command's JSON if that is asked, and says what in the store is not cudabox's. */
static void conclude(const struct invocation *invocation, json_t *json,
		     void (*print)(const char *format, ...))
{
	auto_clear(strvec) struct strvec foreign = STRVEC_INIT;
	ownership_list_foreign(invocation->store->settings, &foreign);
	if (given(invocation, OPTION_JSON)) {
		json_object_set_new(json, "foreign", json_texts(&foreign));
		json_print(json);
		return;
	}
	if (foreign.count)
		print("Not made by cudabox, so left alone and not counted:");
	for (size_t i = 0; i < foreign.count && i < FOREIGN_SHOWN; i++) {
		auto_free char *path = text_printable(foreign.items[i], strlen(foreign.items[i]));
		print("  %s", path);
	}
	if (foreign.count > FOREIGN_SHOWN)
		print("  and %zu more, which --json lists", foreign.count - FOREIGN_SHOWN);
}

/* Adds "held" to the JSON, and prints it unless the JSON is asked for. */
static void show_holders(const struct invocation *invocation, json_t *json,
			 void (*print)(const char *format, ...))
{
	auto_clear(holders) struct holders holders = {0};
	hold_list_holders(invocation->store->settings, &holders);
	json_t *held = json_ensure(json, "held", json_array);
	auto_clear(table) struct table table = {.columns = 2};
	array_each (holder, &holders) {
		if (!holder->entries.count)
			continue;
		json_array_append_new(held, json_pack("{s:o, s:s, s:o, s:o}", "folder",
						      json_text(holder->folder), "by",
						      holder->host ? "exec" : "env", "host",
						      json_text(holder->host), "entries",
						      json_texts(&holder->entries)));
		auto_free char *why = holder->host ? xasprintf("'exec' on %s", holder->host)
						   : xstrdup("named by 'env', until you remove it");
		auto_free char *folder = text_printable(holder->folder, strlen(holder->folder));
		table_row(&table, folder, why);
	}
	if (!json_array_size(held) || given(invocation, OPTION_JSON))
		return;
	print("gc spares the libraries of these cells' folders:");
	table_print(&table, "  ", print);
}

static int compare_largest_first(const void *a, const void *b)
{
	const struct holding *first = a, *second = b;
	if (first->bytes == second->bytes)
		return 0;
	return first->bytes > second->bytes ? -1 : 1;
}

static void print_largest(struct inventory *inventory, size_t most)
{
	auto_clear(table) struct table table = {.columns = 3};
	if (inventory->count)
		qsort(inventory->items, inventory->count, sizeof(struct holding),
		      compare_largest_first);
	for (size_t i = 0; i < inventory->count && i < most; i++) {
		const struct holding *holding = &inventory->items[i];
		size_t shown = UNLABELLED_SHOWN;
		if (*holding->label)
			shown = strcspn(holding->entry, "/") + strlen("/") + DIGEST_SHOWN;
		auto_free char *entry = xasprintf("%.*s", (int)shown, holding->entry);
		table_row(&table, text_size(holding->bytes).text, entry, holding->label);
	}
	table_print(&table, "  ", console_result);
}

static void print_areas(const struct inventory *inventory)
{
	static const struct {
		const char *name, *about;
	} areas[] = {{STORE_ARCHIVES, "downloads"},
		     {STORE_TREES, "the same, unpacked"},
		     {STORE_LAYERS, "parts of boxes, which share the trees' files"},
		     {STORE_CACHES, "the solver's and the compilers'"},
		     {STORE_PARTIAL, "downloads to resume"},
		     {WORK_FAILED, "trees of failed builds; gc spares those that you have edited"},
		     {WORK_BUILT, "trees of builds that passed, for their next test"},
		     {WORK_SOURCES, "source files that no tree holds any more"},
		     {WORK_SHELL, "what shells left in /out; gc spares these"}};
	auto_clear(table) struct table table = {.columns = 4};
	for (size_t i = 0; i < COUNT(areas); i++) {
		uint64_t bytes = 0;
		size_t count = 0;
		array_each (holding, inventory) {
			if (path_below(holding->entry, areas[i].name)) {
				bytes += holding->bytes;
				count++;
			}
		}
		auto_free char *number = xasprintf("%zu", count);
		if (count)
			table_row(&table, text_size(bytes).text, number, areas[i].name,
				  areas[i].about);
	}
	table_print(&table, "  ", console_result);
}

static void print_info(const struct settings *settings, struct inventory *inventory)
{
	console_result(BOLD "%s" PLAIN ": %s", settings->store,
		       text_size(inventory_bytes(inventory)).text);
	print_areas(inventory);
	if (inventory->count)
		console_result("The largest:");
	print_largest(inventory, LARGEST_SHOWN);
	if (settings->shared)
		console_result("It also reads the shared store %s.", settings->shared);
}

static int info(const struct invocation *invocation)
{
	const struct settings *settings = invocation->store->settings;
	auto_clear(inventory) struct inventory inventory = {0};
	inventory_take(&inventory, settings);
	auto_json json_t *json = json_pack(
		"{s:o, s:o, s:I, s:o}", "store", json_text(settings->store), "shared",
		json_text(settings->shared), "bytes", (json_int_t)inventory_bytes(&inventory),
		"entries", holdings_to_json(&inventory));
	if (!given(invocation, OPTION_JSON))
		print_info(settings, &inventory);
	show_holders(invocation, json, console_result);
	conclude(invocation, json, console_result);
	return EXIT_DONE;
}

static int check(const struct invocation *invocation, struct error *err)
{
	auto_clear(findings) struct findings findings = {0};
	if (store_begin(invocation->store, err) < 0 ||
	    integrity_check(invocation->store, &findings, err) < 0)
		return -1;
	auto_clear(strvec) struct strvec damaged = STRVEC_INIT;
	strvec_extend(&damaged, &findings.removed);
	strvec_extend(&damaged, &findings.shunned);
	strvec_each (finding, &damaged)
		console_line(RED "damaged:" PLAIN " %s", finding);
	if (findings.removed.count)
		console_line("%zu of %zu entries were damaged, and are removed; the next run gets "
			     "them anew",
			     findings.removed.count, findings.checked);
	if (findings.shunned.count)
		console_line(
			"%zu of %zu entries are damaged in the shared store; your runs now get "
			"their own.\nAsk the owner of %s to run 'cudabox store check'.",
			findings.shunned.count, findings.checked,
			invocation->store->settings->shared);
	if (!damaged.count)
		console_line("all %zu entries are sound", findings.checked);
	auto_json json_t *json = json_pack("{s:I, s:o}", "checked", (json_int_t)findings.checked,
					   "damaged", json_texts(&damaged));
	conclude(invocation, json, console_line);
	return damaged.count ? EXIT_FAILED : EXIT_DONE;
}

/* Reads a number, perhaps with a fraction. Returns what follows it, or NULL if there is none. */
static const char *read_number(const char *text, double *number)
{
	size_t length = strspn(text, DIGITS ".");
	auto_free char *digits = xstrndup(text, length);
	*number = strtod(digits, NULL);
	if (!version_is_valid(digits, 1, 2))
		return NULL;
	return text + length + strspn(text + length, " ");
}

/* Multiplies the number by a unit such as "B", "k", "MB" or "GiB". False if it is none. */
static bool apply_unit(double *number, const char *unit)
{
	/* A number with no unit could be meant as gigabytes, and would empty the store. */
	if (!*unit)
		return *number == 0;
	static const char prefixes[] = "kmgt";
	const char *prefix = strchr(prefixes, tolower((unsigned char)*unit));
	if (prefix) {
		unit++;
		int factor = 1000;
		if (*unit == 'i') {
			factor = 1024;
			unit++;
		}
		for (const char *each = prefixes; each <= prefix; each++)
			*number *= factor;
	}
	return !*unit || strcasecmp(unit, "b") == 0;
}

static int read_size(const char *text, uint64_t *bytes, struct error *err)
{
	double number;
	const char *unit = read_number(text, &number);
	if (!unit || !apply_unit(&number, unit))
		return fail_usage(err, "--max-size takes a size such as 20G or 500M, not '%s'",
				  text);
	*bytes = number < 1e18 ? (uint64_t)number : UINT64_MAX;
	return 0;
}

static int read_gc_options(struct gc_options *options, const struct invocation *invocation,
			   struct error *err)
{
	const char *age = given_value(invocation, OPTION_OLDER_THAN, NULL);
	const char *size = given_value(invocation, OPTION_MAX_SIZE, NULL);
	/* With --max-size alone there is no limit on age. */
	double days = size ? -1 : DEFAULT_DAYS;
	const char *unit = age ? read_number(age, &days) : "";
	if (!same(unit, "") && !same(unit, "d") && !same(unit, "days"))
		return fail_usage(err, "--older-than takes a number of days, not '%s'", age);
	*options = (struct gc_options){.older_than = days * DAY,
				       .max_bytes = UINT64_MAX,
				       .dry_run = given(invocation, OPTION_DRY_RUN),
				       .is_edited = edits_are_unmarked};
	return size ? read_size(size, &options->max_bytes, err) : 0;
}

static void print_kept(const struct inventory *kept)
{
	auto_clear(table) struct table table = {.columns = 2};
	if (kept->count)
		console_line("Kept, since you worked in them by hand; remove them yourself:");
	array_each (holding, kept)
		table_row(&table, text_size(holding->bytes).text, holding->path);
	table_print(&table, "  ", console_line);
}

static int gc(const struct invocation *invocation, struct error *err)
{
	struct gc_options options;
	if (read_gc_options(&options, invocation, err) < 0)
		return -1;
	if (!options.dry_run && store_begin_removing(invocation->store, err) < 0)
		return -1;
	auto_clear(inventory) struct inventory removed = {0};
	auto_clear(inventory) struct inventory kept = {0};
	if (inventory_collect(&removed, &kept, invocation->store, &options, err) < 0)
		return -1;

	auto_json json_t *json =
		json_pack("{s:b, s:I, s:o, s:o}", "dry_run", options.dry_run, "bytes",
			  (json_int_t)inventory_bytes(&removed), "entries",
			  holdings_to_json(&removed), "kept", holdings_to_json(&kept));
	if (options.dry_run && !given(invocation, OPTION_JSON))
		print_largest(&removed, SIZE_MAX);
	console_line("%s %zu entr%s, %s", options.dry_run ? "would remove" : "removed",
		     removed.count, removed.count == 1 ? "y" : "ies",
		     text_size(inventory_bytes(&removed)).text);
	print_kept(&kept);
	show_holders(invocation, json, console_line);
	conclude(invocation, json, console_line);
	return EXIT_DONE;
}

static int run(const struct invocation *invocation, struct error *err)
{
	enum { INFO, CHECK, GC };
	static const char *const actions[] = {
		[INFO] = "info", [CHECK] = "check", [GC] = "gc", NULL};
	int action = scalar_choice(invocation->operands.items[0], actions, err);
	if (action < 0)
		return -1;
	if (action == GC)
		return gc(invocation, err);
	if (given(invocation, OPTION_OLDER_THAN) || given(invocation, OPTION_MAX_SIZE) ||
	    given(invocation, OPTION_DRY_RUN))
		return fail_usage(err, "--older-than, --max-size and --dry-run are for 'store gc'");
	if (action == CHECK)
		return check(invocation, err);
	return info(invocation);
}

const struct command command_store = {
	.name = "store",
	.operands = "info|check|gc",
	.summary = "Show the store's size, check its integrity, or clean it up",
	.details = "'check' removes what is damaged, and then exits with 1; the next run gets it "
		   "anew,\n"
		   "and builds again what was built from it.\n"
		   "'gc' never removes what a running cudabox or 'exec' uses, or what 'env' has "
		   "named.\n"
		   "Neither removes what cudabox did not make.",
	.options = TAKES(OLDER_THAN) | TAKES(MAX_SIZE) | TAKES(DRY_RUN) | TAKES(JSON),
	.least = 1,
	.most = 1,
	.run = run,
};
