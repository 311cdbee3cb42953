/* URLs, and keeping their secrets out of what cudabox writes. Results belong to the caller. */
#pragma once

#include <stdbool.h>

/* A path with all that a URL would misread escaped. */
char *url_escaped(const char *path);
/* Without user, password and tokens. It still says which file is meant. A path stays as it is. */
char *url_shown(const char *url);
/* The same for every URL within a text, such as a program's complaint. */
char *url_scrubbed(const char *text);
/* Whether it has a scheme, or git's form user@host:path. */
bool url_is_remote(const char *text);
/* file:// and the absolute path. */
char *url_of_path(const char *path);
