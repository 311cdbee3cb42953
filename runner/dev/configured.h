/*
 * The files that the configure step has made in a lasting tree. A shell that writes one of them has
 * configured by itself, from whatever the live folder held just then.
 */
#pragma once

#include "dev/dev.h"

/* After that step: adds the files that it has written. */
int configured_note(const struct dev *dev, struct error *err);
/* Pushes their paths, from the tree. */
void configured_list(const struct dev *dev, struct strvec *paths);
/* Ends `is_configured` of the state if one has been written since the last step. */
void configured_follow_shell(struct dev *dev);
