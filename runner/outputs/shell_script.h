/*
 * Makes a shell script that the build wrote, such as a launcher or NAME-config, find the outputs
 * from its own path. A NAME-config also loses the flags for folders that compilers search anyway,
 * and takes the consumer's toolkit.
 */
#pragma once

#include "outputs/text_file.h"

/* Appends the new text of `body`, which is all after the #! line. No line gets another number. */
void shell_script_rewrite(const struct text_file *file, const char *body, struct strbuf *text);
