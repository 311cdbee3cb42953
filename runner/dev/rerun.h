/*
 * A recipe's scripts are written for an empty tree, and `build` runs them again in a used one.
 * step/rerun.sh lets the commonest commands stand that. This also tells when another has not.
 */
#pragma once

#include "box/box.h"

/* A box whose scripts start with rerun.sh. It points into itself, and so must not be moved. */
struct rerun_box {
	struct cell cell; /* It owns only its variables. */
	struct box box;
};

void rerun_box_init(struct rerun_box *rerun, const struct box *box);
void rerun_box_clear(struct rerun_box *rerun);
/* Puts rerun.sh into a tree. */
int rerun_prepare(const char *tree, struct error *err);

/* A checksum of the command with which a script last failed in the tree; "" if that is not known.
 */
char *rerun_last_command(const char *tree);

enum rerun_blame {
	BLAME_PROJECT, /* A compiler or a build tool has found a fault. */
	BLAME_TREE,    /* The step has tripped over what an earlier one left. */
	BLAME_UNKNOWN,
};

/* For all that a failed step has printed. */
enum rerun_blame rerun_blame(const struct strbuf *printed);
