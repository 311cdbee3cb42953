/* A recipe's Python: 3.12 or 3.12.4, and with a t at the end a free-threaded one, as 3.13t. */
#pragma once

#include "util/error.h"
#include "util/text.h"

int python_check_version(const char *python, struct error *err);
bool python_is_free_threaded(const char *python);
/* "3.12" or "3.13t", as in the names of cells and of Python's own folders. */
struct short_text python_series(const char *python);
/* What to ask conda-forge for. */
char *python_conda_spec(const char *python);
