/*
 * The commands that make gdb, or cuda-gdb, find on the host what a box's debug information names,
 * and load the pretty-printers of the box's libstdc++.
 */
#pragma once

#include "box/box.h"
#include "util/json.h"

struct gdb_script {
	char *text;
	/*
	 * gdb tries only the first rule that fits, so /build/src can lead only to `live`. Files
	 * that the build has made there are in `copy`. Both are NULL unless the cell has both.
	 */
	char *live, *copy;
};

/* `folder` is the real path of a cell's folder, and `record` its runtime_record_read(). */
void gdb_script_make(struct gdb_script *script, const struct box *box, const char *folder,
		     const json_t *record);
void gdb_script_clear(struct gdb_script *script);
