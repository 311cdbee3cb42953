/*
 * The libraries that a cell's outputs load from the box, and those that these load in turn. They
 * are kept in the manifest as "loads": name -> facts, without FACT_RPATH. A library that is nowhere
 * to be found is of the kind BINARY_MISSING.
 */
#pragma once

#include "inspect/lookup.h"

/* `audit` is that of the outputs, which are in the folder `out`. */
json_t *loads_find(const json_t *audit, const char *out, const struct box *box,
		   const char *spool_dir, struct error *err);
/* Adds to `selected` the loads that the files of `audit` need, directly or not. */
void loads_select(json_t *selected, const json_t *loads, const json_t *audit);

/* Adds, as keys, the names under which the loader can find one of the outputs. */
int loads_list_shipped(json_t *shipped, const json_t *audit, const char *out, struct error *err);
/* Whether the binary with these facts finds a library that it needs among the outputs. */
bool loads_is_shipped(const json_t *shipped, const json_t *facts, const char *library);
/*
 * The path on this host of the box's library that a binary gets, or NULL. `origin` is as in
 * lookup_in_rpath().
 */
char *loads_locate(struct lookup *lookup, const json_t *facts, const char *origin,
		   const char *library);

/* Whether a machine has that library from its distribution or its driver. */
bool loads_is_the_systems(const struct platform *platform, const char *library);
/*
 * A gap is a load that is missing, damaged or foreign, so that the audit cannot say where the
 * outputs run. These describe it, or return NULL if there is none.
 */
char *loads_gap(const json_t *loads, const char *library);
char *loads_first_gap(const json_t *loads);
