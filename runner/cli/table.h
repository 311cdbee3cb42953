/* Columns that line up. Cells may hold the markers of console.h. */
#pragma once

#include "util/strvec.h"

struct table {
	size_t columns;
	struct strvec cells;
};

/* Takes one text for each column. */
void table_row(struct table *table, ...);
/* `print` is console_line or console_result. */
void table_print(const struct table *table, const char *indent,
		 void (*print)(const char *format, ...));
void table_clear(struct table *table);
