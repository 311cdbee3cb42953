/* A layer of wheels, installed as pip would. The packages layer's Python finds it through a .pth
 * file. */
#pragma once

#include "box/merge.h"

int wheels_assemble(struct assembly *assembly, struct error *err);
/* For the packages layer. */
int wheels_announce(struct assembly *assembly, struct error *err);
