/*
 * The state that cudabox was started with and changes for its own work: the environment, the umask,
 * ignored signals, and closed standard streams. A program that takes its place gets them back.
 */
#pragma once

/* Call it before any of those is changed. */
void inherited_save(void);
void inherited_restore(void);
