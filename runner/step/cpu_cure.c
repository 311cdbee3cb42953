#include "step/cpu_cure.h"

#include "box/stand_ins.h"
#include "recipe/sections.h"
#include "record/cpu_record.h"
#include "record/folder.h"

char *cpu_cure_warning(const struct cell *cell)
{
	const struct cpu_need need = {.level = cpu_level(cell->platform, cell->cpu)};
	auto_free char *shortfall = cpu_host_shortfall(&need);
	if (!shortfall)
		return NULL;
	auto_free char *heading = sections_heading_to_set(cell, KEY_CPU);
	return xasprintf(
		"the recipe is for %s, and this host's processor %s.\n"
		"A probe, generator or test that is compiled and run here may die of an "
		"illegal instruction.\nThen use another machine, or set 'cpu = %s' in [%s]",
		cell->cpu, shortfall, cpu_host_level()->name, heading);
}

void cpu_cure_offer(const struct attempt *attempt, enum step step, struct error *err)
{
	bool runs_outputs = step == STEP_TEST || step == STEP_IMPORT;
	if (!runs_outputs && step != STEP_PREFETCH && !stand_ins_serve(step))
		return;
	auto_free char *warning = cpu_cure_warning(attempt->box->cell);
	if (warning) {
		fail_advise(err, "Perhaps the cause: %s.", warning);
		return;
	}
	auto_json json_t *manifest =
		runs_outputs ? record_read(attempt->folder, MANIFEST_FILE) : NULL;
	auto_clear(cpu_record) struct cpu_record record = {0};
	if (!cpu_record_read(&record, manifest))
		return;
	auto_free char *shortfall = cpu_host_shortfall(&record.need);
	auto_free char *need = cpu_need_text(&record.need);
	if (shortfall)
		fail_advise(err,
			    "Perhaps the cause: the build asked for %s, and this host's processor "
			    "%s.",
			    need, shortfall);
}
