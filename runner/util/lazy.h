/*
 * Libraries that are loaded when they are first called. libcurl and libarchive bring some forty
 * others with them, which take longer to load than a box takes to start, and most runs need
 * neither.
 */
#pragma once

/* `name` must be a literal. Ends the process, with a message, if the host lacks the library. */
void *lazy_find(const char *library, const char *name);

/* Stands for the function of that name, and keeps its declared type. */
#define LAZY(library, name) ((__typeof__(name) *)lazy_find(library, #name))
