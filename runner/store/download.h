/*
 * libcurl: several files at once, with retries, resume, redirects, proxies and stall time-outs.
 * libcurl may start threads, so download_all() must run in a worker.
 *
 * A failure has errnum ENOENT if the server has no such file, and EHOSTUNREACH if it gave no
 * usable answer after all retries.
 */
#pragma once

#include <stdint.h>

#include "store/progress.h"
#include "util/digest.h"
#include "util/error.h"

struct download {
	char *url;
	char *path;    /* What it holds already is taken for the start of the file. */
	uint64_t size; /* With a sha256, the exact size; without one, the most that is accepted. */
	const char *sha256;
};

struct downloads {
	struct download *items;
	size_t count;
};

struct download_options {
	int timeout;
	struct progress *progress; /* May be NULL. */
	/* Called when a file is whole, checked and on disk. May be NULL. */
	int (*finished)(const struct download *download, void *context, struct error *err);
	void *context;
};

/* Stops at the first file that fails for good. A file with wrong contents is removed. */
int download_all(const struct downloads *downloads, const struct download_options *options,
		 struct error *err);
void downloads_clear(struct downloads *downloads);

/* Fetches one file that has no pin yet, in a worker of its own. */
int download_one(const char *url, const char *path, uint64_t limit, int timeout, struct error *err);

/* SSL_CERT_FILE, or the host's bundle of CA certificates, wherever its distribution keeps it; or
 * NULL. */
const char *download_certificates(void);
