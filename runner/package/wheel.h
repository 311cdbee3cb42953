/* [wheel]: building a wheel, making it manylinux, and what it then needs from other wheels. */
#pragma once

#include "step/step_runner.h"

#define WHEEL_SCRIPTS BOX_LAYERS "/repair/share/cudabox"

/* Takes the wheels that git does not track out of dist/ in the source's copy, before any step. */
int wheel_remove_old(const struct attempt *attempt, struct error *err);
/* `call` is set up for a step of the build. Call it while the source is as it was copied. */
int wheel_build_sdist(struct step_runner *runner, struct step_call call, struct error *err);
/* `call` is the same. It leaves the wheel in /out, and that sdist too. */
int wheel_build(struct step_runner *runner, struct step_call call, struct error *err);
/*
 * Sets the manifest's "wheel_file" and "sdist_file", since the steps may have put other such files
 * into /out too; and "auto_requires", the requirements that were added for the wheel's libraries.
 */
void wheel_record_name(const struct attempt *attempt, json_t *manifest);
/* The wheel's name among a manifest's outputs, or NULL. */
const char *wheel_name(const json_t *manifest);
/* The sdist's name, or NULL. */
const char *wheel_sdist_name(const json_t *manifest);
/* Takes the files in the sdist out of the audit of /out: they are sources, and no products. */
void wheel_drop_sdist(const struct attempt *attempt, json_t *audit);
/* Pushes the manifest's "auto_requires". */
void wheel_list_auto_requires(const json_t *manifest, struct strvec *lines);
/* Pushes a fault unless the wheel meets the manylinux tag of the cell's glibc. */
void wheel_check_tag(const struct cell *cell, const json_t *manifest, struct strvec *faults);
/*
 * Pushes the wheels whose libraries the cell's wheel needs, and that the project's and the recipe's
 * requirements do not bring.
 */
int wheel_list_undeclared(const struct attempt *attempt, const json_t *manifest,
			  struct strvec *names, struct error *err);
