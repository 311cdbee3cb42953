/*
 * The part of report.html that compares kernels across toolkits. Reading all outputs takes time, so
 * the part is kept in the output folder, and made again only when one of its cells has changed.
 */
#include <sys/param.h>

#include "record/folder.h"
#include "record/kernel_table.h"
#include "record/report.h"
#include "util/interrupt.h"
#include "util/replace.h"
#include "util/worker.h"

#define KEPT_FILE ".cudabox-kernels"

/* ALL_ENTRIES is shared among the tables. An entry is one kernel with one toolkit. */
enum { ALL_ENTRIES = 3000, ROWS_MAX = 200, ROWS_MIN = 10, NAME_SHOWN = 110, GAPS_SHOWN = 5 };
enum { KEPT_MAX = 64 << 20 };

static const char *toolkit_of(const struct series *series, size_t column)
{
	return series->items[column]->cell->cuda;
}

static void add_name(struct strbuf *text, const struct kernel_row *row)
{
	auto_free char *shown = record_field(row->name, NAME_SHOWN);
	if (same(shown, row->name))
		report_markup(text, "<code>%s</code>", shown);
	else
		report_markup(text, "<code title=\"%s\">%s</code>", row->name, shown);
	report_markup(text, "<small>%s in %s</small>", row->arch, row->output);
}

static void add_reasons(struct strbuf *text, const struct series *series,
			const struct kernel_row *row, size_t column)
{
	const struct kernel_entry *entry = &row->entries[column];
	const struct kernel_usage *old = &row->entries[entry->before].usage, *new = &entry->usage;
	auto_clear(strvec) struct strvec reasons = STRVEC_INIT;
	if (entry->worse & WORSE_SPILLS)
		strvec_push(&reasons, old->spills ? "spills more" : "starts to spill");
	if (entry->worse & WORSE_STACK)
		strvec_pushf(&reasons, "has %u bytes of stack, up from %u", new->stack, old->stack);
	if (entry->worse & WORSE_REGISTERS)
		strvec_pushf(&reasons, "takes %u registers, so an SM holds %u warps, down from %u",
			     new->registers, kernel_warps(new, row->arch),
			     kernel_warps(old, row->arch));
	if (entry->worse & WORSE_SHARED)
		strvec_pushf(&reasons, "takes %u bytes of shared memory, up from %u", new->shared,
			     old->shared);
	auto_free char *joined = strvec_join(&reasons, "; ");
	report_markup(text, "<small class=\"bad\">With %s it %s</small>",
		      toolkit_of(series, column), joined);
}

static void add_number(struct strbuf *text, uint32_t number, bool is_worse)
{
	if (is_worse)
		strbuf_addf(text, "<td class=\"bad\"><b>%u</b>", number);
	else
		strbuf_addf(text, "<td%s>%u", number ? "" : " class=\"soft\"", number);
}

static void add_entry(struct strbuf *text, const struct kernel_entry *entry)
{
	const struct kernel_usage *usage = &entry->usage;
	if (!entry->is_present) {
		strbuf_adds(text, "<td class=\"soft\">&ndash;<td><td><td>");
		return;
	}
	add_number(text, usage->registers, entry->worse & WORSE_REGISTERS);
	if (usage->knows_spills || !usage->stack)
		add_number(text, usage->spills, entry->worse & WORSE_SPILLS);
	else
		strbuf_adds(text, "<td class=\"soft\">?");
	add_number(text, usage->stack, entry->worse & WORSE_STACK);
	add_number(text, usage->shared, entry->worse & WORSE_SHARED);
}

static void add_rows(struct strbuf *text, const struct series *series,
		     const struct kernel_row *rows, size_t count)
{
	strbuf_adds(text, "<div class=\"wide\"><table class=\"kernels\">\n"
			  "<thead><tr><th rowspan=\"2\">Kernel");
	for (size_t column = 0; column < series->count; column++)
		report_markup(text, "<th colspan=\"4\">CUDA %s", toolkit_of(series, column));
	strbuf_adds(text, "\n<tr>");
	for (size_t column = 0; column < series->count; column++)
		strbuf_adds(text, "<td>Regs<td>Spills<td>Stack<td>Shared");
	strbuf_adds(text, "\n<tbody>\n");
	for (const struct kernel_row *row = rows; row < rows + count; row++) {
		strbuf_adds(text, "<tr><th>");
		add_name(text, row);
		for (size_t column = 0; column < series->count; column++)
			if (row->entries[column].worse)
				add_reasons(text, series, row, column);
		for (size_t column = 0; column < series->count; column++)
			add_entry(text, &row->entries[column]);
		strbuf_addc(text, '\n');
	}
	strbuf_adds(text, "</table></div>\n");
}

