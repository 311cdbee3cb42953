/* The members of an ar, zip or tar archive, one after another. */
#pragma once

#include "inspect/spool.h"

enum { TAR_MAGIC_AT = 257 };

struct members {
	struct archive *archive; /* NULL if it did not open. */
	struct members_input *input;
	const char *name;		/* These are of the member at hand. */
	const char *symlink, *hardlink; /* Its target, if it is such a link. */
	time_t mtime;
	mode_t mode;
	bool is_encrypted;
	struct strbuf contents; /* As far as members_read() has read them. */
	struct spool spool;	/* As far as members_spool() has. */
};

struct members members_open(struct span span);
/* Returns 1 with a member, or 0 at the end. ar's own tables are passed over. */
int members_next(struct members *members, struct error *err);
/* For a small member: reads on until there are at least that many bytes, or no more. */
int members_read(struct members *members, size_t least, struct error *err);
/* The same for a member of any size. Use only one of the two on a member. */
int members_spool(struct members *members, uint64_t least, struct error *err);
/*
 * After reading a member has failed: why, if that is no sign of damage, and the next member can
 * still be read. Else NULL.
 */
const char *members_obstacle(const struct members *members);
/* Of what did not open: whether it is no archive at all, but other data, compressed or not. */
bool members_is_other_data(struct span span);
void members_clear(struct members *members);
