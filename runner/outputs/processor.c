#include "outputs/processor.h"

#include "ask/macros.h"
#include "box/compiles.h"
#include "outputs/shipped.h"
#include "recipe/sections.h"
#include "record/cpu_record.h"
#include "record/manifest.h"
#include "util/file.h"
#include "util/tree.h"

/* What one compiler makes of one list of options. Most builds have only a few. */
struct answer {
	const struct compile *first;
	struct cpu_need need;
};

struct answers {
	struct answer *items;
	size_t count;
};

static void answers_clear(struct answers *answers)
{
	array_each (answer, answers)
		cpu_need_clear(&answer->need);
	cleanup_free(&answers->items);
}

/* The result lasts until the next call. */
static const struct cpu_need *need_of(const struct compile *compile, struct answers *answers,
				      const struct attempt *attempt, struct error *err)
{
	array_each (answer, answers)
		if (same(answer->first->compiler, compile->compiler) &&
		    same(answer->first->options, compile->options))
			return &answer->need;
	struct answer *answer = array_push(answers);
	*answer = (struct answer){.first = compile,
				  .need.level = cpu_level(attempt->box->cell->platform, NULL)};
	if (macros_ask(&answer->need, attempt, compile->compiler, compile->options, err) < 0)
		return NULL;
	return &answer->need;
}

static const char *shown_name(const struct compile *compile)
{
	const char *in_source = path_below(compile->source, BOX_SOURCE);
	return in_source ? in_source : compile->source;
}

/* A file that the build has made may have another name in each build, so no manifest names it. */
static bool was_given(const struct compile *compile, const struct attempt *attempt)
{
	if (!path_below(compile->source, "/build"))
		return false;
	auto_free char *name = json_name(shown_name(compile));
	if (json_object_get(attempt->source->files, name))
		return true;
	/* What is fetched is in no list, but has the time of the source. */
	struct error absent = ERROR_INIT;
	struct tree_entry file;
	auto_clear(tree) struct tree work = TREE_INIT;
	return tree_open(&work, attempt->work, &absent) == 0 &&
	       tree_find(&work, compile->source + 1, &file, &absent) == 0 &&
	       file.st.st_mtime == TREE_EPOCH;
}

/* A compile that asked for more than the baseline. */
struct asker {
	const struct compile *compile;
	int rank;
	size_t extras;
	bool was_given;
};

/* Whether `a` is the one to name. The order of the compiles must not decide that. */
static bool comes_before(const struct asker *a, const struct asker *b)
{
	if (a->rank != b->rank)
		return a->rank > b->rank;
	if (a->extras != b->extras)
		return a->extras > b->extras;
	if (a->was_given != b->was_given)
		return a->was_given;
	return strcmp(a->compile->source, b->compile->source) < 0;
}

struct tally {
	const struct attempt *attempt;
	const char *out;
	const json_t *audit;
	struct cpu_need *total;
	struct asker highest; /* Its compile is NULL if none asked for more than the baseline. */
};

static int add_compiles(struct tally *tally, const struct compiles *compiles, struct error *err)
{
	const struct cpu_level *baseline = tally->total->level;
	auto_clear(answers) struct answers answers = {0};
	array_each (compile, compiles) {
		if (compile->program &&
		    !shipped_may_be(compile->copy, compile->program, tally->out, tally->audit))
			continue;
		const struct cpu_need *need = need_of(compile, &answers, tally->attempt, err);
		if (!need)
			return -1;
		if (!cpu_need_exceeds(need, baseline))
			continue;
		cpu_need_add(tally->total, need);
		const struct asker asker = {.compile = compile,
					    .rank = need->level->rank,
					    .extras = need->extras.count,
					    .was_given = was_given(compile, tally->attempt)};
		if (!tally->highest.compile || comes_before(&asker, &tally->highest))
			tally->highest = asker;
	}
	return 0;
}

/* A used recipe's code may be linked in statically, so it counts whether it is loaded or not. */
static void add_uses(struct cpu_record *record, struct asker highest, const json_t *manifest)
{
	auto_clear(strvec) struct strvec names = STRVEC_INIT;
	json_get_keys(manifest_used(manifest), &names);
	strvec_each (name, &names) {
		const json_t *use = json_object_get(manifest_used(manifest), name);
		auto_clear(cpu_record) struct cpu_record used = {0};
		if (!cpu_record_read(&used, json_object_get(use, "manifest")))
			continue;
		cpu_need_add(&record->need, &used.need);
		int rank = used.need.level->rank;
		if (rank < highest.rank ||
		    (rank == highest.rank && used.need.extras.count <= highest.extras))
			continue;
		highest = (struct asker){.rank = rank, .extras = used.need.extras.count};
		replace_text(&record->use, xstrdup(name));
		replace_text(&record->file, take_ptr(&used.file));
	}
}

