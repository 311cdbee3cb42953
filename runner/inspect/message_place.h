/*
 * Whether a path in a step's output is the place of a tool's message, by profiles/messages.ini.
 * Only those are shown as the host's: a path in an echoed command, or in what a test prints, is
 * data, and with another spelling it would mislead.
 */
#pragma once

#include "inspect/locations.h"

/* For a location, if its path starts at `start`. */
bool message_place_is_location(const struct location *location, const char *start);
/* For the absolute path at `start`, which lies in `text`. */
bool message_place_is_at(const char *text, const char *start);
