/* Rewrites the paths of the box in the text files among the outputs whose kinds cudabox knows. */
#pragma once

#include "box/places.h"
#include "outputs/dynamic_files.h"

int texts_rewrite(struct dynamic_files *outputs, const struct places *places, struct error *err);
