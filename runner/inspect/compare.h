/* Where two versions of a file differ, in the terms of its format. */
#pragma once

#include "inspect/span.h"

/*
 * Such as "member kernel.o, section .nv_fatbin", going into ar, tar and zip archives and ELF files;
 * otherwise the offset of the first byte that differs.
 */
char *compare_spans(struct span a, struct span b);
