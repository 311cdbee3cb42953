/*
 * What a failed step wanted from the network. It is gathered from what CMake and curl have noted
 * (box/downloads.h), from Meson's wraps, and from the commands in the log and the step's scripts.
 * All of that is the build's own word, so only texts that are safe in a recipe get in.
 */
#pragma once

#include "util/strvec.h"

struct want {
	char *url;
	bool is_git;
	bool is_declared;   /* To FetchContent or ExternalProject. */
	char *rev, *sha256; /* NULL where they are not known. */
	/* The name that FetchContent finds an unpacked copy by; NULL if that would not do. */
	char *content_name;
	char *path;		/* Where Meson looks for it, or NULL. */
	bool is_packed;		/* With `path`: Meson wants the file there as it is. */
	char *tool;		/* A program that the box lacks, and needs for this; or NULL. */
	bool needs_other_cmake; /* It is a plain file for a cmake that comes from pip. */
	bool is_silent;		/* The log does not show that this download has failed. */
};

struct wants {
	struct want *items;
	size_t count;
};

struct failed_step {
	const char *work; /* The visit's. */
	const char *script;
	const char *log;		  /* All that the step printed. */
	const char *context;		  /* The part around its first error. */
	const struct strvec *passed_over; /* URLs that earlier steps asked for in vain. */
	bool cmake_is_pips;
};

void wants_find(struct wants *wants, const struct failed_step *step);
void wants_clear(struct wants *wants);

/* Pushes the URLs that cmake and curl have asked for in vain, and forgets them. */
void wants_take_unanswered(struct strvec *urls, const char *work);
