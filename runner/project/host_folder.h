/*
 * The folders of the host that [use] shows. Each is pinned by a digest of its names, contents,
 * links and executable bits, and stays where it is. A stamp in the store's caches spares reading it
 * again.
 */
#pragma once

#include "box/box.h"
#include "store/store.h"

/* The `pin_folder` of lock/options.h. It refuses a folder that survey.h finds unfit. */
int host_folder_pin(const struct cell *cell, int slot, struct store *store, struct pinset *set,
		    struct error *err);

/* Appends to `change` if the folder is on this machine, and is not the pinned one. */
int host_folder_drift(const struct use *use, const struct pinset *set, const struct cell *cell,
		      struct store *store, struct strbuf *change, struct error *err);

/* For a box whose pins no locking has compared, as a manifest's: fails if a folder has changed. */
int host_folder_check_pins(const struct box *box, struct store *store, struct error *err);
