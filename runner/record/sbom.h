/* A manifest in the forms that supply-chain tools read. Both depend on the manifest alone. */
#pragma once

#include "lock/lock.h"

/* `pins` is the manifest's "pins" member, already read and checked. */
json_t *sbom_cyclonedx(const json_t *manifest, const struct lock *pins);
/*
 * The one that goes into a bundle; the manifest's outputs are then the bundle's files. It marks the
 * `bundled` packages, and has nothing that differs between hosts or releases of cudabox.
 */
json_t *sbom_for_bundle(const json_t *manifest, const struct lock *pins,
			const struct strvec *bundled);
/* An in-toto statement with SLSA provenance. NULL if there is no output to be its subject. */
json_t *sbom_slsa(const json_t *manifest, const struct lock *pins);
