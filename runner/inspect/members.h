/* The members of an ar, zip or tar archive in memory, one after another. */
#pragma once

#include "util/file.h"

#define MEMBER_LIMIT (4 * 1000000000ULL)

struct members {
	struct archive *archive;
	const char *name; /* These are of the member at hand. */
	time_t mtime;
	mode_t mode;
	struct strbuf contents; /* As far as they have been read. */
};

struct members members_open(struct bytes bytes);
/* Returns 1 with a member, or 0 at the end. ar's own tables are passed over. */
int members_next(struct members *members, struct error *err);
/* Reads on until there are at least that many bytes, or no more. */
int members_read(struct members *members, size_t least, struct error *err);
struct bytes members_bytes(const struct members *members);
void members_clear(struct members *members);
