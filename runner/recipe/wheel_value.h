/* The values of `name`, `requires` and `config_settings` in [wheel]. */
#pragma once

#include "util/error.h"
#include "util/strvec.h"

char *wheel_value_name(const char *value, struct error *err);
/* Pushes lines for Requires-Dist. */
int wheel_value_requires(struct strvec *lines, const char *value, struct error *err);
/* Pushes KEY=VALUE for each line, in order. A key may come several times. */
int wheel_value_config_settings(struct strvec *pairs, const char *value, struct error *err);