static void add_omission(struct strbuf *text, size_t shown, size_t all)
{
	if (shown < all)
		strbuf_addf(text,
			    "<p class=\"soft\">%zu more are in each cell's " KERNELS_FILE ".</p>\n",
			    all - shown);
}

static void add_verdict(struct strbuf *text, const struct series *series,
			const struct kernel_table *table, size_t worse)
{
	auto_clear(strvec) struct strvec parts = STRVEC_INIT;
	for (size_t column = 0; column < series->count; column++) {
		size_t count = 0;
		array_each (row, table)
			if (row->entries[column].worse)
				count++;
		if (count)
			strvec_pushf(&parts, "%zu with %s", count, toolkit_of(series, column));
	}
	if (!worse) {
		strbuf_adds(text, "<p>No kernel got worse with a newer CUDA.</p>\n");
		return;
	}
	auto_free char *joined = strvec_join(&parts, ", ");
	strbuf_addf(text,
		    "<p><b class=\"bad\">%zu of %zu kernel%s got worse with a newer CUDA:</b>",
		    worse, table->count, text_plural(table->count));
	report_markup(text, " %s.</p>\n", joined);
}

static size_t count_unmatched(const struct kernel_table *table)
{
	size_t unmatched = 0;
	array_each (row, table) {
		size_t present = 0;
		for (size_t column = 0; column < row->width; column++)
			if (row->entries[column].is_present)
				present++;
		if (present == 1)
			unmatched++;
	}
	return unmatched;
}

static void add_table(struct strbuf *text, const struct series *series,
		      const struct kernel_table *table, size_t most)
{
	size_t worse = 0, unmatched = count_unmatched(table);
	while (worse < table->count && table->items[worse].worse)
		worse++;
	if (unmatched < table->count)
		add_verdict(text, series, table, worse);
	if (unmatched)
		strbuf_addf(text,
			    "<p class=\"soft\">Not compared: %zu whose name, arch and output only "
			    "one toolkit has.</p>\n",
			    unmatched);
	if (worse) {
		add_rows(text, series, table->items, MIN(worse, most));
		add_omission(text, most, worse);
	}
	size_t others = table->count - worse;
	if (!others)
		return;
	strbuf_addf(text, "<details%s><summary>%zu %skernel%s, by stack and registers</summary>\n",
		    others <= ROWS_MIN ? " open" : "", others, worse ? "other " : "",
		    text_plural(others));
	add_rows(text, series, table->items + worse, MIN(others, most));
	add_omission(text, most, others);
	strbuf_adds(text, "</details>\n");
}

struct making {
	const struct all_series *all;
	const char *path; /* Of the kept part. */
	bool demangle;
};

/* `bodies` has the table of each series so far. Cells of several Pythons mostly have the same. */
static int add_series(struct strbuf *text, const struct making *making, struct strvec *bodies,
		      struct error *err)
{
	const struct series *series = &making->all->items[bodies->count];
	auto_clear(kernel_table) struct kernel_table table = {0};
	if (kernel_table_make(&table, series, making->demangle, err) < 0)
		return -1;
	size_t share = ALL_ENTRIES / making->all->count / series->count;
	auto_clear(strbuf) struct strbuf body = STRBUF_INIT;
	add_table(&body, series, &table, MAX(MIN(share, ROWS_MAX), ROWS_MIN));
	size_t twin = 0;
	while (twin < bodies->count && !same(bodies->items[twin], body.data))
		twin++;

