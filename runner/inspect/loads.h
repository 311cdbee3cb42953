/*
 * The libraries that a cell's outputs load from the box, and those that these load in turn. They
 * are kept in the manifest as "loads": name -> facts as audit.h has them, but without "rpath". One
 * that is nowhere to be found has the "kind" missing, and "needed_by"; and "lies_at" if an output
 * has its name.
 */
#pragma once

#include "box/box.h"

/* The outputs, in the folder `out`, have been audited. */
json_t *loads_find(const json_t *audit, const char *out, const struct box *box,
		   const char *spool_dir, struct error *err);
/* Adds to `selected` those of a cell's loads that some of its files lead to. */
void loads_select(json_t *selected, const json_t *loads, const json_t *audit);

/* Whether a machine has that library from its distribution or its driver. */
bool loads_is_the_systems(const char *library);
/* Why nothing can be said of where that library lets the outputs run; NULL if it can. */
char *loads_gap(const json_t *loads, const char *library);
char *loads_first_gap(const json_t *loads);
