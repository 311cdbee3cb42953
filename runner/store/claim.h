/*
 * Who uses what. A run claims entries before it looks for them; gc announces its victims before it
 * reads the claims. Each side writes first and reads second, so one of them always sees the other,
 * and no lock is needed.
 *
 * An entry is "AREA/NAME"; in a claim, a space and a label for people may follow.
 */
#pragma once

#include "store/pin.h"
#include "store/store.h"

/* Holds them until this run ends, and notes the time. It waits out a gc that may be removing one.
 */
void claim_entries(const struct store *store, const struct strvec *entries);
void claim_one(const struct store *store, const char *area, const char *name);
/* Pushes the entries for these pins' archives and trees. */
void claim_list_pins(struct strvec *entries, const struct pins *pins);

/* Whether a file in STORE_USED is a note of cudabox's: those are named by their own digest. */
bool claim_is_note(const char *path);
/* Entry -> {"used": seconds since 1970, "label", "old": whether 0.1.0 noted it}, from all notes. */
json_t *claim_history(const struct settings *settings);
/* Announces victims, or with NULL that gc is done. Returns those that a living run has claimed. */
json_t *claim_announce(const struct store *store, const struct strvec *victims, struct error *err);
/* The same without announcing, for a gc that removes nothing. */
json_t *claim_list_held(const struct store *store);
/* Drops the notes of runs that used nothing that is still there, or that is about to be made. */
void claim_forget(const struct store *store);
