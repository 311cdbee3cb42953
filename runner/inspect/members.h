/* The members of an ar, zip or tar archive, one after another. */
#pragma once

#include "inspect/spool.h"

struct members {
	struct archive *archive;
	struct members_input *input;
	const char *name;		/* These are of the member at hand. */
	const char *symlink, *hardlink; /* Its target, if it is such a link. */
	time_t mtime;
	mode_t mode;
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
void members_clear(struct members *members);
