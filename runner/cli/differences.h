/* Shows the differences of record/diff.h, under their sections. */
#pragma once

#include "util/json.h"

/* `print` is console_line or console_result. */
void differences_print(const json_t *differences, void (*print)(const char *format, ...));
