/*
 * The kernels of cells that differ only in their toolkit, side by side, and where a newer toolkit
 * made one worse. Making a table also leaves kernels.tsv in each cell's folder.
 */
#pragma once

#include "inspect/kernels.h"
#include "record/result.h"

enum { KERNEL_ROWS_MAX = 100000 };

/* Cells with folders, from the oldest toolkit to the newest. */
struct series {
	const struct result **items;
	size_t count;
	char *title; /* What tells it from the run's other series; may be "". */
};

struct all_series {
	struct series *items;
	size_t count;
};

/* Fills a zeroed list with the series of at least two cells that were built. */
void all_series_find(struct all_series *all, const struct results *results);
void all_series_clear(struct all_series *all);

/* Bits, the graver the higher. */
enum { WORSE_SHARED = 1, WORSE_REGISTERS = 2, WORSE_STACK = 4, WORSE_SPILLS = 8 };

/* How many warps a multiprocessor can hold, as far as registers decide that. */
unsigned kernel_warps(const struct kernel_usage *usage, const char *arch);
/* The bits for the changes that are large enough to matter. */
unsigned kernel_worsening(const struct kernel_usage *before, const struct kernel_usage *after,
			  const char *arch);

struct kernel_entry {
	bool is_present;
	struct kernel_usage usage; /* Of several kernels with one name, the most of each. */
	unsigned worse;		   /* Than with the last toolkit before that has the kernel. */
	size_t before;		   /* That toolkit's index, if `worse` has bits. */
};

struct kernel_row {
	char *name, *output, *arch;
	struct kernel_entry *entries; /* One for each cell of the series. */
	size_t width;		      /* How many those are. */
	unsigned worse;		      /* The bits of all of them. */
};

/* The rows that got worse come first, and then those that take most. */
struct kernel_table {
	struct kernel_row *items;
	size_t count;
	struct strvec gaps; /* Sentences about what could not be read. */
	json_t *index;	    /* From a digest of what tells rows apart, to the row's number. */
};

/* Fills a zeroed table. See kernel_name.h for `demangle`. */
int kernel_table_make(struct kernel_table *table, const struct series *series, bool demangle,
		      struct error *err);
void kernel_table_clear(struct kernel_table *table);
