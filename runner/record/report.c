#include "record/report.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "record/bundle_record.h"
#include "record/folder.h"
#include "record/run_record.h"
#include "util/file.h"
#include "util/replace.h"

const struct report reports[REPORT_COUNT] = {
	{"junit.xml", report_junit},
	{"report.md", report_markdown},
	{"report.html", report_html},
};

static void add_escaped(struct strbuf *text, const char *value)
{
	auto_free char *printable = text_printable(value, strlen(value));
	for (const char *c = printable; *c; c++) {
		if (strchr("&<>\"'", *c))
			strbuf_addf(text, "&#%d;", *c);
		else
			strbuf_addc(text, *c);
	}
}

void report_markup(struct strbuf *text, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	const char *conversion = strstr(format, "%s");
	while (conversion) {
		strbuf_add(text, format, conversion - format);
		add_escaped(text, va_arg(args, const char *));
		format = conversion + strlen("%s");
		conversion = strstr(format, "%s");
	}
	strbuf_adds(text, format);
	va_end(args);
}

char *report_bundle(const struct result *result)
{
	if (!result->cell->bundle || !result_is_good(result) || !result->folder)
		return NULL;
	auto_json json_t *manifest = record_read(result->folder, MANIFEST_FILE);
	auto_free char *title = bundle_record_title(manifest);
	auto_free char *runs_on = bundle_record_runs_on(manifest);
	return title && runs_on ? xasprintf("%s runs on %s", title, runs_on) : take_ptr(&title);
}

void report_notes(const struct result *result, struct strvec *notes)
{
	auto_clear(run_record) struct run_record record = {0};
	if (result->folder && run_record_read(&record, result->folder))
		strvec_extend(notes, &record.notes);
}

static bool is_foreign(const char *path)
{
	return !file_starts_with_at(AT_FDCWD, path, REPORT_SIGNATURE) && path_exists(path);
}

int reports_check(const char *dir, struct error *err)
{
	for (size_t i = 0; i < REPORT_COUNT; i++) {
		auto_free char *path = path_join(dir, reports[i].file);
		/* Another run may replace its report in the middle of a look, so look twice. */
		bool seems_foreign = is_foreign(path);
		if (seems_foreign && is_foreign(path))
			return fail_usage(err,
					  "%s is not cudabox's, so it will not be replaced; move "
					  "it, or choose another --out",
					  path);
	}
	return 0;
}

void reports_remove(const char *dir)
{
	for (size_t i = 0; i < REPORT_COUNT; i++) {
		auto_free char *path = path_join(dir, reports[i].file);
		if (file_starts_with_at(AT_FDCWD, path, REPORT_SIGNATURE))
			unlink(path);
	}
}

static int append_summary(const struct results *results, struct error *err)
{
	const char *path = getenv("GITHUB_STEP_SUMMARY");
	if (!path || !*path)
		return 0;
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	strbuf_addc(&text, '\n');
	report_markdown(&text, results, report_workspace());
	auto_close int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
	if (fd < 0)
		return fail_errno(err, "cannot append to GITHUB_STEP_SUMMARY, %s", path);
	return file_write_fd(fd, text.data, text.len, err) < 0 ? fail_wrap(err, "%s", path) : 0;
}

int reports_write(const struct results *results, const char *dir, struct error *err)
{
	for (size_t i = 0; i < REPORT_COUNT; i++) {
		auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
		auto_free char *path = path_join(dir, reports[i].file);
		reports[i].write(&text, results, dir);
		if (file_replace(path, text.data, text.len, err) < 0)
			return -1;
	}
	return append_summary(results, err);
}
