#include "record/kernel_table.h"

#include <stdlib.h>
#include <sys/param.h>

#include "config/profile.h"
#include "inspect/kernel_name.h"
#include "record/folder.h"
#include "record/kernel_list.h"

enum { NAME_LENGTH_MAX = 600 };
/* Each quarter of a multiprocessor has its own registers, and hands them out eight at a time. */
enum { WARP = 32, QUARTERS = 4, QUARTER_REGISTERS = 16384, REGISTER_UNIT = 8, USUAL_WARPS = 64 };
/* Growth matters if it is more than a tenth, and at least this much. */
enum { LEAST_SPILLS = 4, LEAST_STACK = 16, LEAST_SHARED = 128 };

static bool have_same_axes(const struct cell *a, const struct cell *b)
{
	auto_free char *first = strvec_join(&a->axes, "\n");
	auto_free char *second = strvec_join(&b->axes, "\n");
	return same(first, second) && same(a->python, b->python) && a->platform == b->platform;
}

/* The compiler and glibc may follow the toolkit. They count only if the grid has columns for them.
 */
static struct series *series_for(struct all_series *all, const struct results *results,
				 const struct cell *cell)
{
	auto_free char *column = results_column(results, cell);
	array_each (series, all)
		if (same(series->title, column) && have_same_axes(series->items[0]->cell, cell))
			return series;
	struct series *series = array_push(all);
	series->title = take_ptr(&column);
	return series;
}

static void series_clear(struct series *series)
{
	cleanup_free(&series->items);
	cleanup_free(&series->title);
}

void all_series_find(struct all_series *all, const struct results *results)
{
	array_each (result, results) {
		/* A cell that has failed its test or a check has outputs too. */
		auto_free char *manifest =
			result->folder ? path_join(result->folder, MANIFEST_FILE) : NULL;
		if (!result->cell->cuda || !manifest || !path_exists(manifest))
			continue;
		struct series *series = series_for(all, results, result->cell);
		series->items = array_grow(series->items, series->count, sizeof(void *));
		series->items[series->count++] = result;
	}
	size_t kept = 0;
	array_each (series, all) {
		results_sort_by_cuda(series->items, series->count);
		if (series->count > 1)
			all->items[kept++] = *series;
		else
			series_clear(series);
	}
	all->count = kept;
}

void all_series_clear(struct all_series *all)
{
	array_each (series, all)
		series_clear(series);
	cleanup_free(&all->items);
	all->count = 0;
}

unsigned kernel_warps(const struct kernel_usage *usage, const char *arch)
{
	const char *digits = arch + strcspn(arch, DIGITS);
	auto_free char *number = xstrndup(digits, strspn(digits, DIGITS));
	const char *listed = profile_value(profile("kernels", "warps"), number);
	uint64_t most = listed ? strtoul(listed, NULL, 10) : USUAL_WARPS;
	uint64_t given = roundup((uint64_t)MAX(usage->registers, 1), REGISTER_UNIT) * WARP;
	uint64_t warps = MIN(most, QUARTER_REGISTERS / given * QUARTERS);
	/* Only whole blocks run. */
	uint64_t block = howmany((uint64_t)usage->threads, WARP);
	return block && block <= warps ? warps - warps % block : warps;
}

static bool has_grown(uint64_t before, uint64_t after, uint64_t least)
{
	return after >= before + least && after * 10 > before * 11;
}

unsigned kernel_worsening(const struct kernel_usage *before, const struct kernel_usage *after,
			  const char *arch)
{
	unsigned worse = 0;
	/* Without a stack nothing can have spilled, whether or not the toolkit would say so. */
	bool can_compare_spills = (before->knows_spills || !before->stack) && after->knows_spills;
	if (can_compare_spills &&
	    has_grown(before->spills, after->spills, before->spills ? LEAST_SPILLS : 1))
		worse |= WORSE_SPILLS;
	if (has_grown(before->stack, after->stack, before->stack ? LEAST_STACK : 1))
		worse |= WORSE_STACK;
	if (after->registers > before->registers &&
	    kernel_warps(after, arch) < kernel_warps(before, arch))
		worse |= WORSE_REGISTERS;
	if (has_grown(before->shared, after->shared, LEAST_SHARED))
		worse |= WORSE_SHARED;
	return worse;
}

/* An output may be named after its toolkit, as libk-cu126.so is. */
static char *without_toolkit(const char *output, const struct cell *cell)
{
	const char *minor = cell->toolkit.minor.text;
	auto_clear(strbuf) struct strbuf no_dot = STRBUF_INIT;
	strbuf_adds(&no_dot, minor);
	strbuf_replace(&no_dot, ".", "");
	const struct short_text major = version_cut(minor, 1);
	const char *const versions[] = {minor, no_dot.data, major.text};
	static const char *const prefixes[] = {"cu", "cuda", "cuda-", "cuda_"};

	struct strbuf name = STRBUF_INIT;
	strbuf_adds(&name, output);
	for (size_t i = 0; i < COUNT(versions) * COUNT(prefixes); i++) {
		const char *prefix = prefixes[i % COUNT(prefixes)];
		auto_free char *old = xasprintf("%s%s", prefix, versions[i / COUNT(prefixes)]);
		auto_free char *any = xasprintf("%s*", prefix);
		strbuf_replace(&name, old, any);
	}
	return strbuf_take(&name);
}

