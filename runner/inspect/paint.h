/*
 * Colours for compilers' messages, as gcc gives them on a terminal.
 *
 * A step writes into a pipe, and nothing in the box is told that a terminal is watching. So no
 * command line, cache key, probe or captured text can depend on it, and the colours are put on
 * here.
 */
#pragma once

#include "util/styled.h"

/*
 * Colours the lines that have no colour of their own. The text must have its styles. `severity` is
 * the colour of the last message, for the lines that quote its source; it starts as STYLE_NONE.
 */
void paint_messages(struct styled *styled, enum style *severity);
