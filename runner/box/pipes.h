/*
 * Making a failure in a pipe fail a script, while `... | head` still passes.
 *
 * bash's pipefail alone cannot: to it, a command that dies because its reader has seen enough has
 * failed, so `yes | head` fails and `if nm a | grep -q b` is false by chance. So each command that
 * writes into a pipe is wrapped.
 */
#pragma once

/*
 * The script to give to `bash -e -o pipefail`, with the same line numbers. One that this module
 * cannot follow, such as one with a syntax error, is returned as it is.
 */
char *pipes_wrap(const char *script);
