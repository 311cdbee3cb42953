/* The slots of a cell: each thing for which it has one set of pins. */
#pragma once

#include "channel/layer.h"

/*
 * A slot is a value of enum layer, or SLOT_PREFETCH for what the prefetch step left, or
 * SLOT_ORIGIN + i for the cell's origin i, or SLOT_USE + i for its use i. The slot of a layer that
 * is not pinned stays empty, as does that of a use that is a recipe.
 */
enum {
	SLOT_PREFETCH = LAYERS_ALL,
	SLOT_ORIGIN,
	SLOT_USE = SLOT_ORIGIN + ORIGINS_MAX,
	SLOTS = SLOT_USE + USES_MAX,
};

bool slot_is_layer(int slot);
bool slot_is_origin(int slot);
bool slot_is_use(int slot);
/* Whether it is a layer whose pins are wheels. */
bool slot_has_wheels(int slot);
/* For 0 <= position < SLOTS: the layers in their table's order, and then the other slots. */
int slot_at(int position);