	if (*series->title && (body.len || table.gaps.count))
		report_markup(text, "<h3>%s</h3>\n", series->title);
	if (body.len && twin < bodies->count && *series->title)
		report_markup(text, "<p>As for %s.</p>\n", making->all->items[twin].title);
	else
		strbuf_adds(text, body.data);
	for (size_t i = 0; i < table.gaps.count && i < GAPS_SHOWN; i++)
		report_markup(text, "<p class=\"other\">%s</p>\n", table.gaps.items[i]);
	if (table.gaps.count > GAPS_SHOWN)
		strbuf_addf(text, "<p class=\"other\">Nor are %zu more.</p>\n",
			    table.gaps.count - GAPS_SHOWN);
	strvec_push(bodies, body.data);
	return 0;
}

/*
 * It changes when a cell's folder is replaced. It also holds for these very files only, so markup
 * that came with an output folder from elsewhere is never taken into the page.
 */
static struct sha256 key_of(const struct all_series *all)
{
	static const char *const files[] = {MANIFEST_FILE, KERNELS_FILE};
	struct digest digest = DIGEST_INIT;
	array_each (series, all) {
		for (size_t i = 0; i < series->count * COUNT(files); i++) {
			const struct result *result = series->items[i / COUNT(files)];
			auto_free char *path = path_join(result->folder, files[i % COUNT(files)]);
			struct stat st = {0};
			stat(path, &st);
			auto_free char *line =
				xasprintf(VERSION " %s %s %ju %jd.%ld\n", series->title,
					  result->cell->name, (uintmax_t)st.st_ino,
					  (intmax_t)st.st_ctim.tv_sec, st.st_ctim.tv_nsec);
			digest_add(&digest, line, strlen(line));
		}
	}
	return digest_finish(&digest);
}

static int make_main(void *argument, struct error *err)
{
	const struct making *making = argument;
	auto_clear(strbuf) struct strbuf tables = STRBUF_INIT;
	auto_clear(strvec) struct strvec bodies = STRVEC_INIT;
	while (bodies.count < making->all->count)
		if (add_series(&tables, making, &bodies, err) < 0)
			return -1;
	auto_free char *kept = xasprintf("%s%s", key_of(making->all).hex, tables.data);
	return file_replace(making->path, kept, strlen(kept), err);
}

/* NULL unless they are kept for the cells as they are now. */
static char *kept_tables(const struct making *making)
{
	struct error absent = ERROR_INIT;
	auto_clear(strbuf) struct strbuf kept = STRBUF_INIT;
	if (file_read(making->path, KEPT_MAX, &kept, &absent) < 0)
		return NULL;
	return xstrdup(text_after(kept.data, key_of(making->all).hex));
}

static char *make_tables(struct making *making, struct error *err)
{
	if (worker_run(make_main, making, err) < 0) {
		if (interrupt_check(err) < 0)
			return NULL;
		/* One symbol may have been too much for the demangler; see kernel_name.h. */
		making->demangle = false;
		if (worker_run(make_main, making, err) < 0)
			return NULL;
	}
	char *tables = kept_tables(making);
	if (!tables)
		fail(err, "the cells changed meanwhile");
	return tables;
}

void report_kernels(struct strbuf *text, const struct results *results, const char *out)
{
	auto_clear(all_series) struct all_series all = {0};
	all_series_find(&all, results);
	if (!all.count)
		return;
	struct error problem = ERROR_INIT;
	auto_free char *path = path_join(out, KEPT_FILE);
	struct making making = {.all = &all, .path = path, .demangle = true};
	auto_free char *tables = kept_tables(&making);
	if (!tables)
		tables = make_tables(&making, &problem);
	if (same(tables, ""))
		return;

	strbuf_adds(text, "<h2>Kernels</h2>\n");
	if (!tables) {
		report_markup(text, "<p class=\"other\">They could not be compared: %s</p>\n",
			      problem.message);
		return;
	}
	strbuf_adds(text, tables);
	strbuf_adds(
		text,
		"<p class=\"note\"><b>Regs</b>: registers for each thread. <b>Spills</b>: "
		"instructions that store or load a spilled register; before CUDA 12.6 a binary "
		"does not say. <b>Stack</b>: bytes for each thread, for spills, local arrays and "
		"calls. <b>Shared</b>: static bytes for each block. A kernel counts once for "
		"each arch and output. These are not timings: measure before you act.</p>\n");
}