static void note_native(struct step_runner *runner)
{
	const struct cell *cell = runner->attempt->box->cell;
	if (cell->cpu) {
		step_runner_note(runner, "-march=native was taken as %s, the recipe's 'cpu'",
				 cell->cpu);
		return;
	}
	const struct cpu_level *baseline = cpu_level(cell->platform, NULL),
			       *host = cpu_host_level();
	auto_free char *heading = sections_heading_to_set(cell, KEY_CPU);
	auto_free char *offer = host && host->rank && host->platform == cell->platform
					? xasprintf("; this host can run 'cpu = %s'", host->name)
					: xstrdup("");
	step_runner_note(runner,
			 "-march=native was taken as %s, which gives no vector code beyond %s.\n"
			 "For faster code on fewer processors, set 'cpu' in [%s]%s",
			 baseline->name, baseline->known_for, heading, offer);
}

static char *name_on_host(const struct step_runner *runner, const struct compile *compile)
{
	if (!*compile->source)
		return xstrdup("a file");
	auto_free char *seen = path_join(runner->paths.relative.start, shown_name(compile));
	char *file = path_map_host(&runner->paths.map, seen);
	return file ? file : xstrdup(shown_name(compile));
}

/* Many projects compile a few files for each level and pick among them, so this is no fault. */
static void note_excess(struct step_runner *runner, const struct cpu_record *record,
			const struct compile *compile)
{
	const struct cpu_need *need = &record->need;
	const struct cell *cell = runner->attempt->box->cell;
	const struct cpu_level *chosen = cpu_level(cell->platform, cell->cpu);
	auto_free char *asked = cpu_need_text(need);
	auto_free char *heading = sections_heading_to_set(cell, KEY_CPU);
	auto_clear(strbuf) struct strbuf text = STRBUF_INIT;
	strbuf_addf(&text, "the build asked for %s, above %s %s:\n", asked,
		    cell->cpu ? "the recipe's" : "the baseline", chosen->name);
	auto_free char *asker = cpu_record_asker(record);
	if (record->use || !compile) {
		strbuf_addf(&text, "%s was compiled for that.\n", asker);
	} else {
		auto_free char *file = name_on_host(runner, compile);
		strbuf_addf(&text, "%s was compiled with %s.\n", file, compile->options);
	}
	strbuf_adds(&text, "Unless the project picks that code at run time, it dies on a processor "
			   "with less.\nIn that case, turn off the project's option for it, or its "
			   "probe of this machine");
	if (need->level->rank > chosen->rank)
		strbuf_addf(&text, ";\nor, if the level is meant, set 'cpu = %s' in [%s]",
			    need->level->name, heading);
	auto_free char *shown = text_printable(text.data, text.len);
	step_runner_note(runner, "%s", shown);
}

/* `compile` is the build's own that asked for the most, or NULL. */
static void note_findings(struct step_runner *runner, const struct cpu_record *record,
			  const struct compile *compile)
{
	const struct cell *cell = runner->attempt->box->cell;
	const struct cpu_need *need = &record->need;
	const struct cpu_level *chosen = cpu_level(cell->platform, cell->cpu);
	bool exceeds = cpu_need_exceeds(need, chosen);
	if (exceeds)
		note_excess(runner, record, compile);
	auto_free char *shortfall = cpu_host_shortfall(need);
	if (shortfall)
		step_runner_note(runner, "the outputs cannot run on this host%s: its processor %s",
				 exceeds ? ", unless they pick their code at run time" : "",
				 shortfall);
	if (cell->wheel.dir && chosen->rank && need->level->rank)
		step_runner_note(runner,
				 "no wheel's tag can name %s, so pip also installs this one where "
				 "it cannot run",
				 chosen->name);
}

int processor_record(struct step_runner *runner, const char *out, json_t *manifest,
		     struct error *err)
{
	const struct attempt *attempt = runner->attempt;
	auto_clear(compiles) struct compiles compiles = {0};
	auto_clear(cpu_record) struct cpu_record record = {
		.need.level = cpu_level(attempt->box->cell->platform, NULL)};
	struct tally tally = {.attempt = attempt,
			      .out = out,
			      .audit = manifest_audit(manifest),
			      .total = &record.need};
	if (compiles_read(&compiles, attempt->work, err) < 0 ||
	    add_compiles(&tally, &compiles, err) < 0)
		return -1;
	if (tally.highest.was_given)
		record.file = xstrdup(shown_name(tally.highest.compile));
	add_uses(&record, tally.highest, manifest);
	cpu_record_write(&record, manifest);

	if (!attempt->rebuilding) {
		if (compiles.asked_for_native)
			note_native(runner);
		note_findings(runner, &record, tally.highest.compile);
	}
	return compiles_forget(attempt->work, err);
}
