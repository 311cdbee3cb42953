/* Whether the host that has built the outputs can run them. */
#pragma once

#include "box/box.h"

/*
 * Why the host cannot, and what would help; or NULL. `loads` is as loads.h has it. It does not name
 * a library of the box that the host merely lacks, since `cudabox exec` brings that.
 */
char *host_fit_objection(const json_t *audit, const json_t *loads, const struct box *box);

/* Whether the host's own programs load a library of that name, so that no other must reach them. */
bool host_fit_is_shared(const struct platform *platform, const char *library);

/* What the host's loader finds under the name of a pinned library. */
enum host_copy {
	HOST_COPY_ABSENT,
	HOST_COPY_TOO_OLD, /* It lacks a symbol version that the facts need. */
	HOST_COPY_OTHER,
	HOST_COPY_PINNED, /* The very file. */
};

enum host_copy host_fit_copy(const json_t *facts, const char *name, const char *pinned);
/* Whether the host's copy defines every symbol version that the pinned file does, and more. */
bool host_fit_has_newer(const char *name, const char *pinned);