struct filling {
	struct kernel_table *table;
	const struct series *series;
	size_t column;
};

/* NULL if the table is full. */
static struct kernel_row *row_for(const struct filling *filling, const struct listed_kernel *listed)
{
	struct kernel_table *table = filling->table;
	auto_free char *output =
		without_toolkit(listed->member, filling->series->items[filling->column]->cell);
	auto_free char *name = kernel_name_for_matching(listed->name);
	const char *const parts[] = {name, output, listed->kernel->arch};
	struct digest digest = DIGEST_INIT;
	for (size_t i = 0; i < COUNT(parts); i++)
		digest_add(&digest, parts[i], strlen(parts[i]) + 1);
	const struct sha256 key = digest_finish(&digest);

	const json_t *known = json_object_get(table->index, key.hex);
	if (known)
		return &table->items[json_integer_value(known)];
	if (table->count == KERNEL_ROWS_MAX)
		return NULL;
	json_object_set_new(table->index, key.hex, json_integer((json_int_t)table->count));
	struct kernel_row *row = array_push(table);
	*row = (struct kernel_row){
		.name = record_field(name, NAME_LENGTH_MAX),
		.output = record_field(output, NAME_LENGTH_MAX),
		.arch = xstrdup(listed->kernel->arch),
		.entries = xmalloc(filling->series->count * sizeof(*row->entries)),
		.width = filling->series->count,
	};
	return row;
}

static void add_kernel(const struct listed_kernel *listed, void *context)
{
	const struct filling *filling = context;
	struct kernel_row *row = row_for(filling, listed);
	if (!row) {
		auto_free char *gap =
			xasprintf("Only the first %d kernels are compared.", KERNEL_ROWS_MAX);
		strvec_push_new(&filling->table->gaps, gap);
		return;
	}
	struct kernel_entry *entry = &row->entries[filling->column];
	const struct kernel_usage *usage = &listed->kernel->usage;
	if (!entry->is_present)
		*entry = (struct kernel_entry){.is_present = true, .usage = *usage};
	entry->usage.registers = MAX(entry->usage.registers, usage->registers);
	entry->usage.stack = MAX(entry->usage.stack, usage->stack);
	entry->usage.spills = MAX(entry->usage.spills, usage->spills);
	entry->usage.shared = MAX(entry->usage.shared, usage->shared);
}

static void judge(struct kernel_row *row)
{
	const struct kernel_entry *before = NULL;
	for (struct kernel_entry *entry = row->entries; entry < row->entries + row->width;
	     entry++) {
		if (!entry->is_present)
			continue;
		if (before) {
			entry->worse = kernel_worsening(&before->usage, &entry->usage, row->arch);
			entry->before = before - row->entries;
			row->worse |= entry->worse;
		}
		before = entry;
	}
}

static const struct kernel_usage *newest_usage(const struct kernel_row *row)
{
	size_t column = row->width - 1;
	while (column && !row->entries[column].is_present)
		column--;
	return &row->entries[column].usage;
}

static int compare_rows(const void *a, const void *b)
{
	const struct kernel_row *first = a, *second = b;
	if (first->worse != second->worse)
		return first->worse > second->worse ? -1 : 1;
	const struct kernel_usage *ours = newest_usage(first), *theirs = newest_usage(second);
	if (ours->stack != theirs->stack)
		return ours->stack > theirs->stack ? -1 : 1;
	if (ours->registers != theirs->registers)
		return ours->registers > theirs->registers ? -1 : 1;
	int order = strcmp(first->name, second->name);
	if (!order)
		order = strcmp(first->output, second->output);
	return order ? order : strverscmp(first->arch, second->arch);
}

int kernel_table_make(struct kernel_table *table, const struct series *series, bool demangle,
		      struct error *err)
{
	table->index = json_object();
	struct filling filling = {.table = table, .series = series};
	const struct kernel_listener listener = {.listen = add_kernel,
						 .context = &filling,
						 .demangle = demangle,
						 .gaps = &table->gaps};
	for (; filling.column < series->count; filling.column++)
		if (kernel_list_write(series->items[filling.column], &listener, err) < 0)
			return -1;
	array_each (row, table)
		judge(row);
	if (table->count)
		qsort(table->items, table->count, sizeof(*table->items), compare_rows);
	return 0;
}

void kernel_table_clear(struct kernel_table *table)
{
	array_each (row, table) {
		cleanup_free(&row->name);
		cleanup_free(&row->output);
		cleanup_free(&row->arch);
		cleanup_free(&row->entries);
	}
	cleanup_free(&table->items);
	strvec_clear(&table->gaps);
	json_decref(table->index);
	*table = (struct kernel_table){0};
}
