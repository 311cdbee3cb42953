#include "channel/slot.h"

bool slot_is_layer(int slot)
{
	return slot >= 0 && slot < LAYERS_ALL;
}

bool slot_is_origin(int slot)
{
	return slot >= SLOT_ORIGIN && slot < SLOT_USE;
}

bool slot_is_use(int slot)
{
	return slot >= SLOT_USE;
}

bool slot_has_wheels(int slot)
{
	return slot_is_layer(slot) && layer_row(slot)->pinned_from == PINNED_FROM_PYPI;
}

int slot_at(int position)
{
	return position < LAYERS_ALL ? (int)all_layers.items[position].layer : position;
}
