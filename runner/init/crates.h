/* Whether a project's Rust code needs crates that must be downloaded. */
#pragma once

#include "init/scan.h"

/* If it does, the scan gets the clue `crates`, its `cargo_manifest` and `crate_mirrors`. */
void crates_find(struct scan *scan, struct tree *tree, const struct strvec *paths);
