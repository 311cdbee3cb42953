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

/*
 * Keeps gc from the entries until this run ends, and notes when they were used. If a gc has already
 * announced one of them, this waits until that gc is done.
 */
void claim_entries(const struct store *store, const struct strvec *entries);
void claim_one(const struct store *store, const char *area, const char *name);
/* The same for entries that a hold keeps, once that is marked (see hold.h). */
void claim_held_entries(const struct settings *settings, const struct strvec *entries);
/* Pushes the entries for these pins' archives and trees. */
void claim_list_pins(struct strvec *entries, const struct pins *pins);

/* Whether a file in STORE_USED is a note of cudabox's: those are named by their own digest. */
bool claim_is_note(const char *path);
/* Entry -> {"used": seconds since 1970, "label", "old": whether 0.1.0 noted it}, from all notes. */
json_t *claim_history(const struct settings *settings);
/* Tells other runs which entries gc is about to remove, and then returns claim_list_held(). */
json_t *claim_announce(const struct store *store, const struct strvec *victims, struct error *err);
void claim_end_announcement(const struct store *store);
/* An object whose keys are the entries that other living runs have claimed, or holds keep. */
json_t *claim_list_held(const struct store *store);
/* Drops each note none of whose entries is still in the store or claimed by a living run. */
void claim_forget(const struct store *store);
