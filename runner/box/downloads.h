/*
 * How the box's CMake and curl find what a recipe has pinned, and how cudabox learns what else they
 * wanted. No variable can do that: a project's toolchain file overrides the one that names ours,
 * and file(DOWNLOAD) has no hook at all. So a visit mounts altered copies over a few of their
 * files:
 *
 *   FetchContent        also reads the list of fetched sources
 *   ExternalProject     notes what each download is declared with, and does not wait to retry
 *   cmake, curl         load inside/libcurl.c before their libcurl
 *
 * The originals stay as they are, and so does libcurl, which a project may link. Without mounts, as
 * in paths mode, there is only CMAKE_TOOLCHAIN_FILE.
 */
#pragma once

#include "box/assembly.h"

/* In the box's /tmp. Each line is a URL that cmake or curl asked for, and no [fetch] answered. */
#define DOWNLOADS_WANTED ".cudabox-wanted"
/* In the box's /tmp. Each line is a download of ExternalProject: KEY=VALUE, parted by tabs. */
#define DOWNLOADS_DECLARED ".cudabox-declared"

/* That one has its libcurl built in, so it is given no plain file, and notes no URL. */
bool downloads_cmake_is_pips(const struct box *box);

/* Adds the altered copies to a layer that has such files. */
int downloads_alter(struct assembly *assembly, struct error *err);
/* Adds the mounts, after those of the layers. */
void downloads_show(const struct box *box, bool has_network, struct sandbox_plan *plan);
