/* junit.xml: each cell is a test case. */
#include "record/report.h"

#include "record/runs_on.h"

enum { LOG_LINES = 200, LOG_BYTES = 50000 };

/* The element within a <testcase> that says how it ended; NULL if it passed. */
static const char *element_of(const struct result *result)
{
	if (result_is_good(result))
		return result->test_skipped ? "skipped" : NULL;
	if (result_is_excused(result) || result->verdict == VERDICT_SKIPPED)
		return "skipped";
	return result->verdict == VERDICT_FAILED ? "failure" : "error";
}

static size_t count_of(const struct results *results, const char *element)
{
	size_t count = 0;
	array_each (result, results)
		if (same(element_of(result), element))
			count++;
	return count;
}

static void add_properties(struct strbuf *text, const struct result *result)
{
	auto_free char *runs_on = runs_on_text(result);
	auto_free char *bundle = report_bundle(result);
	auto_clear(strvec) struct strvec notes = STRVEC_INIT;
	report_notes(result, &notes);
	if (!*runs_on && !bundle && !notes.count)
		return;
	strbuf_adds(text, "      <properties>");
	if (*runs_on)
		report_markup(text, "<property name=\"runs on\" value=\"%s\"/>", runs_on);
	if (bundle)
		report_markup(text, "<property name=\"bundle\" value=\"%s\"/>", bundle);
	strvec_each (note, &notes)
		report_markup(text, "<property name=\"note\" value=\"%s\"/>", note);
	strbuf_adds(text, "</properties>\n");
}

static void add_case(struct strbuf *text, const struct result *result, const char *reader)
{
	report_markup(text, "    <testcase classname=\"%s\" name=\"%s\"", result->cell->project,
		      result->cell->name);
	strbuf_addf(text, " time=\"%.3f\">\n", result->seconds);
	const char *element = element_of(result);
	auto_free char *headline = result_headline(result, reader);
	auto_free char *problem = result_problem(result, reader);
	auto_free char *log = result_log(result, LOG_LINES, LOG_BYTES, reader);
	add_properties(text, result);
	if (element)
		report_markup(text, "      <%s message=\"%s\">%s</%s>\n", element,
			      *headline ? headline : result_word(result), problem, element);
	if (*log)
		report_markup(text, "      <system-out>%s</system-out>\n", log);
	strbuf_adds(text, "    </testcase>\n");
}

void report_junit(struct strbuf *text, const struct results *results, const char *reader)
{
	strbuf_adds(text, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n" REPORT_SIGNATURE
			  "\n<testsuites>\n");
	report_markup(text, "  <testsuite name=\"%s\"", results->items[0].cell->project);
	strbuf_addf(
		text,
		" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" skipped=\"%zu\" time=\"%.3f\">\n",
		results->count, count_of(results, "failure"), count_of(results, "error"),
		count_of(results, "skipped"), results->seconds);
	array_each (result, results)
		add_case(text, result, reader);
	strbuf_adds(text, "  </testsuite>\n</testsuites>\n");
}
