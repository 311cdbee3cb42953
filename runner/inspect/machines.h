/*
 * An audit of anyone's files may hold some for each platform. No process loads both kinds, so each
 * platform's files are resolved, summed up and judged apart.
 */
#pragma once

#include "config/platform.h"
#include "util/json.h"

struct machine {
	const struct platform *platform;
	json_t *audit; /* Its files, and all without host code. The facts are shared, not copied. */
};

struct machines {
	struct machine *items;
	size_t count;
};

/* In the order of the profile. If no file has host code, the one machine is of the host's kind. */
void machines_split(struct machines *machines, const json_t *audit);
void machines_clear(struct machines *machines);

/* Whether the file has code for a platform's processor, as a cubin or a foreign file has not. */
bool machines_has_host_code(const json_t *facts);
/*
 * Pushes a message for each file that is for another platform than its archive. That of a wheel is
 * in its name, and that of another archive is the first for which it has a file.
 */
void machines_list_strays(const struct machines *machines, struct strvec *messages);
