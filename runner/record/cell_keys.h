/*
 * A cell's two keys: digests of all that its build, and its test, depend on. Both cover cudabox's
 * own scripts and profiles. run.json has the keys that its verdicts are about.
 */
#pragma once

#include "util/digest.h"
#include "util/json.h"

/* Covers the manifest's inputs, except those that only the test uses. It needs no outputs. */
struct sha256 key_of_build(const json_t *manifest);
/* Covers all of the manifest's inputs, and its outputs. */
struct sha256 key_of_test(const json_t *manifest);

/* Whether both have the same recipe, patches, pins and uses, apart from the test's. */
bool key_has_same_recipe(const json_t *manifest, const json_t *other);
/* A copy of `manifest` with the [test] and test wheels of `other`; with none if that is NULL. */
json_t *key_with_test_of(const json_t *manifest, const json_t *other);
