/* What the recipes that a cell has used add to its SBOM. A folder of [use] is a pin like others. */
#pragma once

#include "store/pin.h"
#include "util/json.h"

/* Adds the pins that they were built with. */
void sbom_list_used_pins(struct pins *pins, const json_t *manifest);
/* Appends a CycloneDX component for each, and its bom-ref to `references`. */
void sbom_add_used_recipes(json_t *components, json_t *references, const json_t *manifest);
/* Appends an in-toto resource for the outputs of each. */
void sbom_add_used_resources(json_t *resources, const json_t *manifest);
