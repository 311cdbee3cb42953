/*
 * Writes a modulefile, in the Tcl that both Lmod and Environment Modules read. Any text stays text.
 * A path that does not start with '/' is taken from the folder that the modulefile lies in when it
 * is loaded, even if it is reached through a link.
 */
#pragma once

#include "util/error.h"
#include "util/strbuf.h"
#include "util/strvec.h"

/* Fails for a path that those programs would misread. Check each before it is given below. */
int modulefile_check_path(const char *path, struct error *err);

/* This comes first. `module whatis` shows the description. */
void modulefile_start(struct strbuf *text, const char *description);
/* Makes loading fail with the message if the path is gone. Unloading still works. */
void modulefile_require(struct strbuf *text, const char *path, const char *message);
/* The same if the file does not hold what the copy does, or one of them is gone. */
void modulefile_require_copy(struct strbuf *text, const char *path, const char *copy,
			     const char *message);
/* Puts folders before those that a variable such as PATH has. The first one wins. */
void modulefile_prepend(struct strbuf *text, const char *variable, const struct strvec *dirs);
void modulefile_set_path(struct strbuf *text, const char *variable, const char *path);
